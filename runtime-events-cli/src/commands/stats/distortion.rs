//! Advice for spans that are so short that the cost of recording distorts their times.

use std::collections::HashSet;

use runtime_events::tools::glob_matches;
use runtime_events_analysis::stats::SpanRow;

use crate::term::units::counted;
use crate::term::{Escaped, is_unsafe};

/// A short span that once took this long is worth keeping.
const SLOW_NS: u64 = 1_000_000;
/// A short span that has been open this long is stuck.
const STUCK_NS: u64 = 100_000;

/// Returns advice on which distorted spans to keep, and a filter that switches off the rest.
/// `other_names` are the names of counters and other events, which the filter must not match.
pub fn advice<'a>(spans: &'a [SpanRow], other_names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (unneeded, kept): (Vec<_>, Vec<_>) =
        spans.iter().partition(|row| row.distorted && !has_notable_instances(row));
    let mut lines = Vec::new();
    let mut notable = kept.iter().filter(|row| row.distorted);
    if let Some(first) = notable.next() {
        let others = match notable.count() as u64 {
            0 => String::new(),
            more => format!(" and {}", counted(more, "other")),
        };
        let name = Escaped(&first.name);
        lines.push(format!("Keep `{name}`{others} on: some instances were slow, stuck or failed."));
    }

    let kept: HashSet<_> = other_names.chain(kept.iter().map(|row| recorded_name(row))).collect();
    let matches_kept = |glob: &str| match glob.contains('?') {
        true => kept.iter().any(|name| glob_matches(glob, name)),
        false => kept.contains(glob),
    };
    let mut seen = HashSet::new();
    let globs = unneeded.iter().map(|row| glob_for(recorded_name(row)));
    let globs = globs.filter(|glob| !matches_kept(glob) && seen.insert(glob.clone()));
    let globs: Vec<_> = globs.map(|glob| format!("-{glob}")).collect();
    if !globs.is_empty() {
        let which = if lines.is_empty() { "these" } else { "the rest" };
        lines.push(format!("To switch {which} off: RUNTIME_EVENTS_FILTER='{}'", globs.join(",")));
    }
    lines
}

/// Several rows may have one recorded name, and so one switch.
fn recorded_name(row: &SpanRow) -> &str {
    row.event.as_ref().unwrap_or(&row.name)
}

/// Whether some instances were slow, failed or are stuck. Switching the span off would hide them.
fn has_notable_instances(row: &SpanRow) -> bool {
    row.max_ns >= SLOW_NS
        || row.failed + row.panicked > 0
        || row.oldest_unfinished_ns >= Some(STUCK_NS)
        || row.untracked > 0
}

/// Returns a glob that matches `name`, and is safe in a filter list inside shell single quotes.
fn glob_for(name: &str) -> String {
    name.replace(|c: char| "*,'".contains(c) || c.is_whitespace() || is_unsafe(c), "?")
}

#[cfg(test)]
mod tests {
    use runtime_events::tools::Filter;

    use super::*;

    fn short(name: &'static str, change: impl FnOnce(&mut SpanRow)) -> SpanRow {
        let mut row = SpanRow::default();
        row.name = name.into();
        row.distorted = true;
        change(&mut row);
        row
    }

    #[test]
    fn a_span_with_a_slow_stuck_or_failed_instance_is_not_advised_off() {
        let spans = [
            short("slow", |row| row.max_ns = SLOW_NS),
            short("interrupted", |row| row.max_ns = SLOW_NS - 1),
            short("stuck", |row| row.oldest_unfinished_ns = Some(5_000_000)),
            short("failed", |row| row.failed = 1),
            short("dull", |_| {}),
            short("long", |row| row.distorted = false),
        ];
        assert_eq!(
            advice(&spans, [].into_iter()),
            [
                "Keep `slow` and 2 others on: some instances were slow, stuck or failed.",
                "To switch the rest off: RUNTIME_EVENTS_FILTER='-interrupted,-dull'"
            ]
        );
    }

    #[test]
    fn a_glob_that_would_match_another_event_is_left_out() {
        let spans = ["a b", "c d", "twice"].map(|name| short(name, |_| {}));
        let lines = advice(&spans, ["a.b", "twice"].into_iter());
        assert_eq!(lines, ["To switch these off: RUNTIME_EVENTS_FILTER='-c?d'"]);
    }

    #[test]
    fn the_suggested_filter_switches_off_any_name_and_no_others() {
        for name in ["app::parse", "<T as Trait<A, B>>::f", "it's", "*", " a\n"] {
            let filter = format!("-{}", glob_for(name));
            assert!(!filter.contains(['\'', '\n']), "{filter}");
            assert!(
                !Filter(&filter).includes(name) && Filter(&filter).includes("other"),
                "{filter}"
            );
        }
    }
}
