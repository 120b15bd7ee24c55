//! Decides from a field's path whether its value is redacted.
//!
//! Paths and globs are compared in a form in which each dotted part has dots of its own:
//! `User.e-mail` is `.user..e_mail.`. So one match of a glob finds parts anywhere in a path.

use std::collections::BTreeSet;

use crate::text::filter::{Filter, glob_matches};

/// The name of a payload that has no named fields.
pub(crate) const UNNAMED: &str = "value";
/// Keys of maps count as names, so there may be any number.
const MAX_NAMES: usize = 4096;
/// Matching takes time in proportion to a path's length, so a value under a longer one is redacted.
const MAX_PATH_BYTES: usize = 4096;

/// What redaction has met so far.
#[derive(Debug, Default)]
pub struct Findings {
    /// The paths of the fields that are redacted.
    pub redacted: BTreeSet<String>,
    /// The paths of all fields that could be.
    pub fields: BTreeSet<String>,
    /// The payloads that were left out because they could not be rewritten.
    pub left_out: u64,
    /// The globs that have matched a field, by index.
    matched: BTreeSet<usize>,
}

/// The names that lead to a value.
#[derive(Debug, Default)]
pub(crate) struct FieldPath {
    shown: String,
    compared: String,
}

impl FieldPath {
    pub(crate) fn of(name: &str) -> Self {
        let mut path = Self::default();
        path.push(name);
        path
    }

    /// Returns what [`pop`](Self::pop) needs to undo it. An empty name adds nothing.
    pub(super) fn push(&mut self, name: &str) -> (usize, usize) {
        let before = (self.shown.len(), self.compared.len());
        if !name.is_empty() {
            self.shown.extend([if before.0 > 0 { "." } else { "" }, name]);
            self.compared.push_str(&compared(name, ".."));
        }
        before
    }

    pub(super) fn pop(&mut self, (shown, compared): (usize, usize)) {
        self.shown.truncate(shown);
        self.compared.truncate(compared);
    }
}

/// A name or a glob in the form that is compared, with `between` between its parts.
fn compared(name: &str, between: &str) -> String {
    let mut out = String::from(".");
    for character in name.chars() {
        match character {
            '.' | ' ' => out.push_str(between),
            '-' => out.push('_'),
            _ => out.extend(character.to_lowercase()),
        }
    }
    out + "."
}

/// An inclusion matches parts anywhere in a path, with others between them. An exception must match
/// from the path's start, so that it keeps no more than was asked.
fn pattern(glob: &str, is_inclusion: bool) -> String {
    match is_inclusion {
        true => format!("*{}*", compared(glob, ".*.")),
        false => format!("{}*", compared(glob, "..")),
    }
}

/// The user's globs, each with `true` unless it is an exception.
#[derive(Debug)]
pub(crate) struct Globs(Vec<(bool, String)>);

impl Globs {
    pub(crate) fn new(list: &str) -> Self {
        let starts_with_exception = matches!(Filter(list).rules().next(), Some((false, _)));
        let rules = starts_with_exception.then_some((true, "*")).into_iter();
        Self(rules.chain(Filter(list).rules()).map(|(is_in, glob)| (is_in, glob.into())).collect())
    }

    /// The globs that have matched no field.
    pub(crate) fn unmatched(&self, findings: &Findings) -> impl Iterator<Item = &(bool, String)> {
        let is_unmatched = |&(index, _): &_| !findings.matched.contains(&index);
        self.0.iter().enumerate().filter(is_unmatched).map(|(_, glob)| glob)
    }

    /// Each way to read a glob as `EVENT.field`: its index, and the two globs. One such as `log.*`
    /// also means all fields of the events that it selects in a filter.
    fn qualified(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        self.0.iter().enumerate().flat_map(|(index, (is_inclusion, glob))| {
            let names_events = *is_inclusion && glob.contains('.') && glob.contains(['*', '?']);
            let splits = glob.match_indices('.').map(|(at, _)| (&glob[..at], &glob[at + 1..]));
            let ways = splits.chain(names_events.then_some((glob.as_str(), "*")));
            ways.map(move |(event, field)| (index, event, field))
        })
    }

    /// The `EVENT` of each glob `EVENT.field` that can mean an event with this name.
    pub(crate) fn qualifiers_of(&self, event: &str) -> impl Iterator<Item = &str> {
        let names = [event, event.rsplit("::").next().unwrap_or(event)];
        let names = names.map(|name| compared(name, ".."));
        self.qualified().map(|(_, qualifier, _)| qualifier).filter(move |qualifier| {
            // `rte` shows some spans with a module that is not part of their names.
            let plain = qualifier.rsplit("::").next().filter(|plain| !plain.contains('*'));
            let mut globs = [*qualifier].into_iter().chain(plain).map(|glob| compared(glob, ".."));
            globs.any(|glob| names.iter().any(|name| glob_matches(&glob, name)))
        })
    }

