//! One `--where`: a field, a relation and a value.

mod literal;
mod number;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use runtime_events::Value;

use self::literal::Literal;
pub use self::literal::hex_digits;
use crate::comparison::{Relation, Words};

const FORMS: &str = "write 'id=7351', 'status>=500', 'path=/item/*' or 'error=*' \
                     (also !=, <, <= and >), in quotes";
/// The name of a payload that has no named fields.
pub const WHOLE: &str = "value";
/// As the events of `tracing` have them.
const LEVELS: [&str; 5] = ["Error", "Warn", "Info", "Debug", "Trace"];

#[derive(Clone, Debug)]
pub struct Condition {
    /// Names with dots between them. A name may hold dots too.
    pub field: String,
    relation: Relation,
    literal: Literal,
    typed: String,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = text.trim_start_matches('\u{feff}').trim();
        Self::parse(typed).map_err(|cause| format!("{cause}; {FORMS}"))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

impl Condition {
    fn parse(typed: &str) -> Result<Self, String> {
        let mut words = Words(typed);
        let field = words.name().map_err(|_| "it does not start with a field's name")?;
        let relation = words.relation().ok_or_else(|| match words.0 {
            "" => "the comparison is missing".into(),
            rest => format!("`{rest}` is not a comparison"),
        })?;
        let literal = Literal::new(words.0, field)?;
        if !matches!(relation, Relation::Equal | Relation::Unequal) && !literal.has_order() {
            return Err(format!(
                "`{}` is neither a number nor a duration (use a point for decimals, and quotes \
                 for text)",
                literal.text
            ));
        }
        Ok(Self { field: field.into(), relation, literal, typed: typed.into() })
    }

    /// The value as it was typed, without quotes.
    pub fn wanted(&self) -> &str {
        &self.literal.text
    }

    pub fn holds_for(&self, value: &Value) -> bool {
        self.literal.holds(self.relation, value)
    }

    /// Whether a payload that has a field of this name can have the condition's field.
    pub fn mentions(&self, name: &str) -> bool {
        format!(".{}.", self.field).contains(&format!(".{name}."))
    }

    /// If the field is `level`, that of a line of `log`, which has it in its event's name.
    pub fn level_in_name(&self, event: &str) -> Option<&'static str> {
        let level = event.strip_prefix("log.").filter(|_| self.field == "level")?;
        LEVELS.into_iter().find(|known| known.eq_ignore_ascii_case(level))
    }

    /// Calls `found` with each value of the field in a payload of the span or event `owner`.
    pub fn find(&self, (owner, payload): (&str, &Value), found: &mut dyn FnMut(&Value)) {
        find(payload, &self.field, found);
        if let Some(level) = self.level_in_name(owner) {
            found(&Value::Variant(level.into(), None));
        }
        let is_unnamed = !matches!(payload, Value::Struct(_) | Value::Unit);
        if is_unnamed || self.field != owner {
            step((owner, payload), &self.field, found);
        }
        if is_unnamed {
            step((WHOLE, payload), &self.field, found);
        }
    }
}

fn find(value: &Value, path: &str, found: &mut dyn FnMut(&Value)) {
    match value {
        Value::Struct(fields) => {
            fields.iter().for_each(|(name, inner)| step((name, inner), path, found));
        }
        Value::Map(pairs) => {
            pairs.iter().for_each(|(key, inner)| step((&plain_text(key), inner), path, found));
        }
        Value::Tuple(items) => {
            for (index, inner) in items.iter().enumerate() {
                step((&index.to_string(), inner), path, found);
            }
        }
        Value::Sequence(items) => items.iter().for_each(|item| find(item, path, found)),
        Value::Variant(_, Some(fields)) => find(fields, path, found),
        _ => {}
    }
}

/// Goes into `value`, if `path` starts with its name.
fn step((name, value): (&str, &Value), path: &str, found: &mut dyn FnMut(&Value)) {
    match path.strip_prefix(name) {
        Some("") => found(value),
        Some(rest) if rest.starts_with('.') => find(value, &rest[1..], found),
        _ => {}
    }
}

/// A value as it would be typed.
pub fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
