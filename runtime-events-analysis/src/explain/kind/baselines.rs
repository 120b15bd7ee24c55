//! With `--by`, decides which values of the field have a baseline of their own.

use std::hash::BuildHasher;
use std::rc::Rc;

use runtime_events::Value;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::by_field::Field;
use crate::collections::DenseMap;
use crate::explain::phrases;

/// How many values have a baseline of their own.
pub const MAX_BASELINES: usize = 256;
/// The other places are for values that recur, so that early ids do not take them all.
const AT_FIRST_SIGHT: usize = 128;
const OFTEN: u32 = 5;
const MAX_SIGHTED: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Baseline {
    /// Neither the instance nor a span around it has the field.
    #[default]
    Absent,
    Value(usize),
    /// Its value is past the limit.
    Other,
    /// Its fields were lost or cut. No variant has this.
    Unknown,
}

pub struct Baselines {
    pub field: Rc<dyn Field>,
    values: DenseMap<String, ()>,
    /// By hash, how often each value without a baseline has been seen lately.
    sighted: FxHashMap<u64, u32>,
    /// How many instances got [`Baseline::Other`] for a value of their own.
    pub others: u64,
}

impl Baselines {
    pub fn new(field: Rc<dyn Field>) -> Self {
        let (values, sighted, others) = Default::default();
        Self { field, values, sighted, others }
    }

    /// The baseline of an instance with these payloads, if they have the field.
    pub fn learn(&mut self, span: &str, payloads: &[Value]) -> Option<Baseline> {
        let text = self.field.last_in(span, payloads)?;
        if let Some(index) = self.values.get_index_of(&text) {
            return Some(Baseline::Value(index));
        }
        if self.sighted.len() >= MAX_SIGHTED {
            self.sighted.clear();
        }
        let seen = self.sighted.entry(FxBuildHasher.hash_one(&text)).or_default();
        *seen = seen.saturating_add(1);
        if self.values.len() < if *seen >= OFTEN { MAX_BASELINES } else { AT_FIRST_SIGHT } {
            self.others = self.others.saturating_sub(u64::from(*seen - 1));
            return Some(Baseline::Value(self.values.insert_full(text, ()).0));
        }
        self.others += 1;
        Some(Baseline::Other)
    }

    /// Like [`Self::learn`], once all is read. The value may have got its place since.
    pub fn settled(&self, span: &str, payloads: &[Value]) -> Option<Baseline> {
        let text = self.field.last_in(span, payloads)?;
        Some(self.values.get_index_of(&text).map_or(Baseline::Other, Baseline::Value))
    }

    /// `` `tenant: acme` ``, to follow "with" or "have".
    pub fn describe(&self, baseline: Baseline) -> String {
        let field = self.field.name();
        match baseline {
            Baseline::Value(index) => {
                let value = self.values.get_index(index).map_or("", |(value, ())| value);
                format!("`{field}: {}`", phrases::shortened(value, phrases::MAX_VALUE_CHARS))
            }
            Baseline::Absent => format!("no `{field}`"),
            Baseline::Other => format!("a `{field}` past the limit on values"),
            Baseline::Unknown => format!("an unknown `{field}`"),
        }
    }
}
