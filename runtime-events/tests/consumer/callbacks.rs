//! Reading records through `Callbacks`.

use std::cell::{Cell, RefCell};
use std::thread;
use std::time::Duration;

use runtime_events::{Callbacks, RecordKind, event};

use crate::support::{Note, Number, Producer, Tick, emit_numbers};

#[test]
fn each_callback_gets_only_the_records_it_subscribed_to() {
    #[event("test.number")]
    struct Mismatched(String);

    let producer = Producer::run(|| {
        Number(7).emit();
        Note { number: 1, text: "hello" }.emit();
        Tick.emit();
    });
    let calls = RefCell::new(Vec::new());
    let log = |call: String| calls.borrow_mut().push(call);
    let mut callbacks = Callbacks::new()
        .on::<Number>(|_, number| log(format!("first {}", number.0)))
        .on::<Number>(|_, number| log(format!("second {}", number.0)))
        .on::<Mismatched>(|_, text| log(text.0))
        .on_payload::<Note<'_>>(|_, note| log(note.text.to_owned()))
        .on_kind(RecordKind::Unit, |record| log(record.name().to_owned()))
        .on_mismatch(|record, _| log(format!("bad {}", record.name())));
    assert_eq!(producer.cursor().read_poll(&mut callbacks, None).unwrap(), 3);
    assert_eq!(*calls.borrow(), ["first 7", "second 7", "bad test.number", "hello", "test.tick"]);

    let mut names = Vec::new();
    let callbacks = Callbacks::new()
        .on_kind(RecordKind::Lifecycle, |record| names.push(record.name().to_owned()));
    producer.cursor().read_poll(&mut { callbacks }, None).unwrap();
    assert!(names.contains(&"ring_start".to_owned()), "{names:?}");
}

#[test]
fn the_poll_limit_is_exact_and_shared_fairly_between_threads() {
    let producer = Producer::run(|| {
        emit_numbers(0..1000);
        let with_a_cpu_sample = || {
            emit_numbers(1000..1010);
            thread::sleep(Duration::from_millis(2));
            emit_numbers(1010..2000);
        };
        thread::spawn(with_a_cpu_sample).join().unwrap();
    });
    let counts = [Cell::new(0), Cell::new(0)];
    let mut callbacks = Callbacks::new().on::<Number>(|_, Number(number)| {
        let count = &counts[number as usize / 1000];
        assert_eq!(count.replace(count.get() + 1), number % 1000);
    });
    let mut cursor = producer.cursor();
    let mut poll =
        |max| (cursor.read_poll(&mut callbacks, max).unwrap(), counts.each_ref().map(Cell::get));
    assert_eq!(poll(Some(0)), (0, [0, 0]));
    assert_eq!(poll(Some(100)), (100, [50, 50]));
    poll(Some(1));
    assert_eq!(poll(Some(1)), (1, [51, 51]));
    assert_eq!(poll(Some(800)), (800, [451, 451]), "across the end of a block");
    assert_eq!(poll(Some(1001)).0, 1001);
    assert_eq!(poll(Some(5000)), (97, [1000, 1000]));
    assert_eq!(poll(None).0, 0);
}

#[test]
fn loss_is_reported_before_the_records_that_follow_it() {
    let producer = Producer::run(|| emit_numbers(0..10_000));
    let next = Cell::new(0);
    let mut callbacks = Callbacks::new()
        .on_lost(|lost| next.set(next.get() + lost.records))
        .on::<Number>(|_, number| assert_eq!(next.replace(number.0 + 1), number.0));
    let mut cursor = producer.cursor();
    let delivered = cursor.read_poll(&mut callbacks, None).unwrap() as u64;
    assert!(cursor.lost() > 0);
    assert_eq!((next.get(), delivered + cursor.lost()), (10_000, 10_000));
}
