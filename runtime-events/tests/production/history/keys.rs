//! A span's totals are split by a limited number of values, and still add up.

use std::thread;

use runtime_events::register_span;
use runtime_events::tools::{History, KeyKind};

use super::support::{Request, accounted, count_of, fail, history_in, totals_of};
use crate::support::{TestDir, join_all, program};

const MAX_KEYS_OF_A_SPAN: usize = 128;

fn by_id(main: fn()) -> History {
    let dir = TestDir::new();
    history_in(&program(&dir, main).set("HISTORY_KEY", "id").run().file)
}

fn count_for(history: &History, kind: KeyKind, key: &str) -> u64 {
    let totals = totals_of(history, "test.request").into_iter();
    totals
        .filter(|totals| totals.key_kind == kind && totals.key == key)
        .map(|totals| totals.count)
        .sum()
}

#[test]
fn values_beyond_the_cap_are_counted_together() {
    let history = by_id(|| (0..5_000).for_each(|turn| fail("/", turn / 10)));
    assert_eq!(totals_of(&history, "test.request").len(), MAX_KEYS_OF_A_SPAN);
    assert_eq!((count_of(&history, "test.request"), history.refused.totals), (5_000, 0));
    assert_eq!(count_for(&history, KeyKind::Field, "0"), 10);
    assert_eq!(count_for(&history, KeyKind::Field, "499"), 0);
    assert!(count_for(&history, KeyKind::Other, "") >= 5_000 - 10 * MAX_KEYS_OF_A_SPAN as u64);
}

#[test]
fn values_that_never_recur_leave_room_for_one_that_does() {
    let history = by_id(|| {
        (1..=5_000).for_each(|id| fail("/", id));
        (0..100).for_each(|_| fail("/", 0));
    });
    // Its first three instances come before it has earned a key.
    assert_eq!(count_for(&history, KeyKind::Field, "0"), 97);
    assert_eq!(count_of(&history, "test.request"), 5_100);
}

#[test]
fn threads_that_meet_the_same_values_at_once_share_their_keys() {
    let history = by_id(|| {
        join_all(
            [(); 8].map(|()| thread::spawn(|| (0..1_000).for_each(|turn| fail("/", turn % 8)))),
        );
    });
    assert_eq!(totals_of(&history, "test.request").len(), 8);
    (0..8).for_each(|id| assert_eq!(count_for(&history, KeyKind::Field, &id.to_string()), 1_000));
}

#[test]
fn when_the_totals_are_half_full_further_values_are_counted_together() {
    #[derive(runtime_events::EventPayload)]
    struct Fields {
        id: u64,
    }
    let history = by_id(|| {
        for index in 0..30 {
            let span = register_span::<Fields>(&format!("test.many.{index}")).unwrap();
            (0..50).for_each(|id| drop(span.enter(&Fields { id })));
        }
    });
    assert_eq!((accounted(&history), history.refused.totals), (1_500, 0));
    assert_eq!(totals_of(&history, "test.many.0").len(), 50);
    let last = totals_of(&history, "test.many.29");
    assert_eq!((last.len(), last[0].key_kind, last[0].count), (1, KeyKind::Other, 50));
}

#[test]
fn routes_that_differ_only_in_an_id_are_one_key() {
    let dir = TestDir::new();
    let main =
        || (0..500).for_each(|id| drop(Request { route: &format!("/item/{id}"), id }.enter()));
    let history = history_in(&program(&dir, main).run().file);
    assert_eq!(count_for(&history, KeyKind::Route, "/item/{id}"), 500);
}
