//! Gives each span the same name in both runs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::summary::{SpanFigures, Summary};

/// `tracing` spans of one name and module differ by their line, which changes with any edit above
/// them. If both runs have equally many, they are paired in order, and take their new names.
pub(super) fn follow_moved_lines(old: &mut Summary, new: &Summary) {
    let (earlier, later) = (by_callsite(old), by_callsite(new));
    let mut renamed = FxHashMap::<String, String>::default();
    for (callsite, old_names) in &earlier {
        let Some(new_names) = later.get(callsite).filter(|names| names.len() == old_names.len())
        else {
            continue;
        };
        let pairs = old_names.values().zip(new_names.values());
        renamed.extend(pairs.map(|(&old, &new)| (old.into(), new.into())));
    }
    for span in &mut old.spans {
        let parents = span.parents.iter_mut().map(|parent| &mut parent.name);
        for name in parents.chain([&mut span.name]) {
            if let Some(new_name) = renamed.get(name) {
                name.clone_from(new_name);
            }
        }
    }
}

/// The names that have a line, by the text around it and then by the line.
fn by_callsite(summary: &Summary) -> BTreeMap<(&str, &str), BTreeMap<u32, &str>> {
    let mut names = BTreeMap::<_, BTreeMap<_, _>>::new();
    for span in &summary.spans {
        if let Some((before, line, after)) = split_at_line(span) {
            names.entry((before, after)).or_default().insert(line, &*span.name);
        }
    }
    names
}

/// Splits `module::name:LINE`, which `otel.name` may follow.
fn split_at_line(span: &SpanFigures) -> Option<(&str, u32, &str)> {
    let marker = format!("::{}:", span.event.as_ref()?);
    let (before, rest) = span.name.split_at(span.name.find(&marker)? + marker.len());
    let (line, after) = rest.split_once(' ').unwrap_or((rest, ""));
    Some((before, line.parse().ok()?, after))
}

/// Spans of different kinds may share a name. Their order in a report follows their times, so they
/// are numbered in an order that is the same for each run.
pub(super) fn number_namesakes(summary: &mut Summary) {
    summary
        .spans
        .sort_by_cached_key(|span| (span.name.clone(), span.busy_ns.is_some(), span.count));
    for namesakes in summary.spans.chunk_by_mut(|a, b| a.name == b.name) {
        for (index, span) in namesakes.iter_mut().enumerate().skip(1) {
            span.name = format!("{} ({})", span.name, index + 1);
        }
    }
}
