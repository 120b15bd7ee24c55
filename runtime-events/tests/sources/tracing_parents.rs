//! A `tracing` span's recorded parent is its nearest recorded ancestor, wherever it is entered.

use runtime_events::sources::tracing::layer;
use tracing::dispatcher::with_default;
use tracing::{Dispatch, Level, debug_span, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::support::{capture, parents, subscriber};

/// Checks both runs, since the layer defers a begin only once it knows the callsite.
#[track_caller]
fn assert_parents(subscriber: &Dispatch, code: fn(), expected: &[&str]) {
    for _ in 0..2 {
        let mut parents = parents(&capture(|| with_default(subscriber, code)));
        parents.sort();
        assert_eq!(parents, expected);
    }
}

#[test]
fn the_parent_is_the_one_at_creation() {
    let code = || {
        let (parent, unrelated) = (info_span!("parent"), info_span!("unrelated"));
        let explicit = info_span!(parent: &parent, "explicit");
        let moved = parent.in_scope(|| {
            info_span!("nested").in_scope(|| {});
            info_span!("moved")
        });
        unrelated.in_scope(|| [explicit, moved].iter().for_each(|span| span.in_scope(|| {})));
    };
    let expected =
        [" > parent", " > unrelated", "parent > explicit", "parent > moved", "parent > nested"];
    assert_parents(&subscriber(), code, &expected);
}

#[test]
fn a_root_has_no_parent_even_inside_another_span() {
    let code = || {
        let made_outside = info_span!("made outside");
        info_span!("outer").in_scope(|| {
            info_span!(parent: None, "root").in_scope(|| {});
            made_outside.in_scope(|| {});
        });
    };
    assert_parents(&subscriber(), code, &[" > made outside", " > outer", " > root"]);
}

#[test]
fn a_parent_need_never_be_entered() {
    let code = || {
        let batch = info_span!("batch");
        info_span!(parent: &batch, "item").in_scope(|| {});
    };
    assert_parents(&subscriber(), code, &[" > batch", "batch > item"]);
}

#[test]
fn a_filtered_parent_gives_way_to_its_own_parent() {
    let code = || {
        let hidden = info_span!("request").in_scope(|| debug_span!("hidden"));
        let hidden_root = debug_span!("hidden root");
        info_span!("worker").in_scope(|| {
            info_span!(parent: &hidden, "explicit").in_scope(|| {});
            hidden.in_scope(|| info_span!("contextual").in_scope(|| {}));
            hidden_root.in_scope(|| info_span!("orphan").in_scope(|| {}));
        });
    };
    let expected =
        [" > orphan", " > request", " > worker", "request > contextual", "request > explicit"];
    let registry = tracing_subscriber::registry;
    assert_parents(&registry().with(layer().with_max_level(Level::INFO)).into(), code, &expected);
    // The second layer wants the spans that the first one's filter hides.
    let filtered = registry().with(layer().with_filter(LevelFilter::INFO));
    assert_parents(
        &filtered.with(tracing_subscriber::layer::Identity::new()).into(),
        code,
        &expected,
    );
}
