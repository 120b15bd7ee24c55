//! Chooses the child that explains a span, and fits a path into the size of an incident.

use std::ops::Range;

use crate::format::history::parts::{Calls, Part, PartList, Step, kind, parts};
use crate::format::history::wake::second_decided;
use crate::producer::file::history::baseline::ChildSum;
use crate::producer::file::history::details::{Figures, PATH_WORDS, Period};

/// The time beyond what is typical. An eighth of that still counts, so that the path of an
/// ordinary instance follows the most time.
pub(super) fn excess_ns(ns: u64, typical_ns: u64) -> u64 {
    ns.saturating_sub(typical_ns - typical_ns / 8)
}

fn sum_of(sums: &[ChildSum], event: u16) -> ChildSum {
    let sum = sums.iter().find(|sum| sum.calls > 0 && sum.event == event);
    sum.copied().unwrap_or_default()
}

impl Figures {
    /// The slow children of one name, beside the `typical` ones.
    pub(super) fn calls(&self, event: u16, typical: &[ChildSum]) -> Calls {
        let (own, usual) = (sum_of(&self.children, event), sum_of(typical, event));
        Calls {
            count: own.calls.into(),
            ns: own.ns,
            typical_count: usual.calls.into(),
            typical_ns: usual.ns,
        }
    }

    /// Counts a slow child. Returns whether it now explains its parent best.
    pub(super) fn add_child(
        &mut self,
        event: u16,
        (period, was_cancelled): (Period, bool),
        typical: &[ChildSum],
    ) -> bool {
        let ns = period.ns();
        self.children_ns = self.children_ns.saturating_add(ns);
        let (chosen, chosen_ns) = (self.chosen_event, self.chosen_ns);
        let is_chosen = |sum: &ChildSum| sum.event == chosen && sum.calls > 0 && chosen_ns > 0;
        let known = self.children.iter().position(|sum| sum.calls > 0 && sum.event == event);
        let others = self.children.iter().enumerate().filter(|(_, sum)| !is_chosen(sum));
        // A new name always gets a place, or many small calls could never add up.
        let excess = |sum: &ChildSum| (excess_ns(sum.ns, sum_of(typical, sum.event).ns), sum.calls);
        let least = || others.min_by_key(|(_, sum)| excess(sum)).map(|(index, _)| index);
        let Some(index) = known.or_else(least) else { return false };
        let ChildSum { calls, ns: earlier_ns, .. } = sum_of(&self.children, event);
        let (calls, total_ns) = (calls.saturating_add(1), earlier_ns.saturating_add(ns));
        self.children[index] = ChildSum { event, calls, ns: total_ns };

        let excess_of = |event| {
            let calls = self.calls(event, typical);
            excess_ns(calls.ns, calls.typical_ns)
        };
        let earlier = (self.chosen_begin_ns, self.chosen_begin_ns + chosen_ns);
        let is_better = match chosen_ns {
            0 => true,
            _ if event == chosen => ns > chosen_ns,
            _ => second_decided(earlier, (period.begin_ns, period.end_ns), was_cancelled)
                .filter(|_| calls == 1 && sum_of(&self.children, chosen).calls == 1)
                .unwrap_or_else(|| excess_of(event) > excess_of(chosen)),
        };
        if is_better {
            (self.chosen_event, self.chosen_ns, self.chosen_begin_ns) =
                (event, ns, period.begin_ns);
        }
        is_better
    }
}

/// Shortens `path` to at most `max_words`. The first and the last step, and the cause, matter most.
pub(super) fn shorten(path: &mut PartList<PATH_WORDS>, max_words: usize) {
    while path.words().len() > max_words {
        let Some((step, flag, removed)) = least_needed(path.words()) else { return path.clear() };
        path.mark(step, Step::in_value(flag));
        path.remove(removed);
    }
}

/// The words that a path can best do without, and the step and the flag that then tell of the loss.
fn least_needed(path: &[u64]) -> Option<(usize, u16, Range<usize>)> {
    let of_kind = |kind| parts(path).filter(move |part| part.kind == kind);
    let fields_of = |step: Part<'_>| {
        let start = step.range().end;
        let last = parts(&path[start..]).take_while(|part| part.kind == kind::FIELDS).last()?;
        Some((step.start, Step::LACKS_FIELDS, start..start + last.range().end))
    };
    let second_level = || {
        let (first, next) = of_kind(kind::CALLS).zip(of_kind(kind::CALLS).skip(1)).next()?;
        Some((next.range().end, Step::AFTER_GAP, first.start..next.start))
    };
    let mut middle = of_kind(kind::STEP).take(of_kind(kind::CALLS).count()).skip(1);
    middle
        .find_map(fields_of)
        .or_else(second_level)
        .or_else(|| of_kind(kind::STEP).find_map(fields_of))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Adds a child that begins when the earlier ones have ended.
    fn add(figures: &mut Figures, event: u16, ns: u64, typical: &[ChildSum]) -> bool {
        let period = Period { begin_ns: figures.children_ns, end_ns: figures.children_ns + ns };
        figures.add_child(event, (period, false), typical)
    }

    #[test]
    fn the_child_that_is_furthest_from_typical_is_chosen() {
        let typical = [ChildSum { event: 1, calls: 1, ns: 100 * MS }];
        let mut figures = Figures::default();
        assert!(add(&mut figures, 2, 80 * MS, &typical));
        assert!(!add(&mut figures, 1, 101 * MS, &typical));
        let last_of_many = (0..41).map(|_| add(&mut figures, 3, 2 * MS, &typical)).last();
        assert_eq!((last_of_many, figures.chosen_event), (Some(true), 3));
        assert_eq!(figures.calls(3, &typical).count, 41);
    }

    #[test]
    fn many_small_calls_add_up_after_many_larger_ones() {
        let mut figures = Figures::default();
        (1..=10).for_each(|event| _ = add(&mut figures, event, 5 * MS, &[]));
        (0..100).for_each(|_| _ = add(&mut figures, 99, MS, &[]));
        assert_eq!((figures.chosen_event, figures.calls(99, &[]).count), (99, 100));
    }

    #[test]
    fn a_long_path_loses_its_middle_and_keeps_both_ends_with_their_fields() {
        let mut path = PartList::new();
        for label in 0..6 {
            if label > 0 {
                Calls::default().write(&mut path);
            }
            Step { label, ..Step::default() }.write(&mut path);
            path.push(kind::FIELDS, label, &[0; 7]);
        }
        shorten(&mut path, 45);
        let steps =
            parts(path.words()).filter(|part| part.kind == kind::STEP).filter_map(Step::read);
        let gap_and_lack = Step::AFTER_GAP | Step::LACKS_FIELDS;
        let steps = Vec::from_iter(steps.map(|step| (step.label, step.flags)));
        assert_eq!(steps, [(0, 0), (4, gap_and_lack), (5, 0)]);
        let fields = parts(path.words()).filter(|part| part.kind == kind::FIELDS);
        assert_eq!(Vec::from_iter(fields.map(|part| part.value)), [0, 5]);
    }
}
