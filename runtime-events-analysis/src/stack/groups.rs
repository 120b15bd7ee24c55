//! Groups the suspended async spans that wait in the same place, and puts the unusual first.

use std::collections::HashMap;

use runtime_events::tools::Stack;

use super::report::{AsyncGroup, RunningChild, SuspendedSpan};
use crate::collections::DenseMap;

/// Of a longer path, the middle is left out.
const MAX_PATH: usize = 16;
/// Stands for the typical duration of a span that is quicker, or has never ended.
const LEAST_TYPICAL_NS: u64 = 1_000_000;
const OLDEST_SHOWN: usize = 10;

/// `spans` are all the open ones, oldest first. Those that `is_polled` can only be parents.
pub(super) fn group(
    spans: &[SuspendedSpan],
    is_polled: impl Fn(&SuspendedSpan) -> bool,
    typical_ns: &HashMap<String, u64>,
) -> Vec<AsyncGroup> {
    // A path is the index of its parent's, and a name. The value is its length.
    let mut paths = DenseMap::<(Option<usize>, &str), usize>::default();
    let mut by_instance = HashMap::<Option<u64>, (usize, bool)>::with_capacity(spans.len());
    for span in spans {
        let parent = span.parent.and_then(|parent| by_instance.get_mut(&Some(parent)));
        let parent = parent.map(|(path, has_child)| {
            // A child that is being polled is on its thread's stack, which shows no parents.
            *has_child |= !is_polled(span);
            *path
        });
        let mut parent =
            parent.or_else(|| Some(paths.insert_full((None, span.sync_parent.as_deref()?), 1).0));
        if let Some((&(outer, _), &MAX_PATH)) = parent.and_then(|path| paths.get_index(path)) {
            parent = outer;
        }
        let len = parent.map_or(0, |path| paths[path]) + 1;
        by_instance.insert(
            span.span.instance,
            (paths.insert_full((parent, &span.span.name), len).0, false),
        );
    }

    let mut groups = DenseMap::<usize, AsyncGroup>::default();
    for span in spans.iter().filter(|span| !is_polled(span)) {
        let Some(&(path, false)) = by_instance.get(&span.span.instance) else { continue };
        let group = groups.entry(path).or_insert_with(|| {
            let outer = |&path: &usize| paths.get_index(path)?.0.0;
            let names =
                std::iter::successors(Some(path), outer).filter_map(|path| paths.get_index(path));
            let mut path = Vec::from_iter(names.map(|((_, name), _)| name.to_string()));
            path.reverse();
            let (oldest_ns, typical_ns) =
                (span.span.age_ns, typical_ns.get(&span.span.name).copied());
            AsyncGroup {
                path,
                count: 0,
                oldest_ns,
                youngest_ns: 0,
                typical_ns,
                instances: Vec::new(),
            }
        });
        group.count += 1;
        group.youngest_ns = span.span.age_ns;
        group.instances.extend(span.span.instance.filter(|_| group.instances.len() < OLDEST_SHOWN));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    let strangeness = |group: &AsyncGroup| {
        let typical_ns = group.typical_ns.unwrap_or(0).max(LEAST_TYPICAL_NS);
        group.oldest_ns as f64 / typical_ns as f64 / group.count as f64
    };
    groups.sort_by(|a, b| strangeness(b).total_cmp(&strangeness(a)));
    groups
}

/// Lists each of the `polled` spans under its parent, if that is among the `suspended` ones.
pub(super) fn add_running_children(
    suspended: &mut [SuspendedSpan],
    polled: &[SuspendedSpan],
    stacks: &[Stack],
) {
    let parents: HashMap<_, _> =
        polled.iter().filter_map(|open| Some((open.span.instance?, open.parent?))).collect();
    let mut children = HashMap::<u64, Vec<RunningChild>>::new();
    for stack in stacks {
        for frame in &stack.frames {
            let Some((&instance, &parent)) =
                frame.instance.and_then(|id| parents.get_key_value(&id))
            else {
                continue;
            };
            let (name, tid) = (frame.event.name().into(), stack.thread.tid);
            children.entry(parent).or_default().push(RunningChild { name, instance, tid });
        }
    }
    for open in suspended {
        let children = open.span.instance.and_then(|instance| children.remove(&instance));
        open.running_children = children.unwrap_or_default();
    }
}
