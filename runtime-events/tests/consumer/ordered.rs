//! `Cursor::ordered`, and the ways to wait for records.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use runtime_events::{Callbacks, Cursor, OwnedRecord, RecordKind, scope, tools};

use crate::support::{
    Note, Number, Producer, checkpoint, emit_numbers, read_numbers, read_word, write_word,
};

/// Two threads write the numbers in turn, so each record is the cause of the next.
fn relay(numbers: std::ops::Range<u64>) {
    let ((to_other, from_first), (to_first, from_other)) = (mpsc::channel(), mpsc::channel());
    thread::scope(|scope| {
        scope.spawn(move || {
            for number in from_first {
                Number(number).emit();
                to_first.send(()).unwrap();
            }
        });
        for number in numbers.step_by(2) {
            Number(number).emit();
            to_other.send(number + 1).unwrap();
            from_other.recv().unwrap();
        }
        drop(to_other);
    });
}

fn number(record: &OwnedRecord) -> u64 {
    record.decode::<Number>().unwrap().unwrap().0
}

#[test]
fn an_ended_producers_causes_come_before_their_effects() {
    let producer = Producer::run(|| relay(0..2_000));
    let expected = Vec::from_iter(0..2_000);
    assert_ne!(read_numbers(&mut producer.cursor()), expected, "the relay needs merging");
    let mut cursor = producer.cursor().ordered();
    assert_eq!(read_numbers(&mut cursor), expected);
    assert!(cursor.is_finished() && !cursor.wait());
}

#[test]
fn a_running_producers_causes_come_before_their_effects() {
    let mut producer = Producer::start(|| {
        checkpoint();
        relay(0..2_000);
    });
    let (mut spinning, follower) = (producer.cursor().ordered(), producer.cursor().ordered());
    let follower =
        thread::spawn(|| follower.follow().map(|record| number(&record.unwrap())).collect());
    producer.release();
    // Scanning without a pause gives the writers the most chances to slip between two rings.
    let mut numbers = Vec::new();
    while !spinning.is_finished() {
        numbers.extend(read_numbers(&mut spinning));
    }
    let (followed, expected): (Vec<_>, Vec<_>) = (follower.join().unwrap(), (0..2_000).collect());
    assert_eq!((numbers, followed), (expected.clone(), expected));
}

#[test]
fn a_read_has_all_that_came_before_it_although_the_threads_are_idle() {
    Producer::run(|| {
        let mut cursor = Cursor::current().unwrap().ordered();
        for start in (0..400).step_by(4) {
            relay(start..start + 4);
            assert_eq!(read_numbers(&mut cursor), Vec::from_iter(start..start + 4));
            Number(7).emit();
            assert_eq!(read_numbers(&mut cursor), [7]);
        }
    });
}

#[test]
fn records_written_between_two_reads_keep_their_order() {
    Producer::run(|| {
        let mut cursor = Cursor::current().unwrap().ordered();
        Number(0).emit();
        Number(1).emit();
        assert_eq!(cursor.read().unwrap().unwrap().int(), Some(0));
        thread::spawn(|| Number(2).emit()).join().unwrap();
        Number(3).emit();
        assert_eq!(read_numbers(&mut cursor), [1, 2, 3]);
    });
}

/// A running producer whose first ring ends with `Number(1)`, and whose second ends with `Number(2)`.
fn two_idle_threads() -> Producer {
    Producer::start(|| {
        Number(1).emit();
        thread::spawn(|| (Number(2).emit(), checkpoint())).join().unwrap();
    })
}

/// The file offsets of a ring's tail, and of the timestamp of the `Number` with which it ends.
fn tail_and_time(path: &Path, ring: u64) -> (u64, u64) {
    let start =
        |region: u64, stride: u64| read_word(path, region * 8) + ring * read_word(path, stride * 8);
    let tail = start(5, 2) + 8;
    (tail, start(6, 3) + (read_word(path, tail) - 2) * 8)
}

/// Runs `read` while the first ring's last `Number` has its timestamp, but is not published.
fn while_unpublished<T>(path: &Path, read: impl FnOnce() -> T) -> T {
    let (tail, _) = tail_and_time(path, 0);
    let published = read_word(path, tail);
    write_word(path, tail, published - 3);
    let result = read();
    write_word(path, tail, published);
    result
}

#[test]
fn a_thread_that_is_stopped_in_a_record_delays_no_other_and_loses_nothing() {
    let producer = two_idle_threads();
    let mut cursor = while_unpublished(&producer.path(), || {
        let mut cursor = producer.cursor().ordered();
        assert_eq!(read_numbers(&mut cursor), [2]);
        cursor
    });
    assert_eq!((read_numbers(&mut cursor), cursor.lost()), (vec![1], 0));
}

#[test]
fn an_effect_that_a_scan_finds_without_its_cause_is_held_back() {
    let mut producer = two_idle_threads();
    // To a scan, two records that are written while it runs look like this: both are later than its
    // start, and only the ring that it visits last has its record.
    let (path, cause_ns) = (producer.path(), tools::monotonic_ns() + 900_000_000);
    for ring in [0, 1] {
        write_word(&path, tail_and_time(&path, ring).1, cause_ns + ring);
    }
    let (mut cursor, early) = while_unpublished(&path, || {
        let mut cursor = producer.cursor().ordered();
        let early = read_numbers(&mut cursor);
        (cursor, early)
    });
    // On a stalled machine the scan starts after that time, and may rightly deliver the record.
    if tools::monotonic_ns() + 1_000_000 < cause_ns {
        producer.kill();
        assert_eq!((early, read_numbers(&mut cursor)), (vec![], vec![1, 2]));
    }
}

