//! Finds the instances that stand for the span trees which `--where` has picked.

use std::cmp::Reverse;

use runtime_events::tools::SpanKey;
use rustc_hash::FxHashSet;

use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::role::Role;
use crate::spans::Picked;

/// The identities of the tops of the trees. A task only wraps its work, and may outlive its
/// request, so it counts only if there is nothing else.
pub fn outermost<'a>(
    all: impl Iterator<Item = &'a FinishedSpan>,
    picked: &Picked,
) -> FxHashSet<(usize, usize, u64, u64)> {
    let (tasks, others): (Vec<_>, Vec<_>) =
        all.partition(|span| Role::of(&span.event) == Role::Task);
    let spans = if others.is_empty() { tasks } else { others };
    let (inner, tops): (Vec<_>, Vec<_>) = spans.into_iter().partition(|span| {
        let key = SpanKey::of_span(span.thread.tid, span.period.begin_ns, span.instance);
        picked.is_inner(span.thread.process, key)
    });
    // `--filter` may have left the tops out.
    let has_tops = !tops.is_empty();
    let mut spans = if has_tops { tops } else { inner };
    let times = |span: &FinishedSpan| {
        let begin_ns =
            span.thread.info.utc_ns(span.period.begin_ns).unwrap_or(span.period.begin_ns);
        (begin_ns, Reverse(begin_ns.saturating_add(span.period.ns())))
    };
    spans.sort_by_cached_key(|span| times(span));
    // Across processes, and in the history, only the times show that one span is within another.
    let mut last: Option<(u64, usize)> = None;
    spans.retain(|span| {
        let (end_ns, process) = (times(span).1.0, span.thread.process);
        let Some((_, outer_process)) = last.filter(|&(last_ns, _)| end_ns <= last_ns) else {
            last = Some((end_ns, process));
            return true;
        };
        has_tops && span.kept.is_none() && process == outer_process
    });
    spans.into_iter().map(FinishedSpan::identity).collect()
}