    /// The rules for the fields of an event. `is_unnamed` makes its name a name of its payload.
    pub(crate) fn rules(&self, event: &str, is_unnamed: bool) -> Rules {
        let mut rules = Rules::default();
        let (own, path) = (Vec::from_iter(self.qualifiers_of(event)), FieldPath::of(event));
        for (index, (is_inclusion, glob)) in self.0.iter().enumerate() {
            rules.add(self, index, glob);
            if is_unnamed && glob_matches(&pattern(glob, *is_inclusion), &path.compared) {
                rules.add(self, index, UNNAMED);
            }
        }
        let qualified = self.qualified().filter(|(_, qualifier, _)| own.contains(qualifier));
        qualified.for_each(|(index, _, field)| rules.add(self, index, field));
        rules
    }

    /// The rules for fields that are added to a span. Their record does not say to which, so
    /// `SPAN.field` holds for all spans, and so does `SPAN.*` if `is_span(SPAN)`.
    pub(crate) fn late_rules(&self, event: &str, is_span: impl Fn(&str) -> bool) -> Rules {
        let mut rules = self.rules(event, false);
        for (index, qualifier, field) in self.qualified().filter(|&(index, ..)| self.0[index].0) {
            if is_span(qualifier) || field.contains(|c| !matches!(c, '*' | '?' | '.')) {
                rules.add(self, index, field);
                // A mistyped `SPAN` must still get its warning.
                rules.all.last_mut().expect("just added").is_guess = !is_span(qualifier);
            }
        }
        rules
    }
}

#[derive(Debug)]
struct Rule {
    /// The index of the glob. The highest that matches decides.
    glob: usize,
    is_inclusion: bool,
    is_lone_star: bool,
    is_guess: bool,
    pattern: String,
    /// Matches each name with which a path can begin to match `pattern`.
    last_name: String,
}

/// The globs, as they apply to one event.
#[derive(Debug, Default)]
pub(crate) struct Rules {
    all: Vec<Rule>,
    /// The outermost fields that are never redacted.
    pub(crate) exempt: &'static [&'static str],
    /// The fields that a lone `*` does not redact.
    pub(crate) spared: &'static [&'static str],
}

impl Rules {
    fn add(&mut self, globs: &Globs, index: usize, glob: &str) {
        let (is_inclusion, typed) = &globs.0[index];
        let last_part = glob.rsplit(['.', ' ']).next().unwrap_or(glob);
        let ending = last_part.rfind('*').map_or(last_part, |star| &last_part[star..]);
        self.all.push(Rule {
            glob: index,
            is_inclusion: *is_inclusion,
            is_lone_star: typed == "*",
            is_guess: false,
            pattern: pattern(glob, *is_inclusion),
            last_name: pattern(if glob.contains('?') { "*" } else { ending }, true),
        });
    }

    /// Whether the value at `path` is redacted.
    pub(crate) fn redacts(&self, path: &FieldPath, findings: &mut Findings) -> bool {
        self.redacts_alias(std::slice::from_ref(path), findings)
    }

    /// The same for a value that has several paths, of which the first is shown.
    pub(crate) fn redacts_alias(&self, paths: &[FieldPath], findings: &mut Findings) -> bool {
        let Some(path) = paths.first().filter(|path| path.compared.len() <= MAX_PATH_BYTES) else {
            return true;
        };
        let is_spared = self.spared.contains(&path.shown.as_str());
        let mut last = None;
        for rule in self.all.iter().filter(|rule| !(is_spared && rule.is_lone_star)) {
            if paths.iter().any(|path| glob_matches(&rule.pattern, &path.compared)) {
                findings.matched.extend((!rule.is_guess).then_some(rule.glob));
                last = last.max(Some((rule.glob, rule.is_inclusion)));
            }
        }
        let is_redacted = last.is_some_and(|(_, is_inclusion)| is_inclusion);
        let redacted = is_redacted.then_some(&mut findings.redacted);
        for names in redacted.into_iter().chain([&mut findings.fields]) {
            if names.len() < MAX_NAMES && !names.contains(&path.shown) {
                names.insert(path.shown.clone());
            }
        }
        is_redacted
    }

    /// Whether a field of this name may be redacted, inside some value that is not.
    pub(super) fn may_redact(&self, name: &str) -> bool {
        let name = compared(name, "..");
        self.all.iter().any(|rule| rule.is_inclusion && glob_matches(&rule.last_name, &name))
    }
}
