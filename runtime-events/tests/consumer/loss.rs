//! Records delivered plus records lost equals records written.

use std::thread;

use runtime_events::tools::{GapCause, Item, Order};

use crate::support::{Note, Producer, checkpoint, collect, emit_numbers, read_numbers, reader_of};

const TEXT: &str = "the quick brown fox jumps over the lazy dog, and then over the next dog too";

fn text_for(number: u64) -> &'static str {
    &TEXT[number as usize % TEXT.len()..]
}

#[test]
fn a_writer_that_laps_the_reader_tears_no_record_and_loss_is_exact() {
    const PER_THREAD: u64 = 400_000;
    let mut producer = Producer::start(|| {
        let write = |numbers: std::ops::Range<u64>| {
            numbers.for_each(|number| Note { number, text: text_for(number) }.emit());
        };
        let barrier = std::sync::Barrier::new(2);
        checkpoint();
        thread::scope(|scope| {
            scope.spawn(|| (write(0..1), barrier.wait(), write(1..PER_THREAD)));
            write(0..1);
            barrier.wait();
            write(1..PER_THREAD / 2);
            checkpoint();
            write(PER_THREAD / 2..PER_THREAD);
        });
    });
    let mut cursor = producer.cursor();
    // The first half is certain to lap the reader. The second half races with it.
    producer.run_to_checkpoint();
    producer.release();
    let (mut delivered, mut latest) = (0, std::collections::HashMap::new());
    while !cursor.is_finished() {
        while let Some(record) = cursor.read().unwrap() {
            let note = record.decode::<Note<'_>>().unwrap().unwrap();
            assert_eq!(note.text, text_for(note.number));
            if let Some((number, ns)) = latest.insert(record.tid(), (note.number, record.time_ns()))
            {
                assert!(number < note.number && ns < record.time_ns());
            }
            delivered += 1;
        }
        thread::yield_now();
    }
    assert!(cursor.lost() > PER_THREAD / 4 && delivered > 0);
    assert_eq!(delivered + cursor.lost(), 2 * PER_THREAD);
    assert_eq!(latest.values().map(|last| last.0).collect::<Vec<_>>(), [PER_THREAD - 1; 2]);
    assert!(cursor.warnings().is_empty());
}

#[test]
fn loss_before_attaching_is_counted_separately_from_falling_behind() {
    let mut producer = Producer::start(|| {
        emit_numbers(0..10_000);
        checkpoint();
        emit_numbers(10_000..20_000);
    });
    let mut cursor = producer.cursor();
    let before_attach = read_numbers(&mut cursor)[0];
    assert_eq!(cursor.lost(), before_attach);

    let mut reader = reader_of(&producer.path());
    producer.finish();
    let oldest = read_numbers(&mut producer.cursor())[0];
    let gaps = collect(&mut reader, Order::ByTime, |item| match item {
        Item::Gap(gap) => Some((gap.cause, gap.records)),
        _ => None,
    });
    let behind = oldest - before_attach;
    assert_eq!(gaps, [(GapCause::BeforeAttach, before_attach), (GapCause::FellBehind, behind)]);
    let loss = reader.processes()[0].loss();
    assert_eq!((loss.before_attach, loss.fell_behind), (before_attach, behind));
}

#[test]
fn skip_to_now_drops_the_backlog_and_resets_the_loss_count() {
    let mut producer = Producer::start(|| {
        emit_numbers(0..10_000);
        checkpoint();
        emit_numbers(0..3);
        checkpoint();
        emit_numbers(0..10_000);
    });
    let mut cursor = producer.cursor();
    cursor.read().unwrap().unwrap();
    cursor.skip_to_now();
    producer.run_to_checkpoint();
    assert_eq!((read_numbers(&mut cursor), cursor.lost()), (vec![0, 1, 2], 0));
    producer.finish();
    assert_eq!(read_numbers(&mut cursor).len() as u64 + cursor.lost(), 10_000);
}

#[test]
fn records_of_a_thread_without_a_ring_count_as_lost() {
    let mut producer = Producer::spawn(|| {
        runtime_events::Config::new().max_threads(1).start().unwrap();
        emit_numbers(0..2);
        thread::spawn(|| emit_numbers(0..5)).join().unwrap();
    });
    producer.finish();
    let mut cursor = producer.cursor();
    assert_eq!((read_numbers(&mut cursor), cursor.lost()), (vec![0, 1], 5));
    assert_eq!(reader_of(&producer.path()).processes()[0].loss().dropped_no_ring, 5);
}

#[test]
fn records_copied_ahead_survive_being_overwritten() {
    let mut producer = Producer::start(|| {
        emit_numbers(0..2000);
        checkpoint();
        emit_numbers(2000..20_000);
    });
    let mut reader = reader_of(&producer.path());
    reader.copy_ahead().unwrap();
    producer.finish();
    let numbers = collect(&mut reader, Order::ByTime, |item| match item {
        Item::Record(record) if record.name() == "test.number" => record.int(),
        _ => None,
    });
    assert_eq!(numbers, (0..2000).collect::<Vec<_>>());
}
