//! The words of a comparison such as `queue.depth >= 1,000`, in the spellings that people use.

use std::cmp::Ordering;

use runtime_events::tools::parse_size;

pub const SYMBOLS: [char; 7] = ['<', '>', '=', '!', '≥', '≤', '≠'];
/// Pairs of opening and closing quotes. Text pasted from documents often has curly quotes.
pub const QUOTES: [(char, char); 5] =
    [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];
const RELATIONS: [(Relation, &[&str]); 6] = [
    (Relation::Above, &[">", "over", "above", "exceeds", "passes", "more", "longer", "slower"]),
    (Relation::AtLeast, &[">=", "=>", "≥", "reaches"]),
    (Relation::Below, &["<", "under", "below", "less"]),
    (Relation::AtMost, &["<=", "=<", "≤"]),
    (Relation::Equal, &["=", "==", "equals"]),
    (Relation::Unequal, &["!=", "<>", "≠"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Above,
    AtLeast,
    Below,
    AtMost,
    Equal,
    Unequal,
}

impl Relation {
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Above => ordering.is_gt(),
            Self::AtLeast => ordering.is_ge(),
            Self::Below => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::Unequal => ordering.is_ne(),
        }
    }
}

/// Parses `-5`, `1_000`, `1,000` or `10 MiB`. A size must end in B, since `10m` is a duration.
pub fn parse_integer(text: &str) -> Option<i128> {
    if text.ends_with(['b', 'B']) {
        return parse_size(text).map(Into::into);
    }
    let text = text.replace('−', "-");
    let mut groups = text.split([',', ' ', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let is_thousands = |group: &str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
    let append = |digits, group| is_thousands(group).then(|| digits + group);
    let digits: String = groups.try_fold(first.to_owned(), append)?;
    digits.replace('_', "").parse().ok()
}

/// The text that remains to be parsed, without leading whitespace.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a str);

impl<'a> Words<'a> {
    /// Consumes one word: a run of comparison symbols, or of other non-space characters.
    fn next(&mut self) -> &'a str {
        let is_symbol = self.0.starts_with(SYMBOLS);
        let end = self.0.find(|c: char| c.is_whitespace() || SYMBOLS.contains(&c) != is_symbol);
        let (word, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest.trim_start();
        word
    }

    /// Consumes the next word if it is one of `spellings`, and returns whether it was.
    pub fn skip(&mut self, spellings: &[&str]) -> bool {
        let mut ahead = *self;
        let word = ahead.next();
        let is_found = spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(word));
        if is_found {
            *self = ahead;
        }
        is_found
    }

    pub fn relation(&mut self) -> Option<Relation> {
        RELATIONS.into_iter().find_map(|(relation, words)| self.skip(words).then_some(relation))
    }

    pub fn name(&mut self) -> Result<&'a str, &'static str> {
        let mut quotes = QUOTES.into_iter();
        let quoted = quotes.find_map(|(open, close)| Some((self.0.strip_prefix(open)?, close)));
        let name = match quoted {
            Some((inside, close)) => {
                let (name, rest) = inside.split_once(close).ok_or("a quote is not closed")?;
                self.0 = rest.trim_start();
                name
            }
            None if self.0.starts_with(SYMBOLS) => "",
            None => self.next(),
        };
        Some(name).filter(|name| !name.is_empty()).ok_or("the name is missing (`*` matches any)")
    }
}
