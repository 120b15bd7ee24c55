//! The key that splits a span's totals, such as its route. Nothing here allocates.

use super::mix;
use crate::format::schema::{Scalar, Style, code};

// Each list has the best source first. The dotted names are OpenTelemetry's, and `method` and `uri`
// are tower-http's.
pub const METHODS: &[&str] = &["http.request.method", "http.method", "method"];
pub const TEMPLATES: &[&str] = &["http.route", "url.template", "route", "matched_path", "endpoint"];
pub const URLS: &[&str] =
    &["url.path", "http.target", "http.path", "http.uri", "uri", "url.full", "http.url", "url"];
pub const OPERATIONS: &[&str] =
    &["rpc.service", "rpc.method", "graphql.operation.name", "db.operation.name", "db.operation"];
/// Stands for a word that looks like an id.
pub const ID: &str = "{id}";
/// A longer key is cut.
pub const MAX_KEY_BYTES: usize = 223;
/// The span of a tokio task, whose key is the place where it was spawned.
pub(crate) const TASK: &str = "tokio.task";

/// True of `42`, a date and a UUID, but not of `v2` or `sha256`.
#[inline]
pub fn looks_like_id(word: &[u8]) -> bool {
    has_digits_of_id(word.len(), word.iter().filter(|byte| byte.is_ascii_digit()).count())
}

#[inline(always)]
fn has_digits_of_id(len: usize, digits: usize) -> bool {
    digits > 0 && digits >= len.min(4)
}

/// Whether `path` in a span of this name is a URL's. Elsewhere it more likely names a file.
pub fn has_url_path(span_name: &str, has_method: bool) -> bool {
    has_method || span_name.contains("request")
}

/// What a key is made of. A later kind takes precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyKind {
    #[default]
    None,
    /// Stands for the values past the limit.
    Other,
    OtelName,
    /// `GET /item/{id}`
    Route,
    /// `src/main.rs:12`
    SpawnSite,
    /// The value of the field that the program has chosen.
    Field,
}

impl KeyKind {
    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        let all =
            [Self::None, Self::Other, Self::OtelName, Self::Route, Self::SpawnSite, Self::Field];
        all.get(usize::from(byte)).copied()
    }
}

/// The steps of a [`KeyPlan`], one for each field. A step below `SKIP_TEXT` skips that many bytes.
mod step {
    pub(super) const SKIP_TEXT: u8 = 0x40;
    /// Plus the index of the piece.
    pub(super) const TEXT: u8 = 0x48;
    /// Text for piece 1, without its query.
    pub(super) const URL: u8 = 0x4f;
    /// Plus the size in bytes.
    pub(super) const UNSIGNED: u8 = 0x50;
    pub(super) const SIGNED: u8 = 0x60;
    /// Added to any step whose field is an `Option`.
    pub(super) const OPTIONAL: u8 = 0x80;
}

const MAX_STEPS: usize = 14;

/// How to find the key in the payloads of one event. Its fields can follow only simple ones.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyPlan {
    pub(crate) kind: KeyKind,
    /// Ended by 0.
    pub(crate) steps: [u8; MAX_STEPS],
}

/// A key that still borrows from its payload.
#[derive(Clone, Copy, Default)]
pub(crate) struct Key<'a> {
    pub(crate) kind: KeyKind,
    /// For a route: the method, the path and two operations.
    pub(crate) pieces: [&'a [u8]; 4],
    pub(crate) number: Option<i128>,
}

impl KeyPlan {
    pub(crate) fn new(event_name: &str, schema: &[u8], chosen_field: &str) -> Self {
        let (mut names, mut plan) = ([&[][..]; MAX_STEPS], Self::default());
        for (index, (name, step)) in simple_fields(schema).take(MAX_STEPS).enumerate() {
            (names[index], plan.steps[index]) = (name, step);
        }
        let steps = plan.steps;
        let find = |name: &str, is_wanted: fn(u8) -> bool| {
            let index = names.iter().position(|known| *known == name.as_bytes())?;
            is_wanted(steps[index] & !step::OPTIONAL).then_some(index)
        };
        let text = |name: &&str| find(name, |step| step == step::SKIP_TEXT);
        let number = |name: &str| find(name, |step| step >= step::UNSIGNED);
        let method = METHODS.iter().find_map(text);
        let path = text(&"path").filter(|_| has_url_path(event_name, method.is_some()));
        let template = TEMPLATES.iter().find_map(text);
        let url = URLS.iter().find_map(text).or(path).filter(|_| template.is_none());
        let mut operations = OPERATIONS.iter().filter_map(text);
        let route = [method, template.or(url), operations.next(), operations.next()];

        let chosen = names.iter().find(|name| name.eq_ignore_ascii_case(chosen_field.as_bytes()));
        let chosen = chosen.and_then(|name| std::str::from_utf8(name).ok()).unwrap_or(chosen_field);
        let (chosen_text, chosen_number) = (text(&chosen), number(chosen));
        let (kind, texts, number) = if chosen_text.or(chosen_number).is_some() {
            (KeyKind::Field, [chosen_text, None, None, None], chosen_number)
        } else if event_name == TASK {
            (KeyKind::SpawnSite, [text(&"file"), None, None, None], number("line"))
        } else if route.iter().any(Option::is_some) {
            (KeyKind::Route, route, None)
        } else {
            (KeyKind::OtelName, [text(&"otel.name"), None, None, None], None)
        };
        let Some(last) = texts.into_iter().chain([number]).flatten().max() else {
            return Self::default();
        };
        for (index, step) in plan.steps.iter_mut().enumerate() {
            let piece = texts.iter().position(|&taken| taken == Some(index));
            let action = match (piece, *step & !step::OPTIONAL) {
                (Some(_), _) if kind == KeyKind::Route && url == Some(index) => step::URL,
                (Some(piece), _) => step::TEXT + piece as u8,
                (None, int @ step::UNSIGNED..) if number != Some(index) => int & 0xf,
                (None, action) => action,
            };
            *step = if index <= last { *step & step::OPTIONAL | action } else { 0 };
        }
        Self { kind, ..plan }
    }

