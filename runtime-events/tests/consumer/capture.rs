//! `testing::capture`.

use std::sync::Barrier;
use std::thread;

use runtime_events::scope;
use runtime_events::testing::{capture, capture_matching};

use crate::support::{Number, Producer, Tick, emit_numbers};

#[test]
fn parallel_captures_need_no_set_up_and_see_only_their_own_records() {
    let barrier = Barrier::new(8);
    let check = |index: u64| {
        barrier.wait();
        for _ in 0..20 {
            Tick.emit();
            let captured = capture(|| {
                let _span = scope!("test.captured");
                Number(index).emit();
                barrier.wait();
            });
            assert_eq!(captured.names(), ["test.captured", "test.number", "test.captured"]);
            assert_eq!(captured.records().nth(1).unwrap().int(), Some(index.into()));
        }
    };
    Producer::spawn(|| {
        thread::scope(|scope| (0..8).for_each(|index| drop(scope.spawn(move || check(index)))))
    })
    .finish();
}

#[test]
fn captures_nest_and_count_what_did_not_fit() {
    Producer::run(|| {
        let outer = capture(|| {
            Tick.emit();
            assert_eq!(capture(|| Number(1).emit()).names(), ["test.number"]);
        });
        assert_eq!(outer.names(), ["test.tick", "test.number"]);
        let large = capture(|| emit_numbers(0..10_000));
        assert!(large.lost() > 0);
        assert_eq!(large.records().len() as u64 + large.lost(), 10_000);
    });
}

#[test]
fn the_second_form_returns_the_result_and_keeps_the_selected_events() {
    Producer::run(|| {
        let work = || {
            let _span = scope!("other.span");
            Tick.emit();
            Number(1).emit();
            String::from("done")
        };
        let (result, captured) = capture_matching("test.*,-*.tick", work);
        assert_eq!((&*result, captured.names()), ("done", vec!["test.number"]));
        assert_eq!(capture_matching("*", work).1.records().len(), 4);
    });
}
