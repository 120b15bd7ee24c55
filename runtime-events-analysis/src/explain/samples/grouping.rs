//! Tells apart the instances that have one cause by the records, but were in different functions.

use std::collections::BTreeMap;

/// A function makes a finding of its own with this many samples, or a quarter of the cause's.
const ENOUGH_SAMPLES: u64 = 3;

/// Where an instance's samples mostly were.
#[derive(Clone, PartialEq)]
pub struct Lead {
    /// `None` if no function dominates.
    pub function: Option<String>,
    pub samples: u64,
}

/// Splits instances, which are sorted by their delay, and keeps the worst of each group first.
///
/// An instance without samples, or with only a stray one, joins the group with the most evidence.
/// It does not lead that group, and so stays apart if it is far worse than all of it.
pub fn split_by_function<'a, T: Copy>(
    instances: Vec<T>,
    facts: impl Fn(T) -> (Option<&'a Lead>, u64),
) -> Vec<Vec<T>> {
    // A few samples in as many functions do not show that none dominates.
    let lead = |instance| {
        facts(instance).0.filter(|lead| lead.function.is_some() || lead.samples > ENOUGH_SAMPLES)
    };
    let mut evidence: BTreeMap<&Option<String>, u64> = BTreeMap::new();
    for lead in instances.iter().filter_map(|&instance| lead(instance)) {
        *evidence.entry(&lead.function).or_default() += lead.samples;
    }
    let all: u64 = evidence.values().sum();
    evidence.retain(|_, samples| *samples >= ENOUGH_SAMPLES || *samples * 4 >= all);
    let Some((&best, _)) = evidence.iter().max_by_key(|(_, samples)| **samples) else {
        return vec![instances];
    };
    let function = |instance| lead(instance).map(|lead| &lead.function);
    let is_best = |&instance: &T| function(instance) == Some(best);
    let head = instances.iter().position(is_best).expect("its evidence is from an instance");
    let head_ns = facts(instances[head]).1;

    let mut groups = BTreeMap::from([(Some(best), vec![instances[head]])]);
    for (_, &instance) in instances.iter().enumerate().filter(|(index, _)| *index != head) {
        let own = function(instance).filter(|function| evidence.contains_key(function));
        let is_far_worse = facts(instance).1 / 2 > head_ns;
        groups.entry(own.or((!is_far_worse).then_some(best))).or_default().push(instance);
    }
    groups.into_values().collect()
}
