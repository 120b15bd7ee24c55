//! The conditions of `rte watch --when`.

use std::fmt;

use runtime_events::tools::glob_matches;
use runtime_events_analysis::aggregate::Number;

use crate::comparison::Relation;
use crate::term::units::duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// A glob for event names. Empty for `Dies` and `Exits`, which test the process.
    pub name: String,
    pub test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    /// A span ends, and took more than this many nanoseconds; or a `Duration` event rises above it.
    Slow(u64),
    /// A span is still open after this many nanoseconds.
    Open(u64),
    /// A counter's comparison with this value changes from false to true.
    Counter(Relation, Number),
    Fires,
    /// The process ends in any way but an exit with status 0.
    Dies,
    Exits,
}

impl Condition {
    /// Whether the glob matches this event name, ignoring case.
    pub fn matches_name(&self, event: &str) -> bool {
        !self.name.is_empty() && glob_matches(&self.name.to_lowercase(), &event.to_lowercase())
    }

    /// The comparison to make with a value of this event, if the condition is about its values.
    pub fn comparison(&self, event: &str, is_id: bool) -> Option<(Relation, Number)> {
        match self.test {
            Test::Counter(relation, limit) => {
                let is_equality = matches!(relation, Relation::Equal | Relation::Unequal);
                (is_equality || !is_id).then_some((relation, limit))
            }
            // A glob such as `db.*` is meant for spans, not for a timeout that is recorded beside them.
            Test::Slow(limit_ns) if self.name.eq_ignore_ascii_case(event) => {
                Some((Relation::Above, Number::Nanoseconds(limit_ns.into())))
            }
            _ => None,
        }
    }
}

impl Test {
    /// Every [`label`](Self::label).
    pub const LABELS: [&str; 6] = ["slow", "open", "counter", "event", "death", "exit"];

    /// The word for this test in file names and in JSON.
    pub fn label(self) -> &'static str {
        let [slow, open, counter, event, death, exit] = Self::LABELS;
        match self {
            Self::Slow(_) => slow,
            Self::Open(_) => open,
            Self::Counter(..) => counter,
            Self::Fires => event,
            Self::Dies => death,
            Self::Exits => exit,
        }
    }
}

/// Spells the condition out, so that the user can check how it was parsed.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.test {
            Test::Slow(ns) => write!(f, "`{name}` takes over {}", duration(ns)),
            Test::Open(ns) => write!(f, "`{name}` stays open over {}", duration(ns)),
            Test::Counter(relation, value) => {
                let verb = match relation {
                    Relation::Above => "goes above",
                    Relation::AtLeast => "rises to",
                    Relation::Below => "goes below",
                    Relation::AtMost => "falls to",
                    Relation::Equal => "becomes",
                    Relation::Unequal => "is other than",
                };
                write!(f, "`{name}` {verb} {}", exact(value))
            }
            Test::Fires => write!(f, "`{name}` fires"),
            Test::Dies => f.write_str("the process dies"),
            Test::Exits => f.write_str("the process ends"),
        }
    }
}

/// Shows a float with all its digits, since rounding could hide why a comparison holds.
pub fn exact(value: Number) -> String {
    match value {
        Number::Float(value) => format!("{value:?}"),
        _ => value.to_string(),
    }
}