    /// The index of each field that is part of the key, and whether it is a route's method.
    #[cfg(feature = "recordings")]
    pub(crate) fn fields(&self) -> impl Iterator<Item = (usize, bool)> {
        let steps = self.steps.iter().map(|step| step & !step::OPTIONAL).enumerate();
        let used = steps.filter(|&(_, step)| step >= step::TEXT);
        used.map(|(index, step)| (index, self.kind == KeyKind::Route && step == step::TEXT))
    }

    /// Whether the key's path comes from a URL, and not from a template.
    pub(crate) fn has_url(&self) -> bool {
        self.steps.iter().any(|step| step & !step::OPTIONAL == step::URL)
    }

    /// Fills in an empty `key`. `None` if the key's fields are all empty. Returning the key would
    /// copy it right after it was written, which stalls the CPU.
    #[inline(always)]
    pub(crate) fn read<'a>(&self, mut payload: &'a [u8], key: &mut Key<'a>) -> Option<()> {
        let mut take = |len: usize| {
            let (taken, rest) = payload.split_at_checked(len)?;
            payload = rest;
            Some(taken)
        };
        key.kind = self.kind;
        for &step in self.steps.iter().take_while(|&&step| step != 0) {
            if step & step::OPTIONAL != 0 && take(1)? == [0] {
                continue;
            }
            match step & !step::OPTIONAL {
                len @ ..step::SKIP_TEXT => _ = take(len.into())?,
                int @ step::UNSIGNED.. => {
                    let bytes = take(usize::from(int & 0xf))?;
                    let is_negative = int >= step::SIGNED && bytes.last().is_some_and(|b| *b > 127);
                    let shift_in = |number: i128, &byte: &u8| number << 8 | i128::from(byte);
                    key.number = Some(bytes.iter().rev().fold(-i128::from(is_negative), shift_in));
                }
                action => {
                    let len = u16::from_le_bytes(*take(2)?.first_chunk()?);
                    let text = unquoted(take(len.into())?);
                    match action {
                        step::SKIP_TEXT => {}
                        step::URL => {
                            key.pieces[1] = text.split(|b| matches!(b, b'?' | b'#')).next()?
                        }
                        _ => key.pieces[usize::from(action - step::TEXT) % 4] = text,
                    }
                }
            }
        }
        (key.number.is_some() || key.pieces.iter().any(|piece| !piece.is_empty())).then_some(())
    }
}

/// A string that was recorded with `?` has quotes.
#[inline(always)]
fn unquoted(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(text)
}

impl Key<'_> {
    /// Mixes each byte of the key's text into `hash`.
    #[inline(always)]
    pub(crate) fn hash(&self, mut hash: u64) -> u64 {
        if self.kind != KeyKind::Route {
            return self.hash_text(hash);
        }
        let mut is_first = true;
        for piece in self.pieces.iter().filter(|piece| !piece.is_empty()) {
            let separated = if is_first { hash } else { mix(hash, b' '.into()) };
            (hash, is_first) = (hash_without_ids(separated, piece), false);
        }
        hash
    }

    #[inline(never)]
    fn hash_text(&self, mut hash: u64) -> u64 {
        self.write(|bytes| hash = mix_bytes(hash, bytes));
        hash
    }

    /// Passes the key's text to `out`, bit by bit.
    #[inline]
    pub(crate) fn write(&self, mut out: impl FnMut(&[u8])) {
        for (index, piece) in self.pieces.iter().filter(|piece| !piece.is_empty()).enumerate() {
            if index > 0 {
                out(b" ");
            }
            if self.kind == KeyKind::Route {
                write_without_ids(piece, &mut out)
            } else {
                out(piece)
            }
        }
        let Some(number) = self.number else { return };
        if self.kind == KeyKind::SpawnSite {
            out(b":");
        }
        if number < 0 {
            out(b"-");
        }
        let (mut digits, mut rest) = ([0; 20], number.unsigned_abs() as u64);
        let digits = &mut digits[..=rest.max(1).ilog10() as usize];
        for digit in digits.iter_mut().rev() {
            (*digit, rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        out(digits);
    }
}

/// Passes `route` to `out` bit by bit, with [`ID`] for each word that looks like one.
#[inline]
pub fn write_without_ids(route: &[u8], mut out: impl FnMut(&[u8])) {
    let (mut written, mut start) = (0, 0);
    for word in route.split(|byte| matches!(byte, b'/' | b' ')) {
        if looks_like_id(word) {
            out(&route[written..start]);
            out(ID.as_bytes());
            written = start + word.len();
        }
        start += word.len() + 1;
    }
    out(&route[written..]);
}

#[inline(always)]
fn mix_bytes(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| mix(hash, byte.into()))
}

