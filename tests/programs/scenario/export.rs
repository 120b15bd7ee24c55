//! Scenarios for `rte export`.

use std::time::Duration;

use runtime_events::{EventPayload, event, scope};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("field-types", field_types),
    ("markup-names", markup_names),
    ("spans-around-a-gap", spans_around_a_gap),
    ("requests", || (0..argument(1)).for_each(request)),
];

#[event("request.size")]
struct Size(u64);

fn request(id: u64) {
    let _request = scope!("request", fields(id, path = "/users"));
    drop(scope!("parse"));
    Size(id).emit();
}

fn field_types() {
    #[derive(EventPayload)]
    struct Point {
        x: i8,
        y: f64,
    }
    #[event("typed", span)]
    struct Typed {
        at: Point,
        list: Vec<u16>,
        empty: Vec<u16>,
        yes: bool,
        wait: Duration,
        long: String,
    }
    let (at, wait) = (Point { x: -1, y: 0.5 }, Duration::from_millis(3));
    let long = "x".repeat(200);
    let _typed = Typed { at, list: vec![7, 8], empty: vec![], yes: true, wait, long }.enter();
    Size(u64::MAX).emit();
}

fn markup_names() {
    let _outer = scope!("</title><script>&;\n");
    drop(scope!("retry 3"));
}

/// One span ends and another begins in the records that a stopped reader loses.
fn spans_around_a_gap() {
    let _all = scope!("all");
    let before = scope!("before");
    checkpoint();
    drop(before);
    let _after = scope!("after");
    (0..30_000).for_each(|size| Size(size).emit());
    checkpoint();
}