#[test]
fn ordering_can_start_partway_and_serves_callbacks() {
    let producer = Producer::run(|| relay(0..100));
    let mut cursor = producer.cursor();
    let first = cursor.read().unwrap().unwrap().int().unwrap() as u64;
    let (mut cursor, mut numbers) = (cursor.ordered(), Vec::new());
    let mut callbacks = Callbacks::new().on::<Number>(|_, number| numbers.push(number.0));
    while cursor.wait() {
        assert!(cursor.read_poll(&mut callbacks, Some(7)).unwrap() <= 7);
    }
    drop(callbacks);
    assert_eq!(numbers, Vec::from_iter((0..100).filter(|&number| number != first)));
}

#[test]
fn several_processes_are_merged_and_a_file_is_read_once() {
    let turns = || {
        for _ in 0..3 {
            checkpoint();
            Number(std::process::id().into()).emit();
        }
        checkpoint();
    };
    let mut producers = [Producer::start(turns), Producer::start(turns)];
    let mut cursor = producers[0].cursor().ordered();
    cursor.also_attach(producers[1].pid()).unwrap();
    cursor.also_open(producers[1].path()).unwrap();
    assert!(cursor.also_open(producers[1].folder.path().join("missing")).is_err());
    let turns = [1, 0, 0, 1, 1, 0];
    turns.into_iter().for_each(|turn| producers[turn].run_to_checkpoint());
    assert_eq!(read_numbers(&mut cursor), turns.map(|turn| u64::from(producers[turn].pid())));
}

#[test]
fn a_loss_is_reported_before_the_effects_of_the_lost_records() {
    let producer = Producer::run(|| {
        Number(0).emit();
        thread::spawn(|| Note { number: 0, text: "the effect" }.emit()).join().unwrap();
        emit_numbers(1..10_000);
    });
    let mut follow = producer.cursor().ordered().follow();
    let records: Vec<_> = (&mut follow).map(Result::unwrap).collect();
    assert_eq!(records[0].name(), "test.note");
    assert_eq!(records[0].lost_before(), number(&records[1]));
    assert_eq!(records.iter().map(OwnedRecord::lost_before).sum::<u64>(), follow.lost());
    assert_eq!(records.len() as u64 + follow.lost(), 10_001);
}

#[test]
fn following_waits_for_an_idle_producer_and_ends_when_it_is_killed() {
    let mut producer = Producer::start(|| {
        checkpoint();
        Number(1).emit();
        checkpoint();
    });
    let mut records = producer.cursor().ordered().follow();
    producer.release();
    assert_eq!(number(&records.next().unwrap().unwrap()), 1);
    producer.kill();
    assert!(records.next().is_none() && records.next().is_none());
}

#[test]
fn an_owned_record_outlives_its_cursor_and_its_thread() {
    let producer = Producer::run(|| {
        let _span = scope!("test.outer");
        Note { number: 5, text: "kept" }.emit();
    });
    let (mut cursor, mut records, mut texts) = (producer.cursor(), Vec::new(), Vec::new());
    while let Some(record) = cursor.read().unwrap() {
        texts.push(format!("{record:?} {:?}", record.duration_ns()));
        records.push(record.to_owned_record());
    }
    drop((cursor, producer));
    let check = move || {
        let note = records[1].decode::<Note<'_>>().unwrap().unwrap();
        assert_eq!((note.number, note.text, records[2].kind()), (5, "kept", RecordKind::End));
        let owned = records.iter().map(|record| format!("{record:?} {:?}", record.duration_ns()));
        assert_eq!(Vec::from_iter(owned), texts);
    };
    thread::spawn(check).join().unwrap();
}

#[cfg(feature = "tokio")]
#[test]
fn a_stream_lets_its_thread_run_other_tasks_while_it_waits_and_while_it_reads() {
    use std::future::poll_fn;
    use std::pin::Pin;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::task::Poll;

    use futures_core::Stream;

    let mut producer = Producer::start(|| {
        checkpoint();
        relay(0..1_000);
    });
    let (mut stream, count) =
        (producer.cursor().ordered().into_stream(), Arc::new(AtomicUsize::new(0)));
    let counted = count.clone();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let reading = runtime.spawn(async move {
        let mut numbers = Vec::new();
        while let Some(record) = poll_fn(|context| Pin::new(&mut stream).poll_next(context)).await {
            numbers.push(number(&record.unwrap()));
            counted.fetch_add(1, Relaxed);
        }
        (numbers, stream.lost())
    });
    let other = runtime.spawn(async move {
        // This runs only if the stream, which has no record yet, gives up the thread.
        producer.release();
        producer.finish();
        poll_fn(|context| {
            context.waker().wake_by_ref();
            if count.load(Relaxed) == 0 { Poll::Pending } else { Poll::Ready(count.load(Relaxed)) }
        })
        .await
    });
    assert!(runtime.block_on(other).unwrap() < 1_000);
    assert_eq!(runtime.block_on(reading).unwrap(), (Vec::from_iter(0..1_000), 0));
}
