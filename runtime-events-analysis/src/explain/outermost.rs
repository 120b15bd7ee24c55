//! Finds the instances that stand for the span trees which `--where` has picked.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::role::Role;

/// The identities of the instances that ran within no other. A task only wraps its work, and may
/// outlive its request, so it counts only if there is nothing else.
pub fn outermost<'a>(
    all: impl Iterator<Item = &'a FinishedSpan>,
) -> FxHashSet<(usize, usize, u64, u64)> {
    let (tasks, others): (Vec<_>, Vec<_>) =
        all.partition(|span| Role::of(&span.event) == Role::Task);
    let mut spans = if others.is_empty() { tasks } else { others };
    let times = |span: &FinishedSpan| {
        let begin_ns =
            span.thread.info.utc_ns(span.period.begin_ns).unwrap_or(span.period.begin_ns);
        (begin_ns, Reverse(begin_ns.saturating_add(span.period.ns())))
    };
    spans.sort_by_cached_key(|span| times(span));
    let mut last_end_ns = None;
    spans.retain(|span| {
        let end_ns = Some(times(span).1.0);
        let is_outermost = end_ns > last_end_ns;
        last_end_ns = last_end_ns.max(end_ns);
        is_outermost
    });
    spans.into_iter().map(FinishedSpan::identity).collect()
}
