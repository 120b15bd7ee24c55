//! The variants once all is read. A word that passed for a name at first may have turned out to be
//! an id, so several variants may have become one.

use std::hash::BuildHasher;

use runtime_events::Value;
use rustc_hash::FxBuildHasher;

use super::vocabulary::{ANY, Place, is_placeholder, write_pattern};
use super::{Baseline, Kinds, Operation, Route, Variant, VariantId, fields};

pub struct SettledVariant {
    pub operation: Operation,
    /// Its text fields, except those that hold ids: `table: users`.
    pub values: String,
    /// A hash of the operations of the spans around it.
    pub callers: u64,
    /// The same with their text fields.
    pub callers_with_values: u64,
}

impl Kinds {
    /// Indexed by [`VariantId::index`].
    pub fn settle(&self) -> Vec<SettledVariant> {
        let mut all: Vec<SettledVariant> = Vec::new();
        for (index, variant) in self.variants.iter().enumerate() {
            let outer = variant.outer.map(|outer| &all[outer.index()]);
            let plain = outer.map(|outer| (outer.callers, &outer.operation));
            let full =
                outer.map(|outer| (outer.callers_with_values, &outer.operation, &outer.values));
            all.push(SettledVariant {
                operation: self.settled_operation(VariantId(index as u32), &[]),
                values: self.settled_values(variant),
                callers: FxBuildHasher.hash_one(plain),
                callers_with_values: FxBuildHasher.hash_one(full),
            });
        }
        all
    }

    /// The operation of a variant, or of an instance of it that has `fields`.
    pub fn settled_operation(&self, id: VariantId, fields: &[Value]) -> Operation {
        let (mut operation, event) = (self.operation(id).clone(), &self.variant(id).event);
        if let Route::Pattern(pattern) = &mut operation.route {
            let route = fields::route(event.name(), fields).unwrap_or_else(|| pattern.clone());
            *pattern = self.settled_pattern(&route, Place::of_route(event.key()));
        }
        operation
    }

    fn settled_values(&self, variant: &Variant) -> String {
        let mut parts = variant.values.split('\0');
        let mut shown = Vec::new();
        while let Some((name, value)) = parts.next().zip(parts.next()) {
            let pattern = self.settled_pattern(value, Place::of_field(variant.event.key(), name));
            if !is_placeholder(&pattern) {
                shown.push(format!("{name}: {pattern}"));
            }
        }
        shown.join(", ")
    }

    fn settled_pattern(&self, text: &str, place: Place) -> String {
        let mut pattern = String::new();
        write_pattern(&mut pattern, text, place, |at, word| self.vocabulary.is_name(at, word));
        pattern
    }

    pub fn has_late_baseline_around(&self, id: VariantId) -> bool {
        self.callers(id).any(|outer| self.variant(outer).gets_baseline_late)
    }

    /// Whether the route or the baseline of a span around this one was still open to doubt when
    /// this one began. Instances from different ones may then share the variant.
    pub fn has_unsettled_caller(&self, id: VariantId) -> bool {
        self.callers(id).any(|outer| {
            let route = &self.operation(outer).route;
            self.variant(outer).is_unsettled
                || self.variant(outer).gets_baseline_late
                || self.variant(outer).baseline == Baseline::Other
                || *route == Route::Unknown
                || route.pattern().is_some_and(|pattern| pattern.contains(ANY))
        })
    }
}
