//! Notes which fields and values were seen, to say why nothing matched.

use std::collections::BTreeMap;

use runtime_events::Value;
use runtime_events::tools::reserved::REDACTED_TEXT;

use super::condition::{Condition, plain_text};
use crate::term::near_names;

const MAX_NAMES: usize = 4096;
const MAX_EXAMPLES: usize = 4;
const MAX_EXAMPLE_CHARS: usize = 48;

/// What was seen of one condition's field.
#[derive(Clone, Default)]
struct Seen {
    has_matched: bool,
    examples: Vec<String>,
    /// A value that differs from the wanted one only in case.
    in_other_case: Option<String>,
}

pub struct Evidence {
    seen: Vec<Seen>,
    /// Each with whether it is inside another field, and so may be the key of a secret.
    names: BTreeMap<String, bool>,
}

impl Evidence {
    pub fn new(conditions: usize) -> Self {
        Self { seen: vec![Seen::default(); conditions], names: BTreeMap::new() }
    }

    pub fn note_value(
        &mut self,
        (index, condition): (usize, &Condition),
        value: &Value,
        holds: bool,
    ) {
        let seen = &mut self.seen[index];
        seen.has_matched |= holds;
        if seen.has_matched {
            return;
        }
        let wanted = condition.wanted();
        let is_near = |text: &&str| *text != wanted && text.eq_ignore_ascii_case(wanted);
        if let Some(text) = value.as_str().filter(is_near) {
            seen.in_other_case = Some(text.into());
        }
        if seen.examples.len() < MAX_EXAMPLES {
            let mut text = plain_text(value);
            if let Some((end, _)) = text.char_indices().nth(MAX_EXAMPLE_CHARS) {
                text.replace_range(end.., "…");
            }
            if !seen.examples.contains(&text) {
                seen.examples.push(text);
            }
        }
    }

    /// Notes the names in a payload of the span or event `owner`.
    pub fn note_names(&mut self, owner: &str, payload: &Value) {
        match payload {
            Value::Struct(_) | Value::Unit => {}
            _ => self.add_name(owner.into(), false),
        }
        self.note_inner_names("", payload);
    }

    fn note_inner_names(&mut self, prefix: &str, value: &Value) {
        match value {
            Value::Struct(fields) => {
                for (name, inner) in fields {
                    self.note_inner_names(&format!("{prefix}{name}."), inner);
                    self.add_name(format!("{prefix}{name}"), !prefix.is_empty());
                }
            }
            Value::Sequence(items) => {
                items.iter().take(1).for_each(|item| self.note_inner_names(prefix, item))
            }
            Value::Variant(_, Some(fields)) => self.note_inner_names(prefix, fields),
            _ => {}
        }
    }

    fn add_name(&mut self, name: String, is_inner: bool) {
        if self.names.len() < MAX_NAMES {
            self.names.insert(name, is_inner);
        }
    }

    pub fn near_names(&self, field: &str) -> Option<String> {
        near_names::suggest(field, self.names.keys().map(String::as_str))
    }

    fn near_outer_names(&self, field: &str) -> Option<String> {
        let outer = self.names.iter().filter(|&(_, &is_inner)| !is_inner);
        near_names::suggest(field, outer.map(|(name, _)| name.as_str()))
    }

    /// Describes a field that no record has had, but that is like one that some have.
    pub fn likely_typo(&self, conditions: &[Condition]) -> Option<String> {
        let mut unseen = conditions.iter().zip(&self.seen).filter(|(_, seen)| !seen.has_field());
        unseen.find_map(|(Condition { field, .. }, _)| {
            Some(format!("no record so far has a field `{field}`; {}", self.near_names(field)?))
        })
    }

    /// Why no tree met all the conditions. With `hides_values`, it quotes none.
    pub fn why_none(&self, conditions: &[Condition], hides_values: bool) -> String {
        let unmet = conditions.iter().zip(&self.seen).filter(|(_, seen)| !seen.has_matched);
        let Some((condition, seen)) = unmet.min_by_key(|(_, seen)| seen.has_field()) else {
            return "each condition holds in some span tree, but none meets them all".into();
        };
        let field = &condition.field;
        if !seen.has_field() {
            let near =
                if hides_values { self.near_outer_names(field) } else { self.near_names(field) };
            let advice = near.as_deref().unwrap_or("`rte list` shows the fields of each event");
            return format!("no record has a field `{field}`; {advice}");
        } else if seen.examples.iter().any(|example| example == REDACTED_TEXT) {
            return format!("the values of `{field}` were redacted");
        } else if hides_values {
            return format!("the field `{field}` never has such a value");
        }
        let has_several = [",", "&&", " and ", " AND ", "||", " or ", " OR "].iter().any(|joint| {
            condition
                .wanted()
                .split_once(joint)
                .is_some_and(|(_, rest)| rest.parse::<Condition>().is_ok())
        });
        let advice = match &seen.in_other_case {
            Some(text) => format!("text is case-sensitive; did you mean `{text}`?"),
            None if has_several => {
                "give each condition a `--where` of its own; all must hold".into()
            }
            None => format!("`{field}` has values such as `{}`", seen.examples.join("`, `")),
        };
        format!("no record has `{condition}`; {advice}")
    }
}

impl Seen {
    fn has_field(&self) -> bool {
        self.has_matched || !self.examples.is_empty()
    }
}
