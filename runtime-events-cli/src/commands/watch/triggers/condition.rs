//! The conditions of `rte watch --when`.

use std::cmp::Ordering;
use std::fmt;

use runtime_events::tools::glob_matches;

use crate::term::units::{count, duration};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// A glob for event names. Empty for `Dies` and `Exits`, which test the process.
    pub name: String,
    pub test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// A span ends, and took more than this many nanoseconds.
    Slow(u64),
    /// A span is still open after this many nanoseconds.
    Open(u64),
    /// A counter's comparison with this value changes from false to true.
    Counter(Relation, i128),
    Fires,
    /// The process ends in any way but an exit with status 0.
    Dies,
    Exits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Above,
    AtLeast,
    Below,
    AtMost,
    Equal,
    Unequal,
}

impl Condition {
    /// Whether the glob matches this event name, ignoring case.
    pub fn matches_name(&self, event: &str) -> bool {
        !self.name.is_empty() && glob_matches(&self.name.to_lowercase(), &event.to_lowercase())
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
                write!(f, "`{name}` {verb} {}", count(value))
            }
            Test::Fires => write!(f, "`{name}` fires"),
            Test::Dies => f.write_str("the process dies"),
            Test::Exits => f.write_str("the process ends"),
        }
    }
}
