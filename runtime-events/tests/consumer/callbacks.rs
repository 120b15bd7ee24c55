//! Reading by subscription.

use std::cell::{Cell, RefCell};
use std::thread;
use std::time::Duration;

use runtime_events::{Callbacks, RecordKind, event};

use crate::support::{Note, Number, Producer, Tick, emit_numbers};

#[test]
fn each_listener_gets_what_it_asked_for() {
    #[event("test.number")]
    struct Mismatched(String);

    let producer = Producer::run(|| {
        Number(7).emit();
        Note { number: 1, text: "hello" }.emit();
        Tick.emit();
    });
    let heard = RefCell::new(Vec::new());
    let hear = |what: String| heard.borrow_mut().push(what);
    let mut callbacks = Callbacks::new()
        .on::<Number>(|_, number| hear(format!("first {}", number.0)))
        .on::<Number>(|_, number| hear(format!("second {}", number.0)))
        .on::<Mismatched>(|_, text| hear(text.0))
        .on_payload::<Note<'_>>(|_, note| hear(note.text.to_owned()))
        .on_kind(RecordKind::Unit, |record| hear(record.name().to_owned()))
        .on_mismatch(|record, _| hear(format!("bad {}", record.name())));
    assert_eq!(producer.cursor().read_poll(&mut callbacks, None).unwrap(), 3);
    assert_eq!(*heard.borrow(), ["first 7", "second 7", "bad test.number", "hello", "test.tick"]);

    let mut names = Vec::new();
    let listener =
        Callbacks::new().on_kind(RecordKind::Lifecycle, |it| names.push(it.name().to_owned()));
    producer.cursor().read_poll(&mut { listener }, None).unwrap();
    assert!(names.contains(&"ring_start".to_owned()), "{names:?}");
}

#[test]
fn max_is_exact_and_shared_between_threads() {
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
fn loss_is_told_before_the_records_after_it() {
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
