//! The recorder leaves out a CPU sample only where no span's CPU time depends on it.

use std::ops::ControlFlow;

use runtime_events::Cursor;
use runtime_events::tools::{Item, Order};

use crate::support::Sandbox;

const MS: u64 = 1_000_000;

#[test]
fn lone_events_share_a_sample_but_a_span_and_its_events_do_not() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let mut cursor = Cursor::open(sandbox.record("lone-events")).unwrap();
    // For each record, how long before it the last sample was taken.
    let (mut ages_ns, mut sampled_ns) = (Vec::new(), 0);
    let mut take = |item: Item<'_>| {
        match item {
            Item::CpuSample(sample) => sampled_ns = sample.time_ns,
            Item::Record(record) if ["tick", "busy"].contains(&record.name()) => {
                ages_ns.push(item.time_ns() - sampled_ns);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    };
    while cursor.poll_items(Order::ByTime, &mut take).unwrap() > 0 {}

    let (lone, in_span) = ages_ns.split_at(98);
    let fresh = |ages_ns: &[u64]| ages_ns.iter().filter(|&&age_ns| age_ns < MS).count();
    assert_eq!((fresh(lone), fresh(in_span), in_span.len()), (10, 22, 22));
    assert!(lone.iter().all(|&age_ns| age_ns < 10 * MS) && lone[97] > MS, "{lone:?}");
}