/// Mixes in the bytes that [`write_without_ids`] would write, in one pass, since every request does.
#[inline(always)]
fn hash_without_ids(mut hash: u64, route: &[u8]) -> u64 {
    let (mut before_word, mut start, mut digits) = (hash, 0, 0);
    let end_word = |hash, before_word, len, digits| match has_digits_of_id(len, digits) {
        true => mix_bytes(before_word, ID.as_bytes()),
        false => hash,
    };
    for (index, &byte) in route.iter().enumerate() {
        // Most bytes are letters, which come after the digits and both separators.
        if byte <= b'9' {
            if matches!(byte, b'/' | b' ') {
                hash = mix(end_word(hash, before_word, index - start, digits), byte.into());
                (before_word, start, digits) = (hash, index + 1, 0);
                continue;
            }
            digits += usize::from(byte >= b'0');
        }
        hash = mix(hash, byte.into());
    }
    end_word(hash, before_word, route.len() - start, digits)
}

/// The name and the step of each field of a struct, up to the first field that is not simple.
fn simple_fields(schema: &[u8]) -> impl Iterator<Item = (&[u8], u8)> {
    let mut input = SchemaBytes(schema);
    let group = input.byte().filter(|&code| code == code::STRUCT).and_then(|_| input.group());
    let count = group.filter(|&(style, _)| style == Style::Named as u8).map_or(0, |group| group.1);
    (0..count).map_while(move |_| Some((input.name()?, input.step()?)))
}

struct SchemaBytes<'a>(&'a [u8]);

impl<'a> SchemaBytes<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(len)?;
        self.0 = rest;
        Some(taken)
    }

    fn byte(&mut self) -> Option<u8> {
        self.take(1)?.first().copied()
    }

    fn count(&mut self) -> Option<u16> {
        self.take(2)?.first_chunk().copied().map(u16::from_le_bytes)
    }

    fn name(&mut self) -> Option<&'a [u8]> {
        let len = self.byte()?;
        self.take(len.into())
    }

    /// A group's style and number of fields.
    fn group(&mut self) -> Option<(u8, u16)> {
        self.name()?;
        Some((self.byte()?, self.count()?))
    }

    /// Reads a type. `None` unless one step can pass its values.
    fn step(&mut self) -> Option<u8> {
        let mut optional = 0;
        loop {
            let step = match self.byte()? {
                code::OPTION if optional == 0 => {
                    optional = step::OPTIONAL;
                    continue;
                }
                code::STRUCT => {
                    let (style, 1) = self.group()? else { return None };
                    if style == Style::Named as u8 {
                        self.name()?;
                    }
                    continue;
                }
                code::ENUM => {
                    self.name()?;
                    let variants = self.count().filter(|&variants| variants <= 256)?;
                    (0..variants).all(|_| matches!(self.group(), Some((_, 0)))).then_some(1)?
                }
                code::ARRAY => {
                    let (&[len @ 1..step::SKIP_TEXT, 0, 0, 0], 1) = (self.take(4)?, self.byte()?)
                    else {
                        return None;
                    };
                    len
                }
                code => match Scalar::from_code(code)? {
                    Scalar::Text => step::SKIP_TEXT,
                    Scalar::Unit | Scalar::IpAddr | Scalar::SocketAddr => return None,
                    int if int.is_signed_word() => step::SIGNED + int.max_bytes() as u8,
                    int if int.fits_word() => step::UNSIGNED + int.max_bytes() as u8,
                    fixed => fixed.max_bytes() as u8,
                },
            };
            return Some(optional | step);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_of_a_route_is_that_of_its_text() {
        const BYTES: &[u8] = b"a17 /-";
        for number in 0..BYTES.len().pow(6) {
            let path: [u8; 6] = std::array::from_fn(|place| {
                BYTES[number / BYTES.len().pow(place as u32) % BYTES.len()]
            });
            let pieces = [&path[..number % 3], &path[..], b"", &path[number % 7..]];
            let key = Key { kind: KeyKind::Route, pieces, number: None };
            assert_eq!(key.hash(1), key.hash_text(1), "{path:?}");
        }
    }
}
