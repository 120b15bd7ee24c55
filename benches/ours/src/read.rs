//! The cost of reading a record and decoding it into a tag.

use harness::batch_named;
use runtime_events::Cursor;

use crate::probes::bench::{Int, Tag};
use crate::probes::{four, int};

pub fn measure(case: &str) {
    runtime_events::start().expect("recording starts");
    let mut cursor = Cursor::current().expect("a cursor on this process");
    harness::time_reading(&mut batch_named!(case, [int, four]), || sum_of_values(&mut cursor));
}

fn sum_of_values(cursor: &mut Cursor) -> u64 {
    let mut sum = 0;
    while let Some(record) = cursor.read().expect("the ring is readable") {
        sum += match record.decode::<Tag>().expect("the schema matches") {
            Some(Tag::Int(Int(value))) => value,
            Some(Tag::Four(four)) => std::hint::black_box(four).a,
            _ => 0,
        };
    }
    sum
}
