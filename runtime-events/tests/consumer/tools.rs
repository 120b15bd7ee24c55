//! `tools::Reader` and `tools::Control`, which `rte` is built on.

use std::ops::ControlFlow;
use std::sync::{Barrier, Mutex};
use std::thread;

use runtime_events::tools::{Control, Ending, EventKind, Item, Order, Reader};
use runtime_events::{ErrorKind, RecordKind, scope};

use crate::support::*;

fn number_in(item: Item<'_>) -> Option<u64> {
    let Item::Record(record) = item else { return None };
    record.decode::<Number>().unwrap().map(|number| number.0)
}

/// Emits 0 to 2999 in order, spread over three threads.
pub fn emit_interleaved() {
    let (next, barrier) = (Mutex::new(0), Barrier::new(3));
    let work = || {
        for _ in 0..1000 {
            let mut next = next.lock().unwrap();
            Number(*next).emit();
            *next += 1;
            drop(next);
            barrier.wait();
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));
}

#[test]
fn rings_are_merged_by_time_even_if_the_sink_breaks_after_each_item() {
    let producer = Producer::run(emit_interleaved);
    let times = |order| {
        collect(&mut reader_of(&producer.path()), order, |item| {
            Some((item.time_ns(), item.thread().ring, number_in(item)))
        })
    };
    let (merged, mut by_block) = (times(Order::ByTime), times(Order::ByBlock));
    assert!(merged.is_sorted_by_key(|&(time_ns, ..)| time_ns));
    assert_eq!(merged.iter().filter(|(.., number)| number.is_some()).count(), 3000);
    let mut by_ring = merged.clone();
    by_ring.sort_by_key(|&(_, ring, _)| ring);
    by_block.sort_by_key(|&(_, ring, _)| ring);
    assert_eq!(by_ring, by_block);

    let (mut reader, mut one_by_one) = (reader_of(&producer.path()), Vec::new());
    while !reader.is_finished() {
        let sink = |item: Item<'_>| {
            one_by_one.push(item.time_ns());
            ControlFlow::Break(())
        };
        assert!(reader.poll(Order::Following, sink).unwrap() <= 1);
    }
    assert_eq!(one_by_one, merged.iter().map(|&(time_ns, ..)| time_ns).collect::<Vec<_>>());
}

#[test]
fn open_spans_are_known_after_the_ring_wraps_and_the_process_dies() {
    let mut producer = Producer::start(|| {
        let (_outer, _inner) = (scope!("test.request"), scope!("test.query"));
        emit_numbers(0..20_000);
        checkpoint();
    });
    let mut reader = reader_of(&producer.path());
    let frames = collect(&mut reader, Order::ByTime, |item| match item {
        Item::Sync(sync) => Some((sync.depth, sync.frames.len())),
        _ => None,
    });
    assert_eq!(frames[0], (2, 2));
    assert!(reader.processes()[0].status().alive);
    producer.kill();
    reader.release_finished(|_| false);
    let stack = reader.stacks(0).unwrap().remove(0);
    let names: Vec<_> = stack.frames.iter().map(|frame| frame.event.name()).collect();
    assert_eq!((stack.depth, names), (2, vec!["test.request", "test.query"]));
    let status = reader.processes()[0].status();
    assert_eq!((status.alive, status.ending), (false, Ending::Unknown));
}

#[test]
fn a_file_describes_its_process_and_is_added_only_once() {
    let now_secs = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let before_secs = now_secs();
    let producer = Producer::run(|| Tick.emit());
    let mut reader = Reader::new();
    (0..2).for_each(|_| reader.add(&producer.path()).unwrap());
    let [process] = reader.processes() else { panic!("{:?}", reader.processes()) };
    let info = process.info();
    assert_eq!((info.pid, info.parent_pid), (producer.pid(), Some(std::process::id())));
    assert!(info.program.starts_with("consumer"), "{}", info.program);
    let start_secs = info.utc_ns(info.start_ns.unwrap()).unwrap() / 1_000_000_000;
    assert!((before_secs - 1..=now_secs() + 1).contains(&start_secs), "{start_secs}");
    assert_eq!(process.status().ending, Ending::Preserved);
    assert_eq!(Control::open(&producer.path()).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn another_process_can_disable_events_and_pause_recording() {
    let mut producer = Producer::start(|| {
        for number in 0..4 {
            Number(number).emit();
            checkpoint();
        }
    });
    let mut control = Control::open(&producer.path()).unwrap();
    assert!(control.names().unwrap().contains(&"test.number".to_owned()));
    assert_eq!(control.set_enabled("test.nothing", true).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(control.set_enabled("test.number", false).unwrap());
    assert!(!control.set_enabled("test.number", false).unwrap());
    producer.run_to_checkpoint();

    let mut reader = reader_of(&producer.path());
    let catalog = reader.catalog(0).unwrap();
    let is_number = |name: &str, kind| name == "test.number" && kind == Some(EventKind::Int);
    let entry = catalog.iter().find(|entry| is_number(&entry.name, entry.kind));
    assert_eq!(entry.unwrap().enabled, Some(false));

    assert!(control.set_enabled("test.number", true).unwrap() && control.set_paused(true).unwrap());
    producer.run_to_checkpoint();
    assert!(reader.processes()[0].status().paused);
    assert!(control.set_paused(false).unwrap());
    producer.run_to_checkpoint();
    let seen = collect(&mut reader, Order::ByTime, |item| match item {
        Item::Record(record) if matches!(record.name(), "ring_pause" | "ring_resume") => {
            Some(record.name().to_owned())
        }
        other => number_in(other).map(|number| number.to_string()),
    });
    assert_eq!(seen, ["0", "ring_pause", "ring_resume", "3"]);
}

#[test]
fn forgetting_a_process_frees_its_indexes_and_keys_but_keeps_its_loss() {
    let run = || {
        Producer::run(|| {
            emit_numbers(0..20_000);
            let name = format!("own.{}", runtime_events::tools::monotonic_ns());
            runtime_events::register::<i64>(&name).unwrap().write(&1);
        })
    };
    let (mut reader, mut delivered, mut first) = (Reader::new(), 0, None);
    for round in 1..=12 {
        let producer = run();
        reader.add(&producer.path()).unwrap();
        assert!(reader.processes().len() == 1 && !reader.is_forgotten(0));
        let mut records = collect(&mut reader, Order::ByTime, |item| {
            let Item::Record(record) = item else { return None };
            assert_eq!((record.pid(), record.thread().ring), (producer.pid(), 0));
            (record.kind() == RecordKind::Int).then(|| record.event().clone())
        });
        delivered += records.len() as u64;
        let unique = records.pop().unwrap();
        assert!(unique.key() < 10, "{} in round {round}", unique.key());
        // The key of an event is not reused while a clone of the event exists.
        let held = first.get_or_insert_with(|| unique.clone());
        assert_eq!(held.key() == unique.key(), round == 1);
        drop((records, unique));
        reader.forget(0);
        assert!(reader.is_forgotten(0) && reader.is_finished());
        assert_eq!(delivered + reader.loss().records(), round * 20_001);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_has_only_its_lock_left_is_not_said_to_be_in_another_namespace() {
    let producer = Producer::run(|| emit_numbers(0..1));
    let file = std::fs::File::open(producer.path()).unwrap();
    // SAFETY: the call accesses no memory.
    assert_eq!(unsafe { libc::flock(std::os::fd::AsRawFd::as_raw_fd(&file), libc::LOCK_EX) }, 0);
    let reader = reader_of(&producer.path());
    let process = &reader.processes()[0];
    assert!(process.is_running() && process.running_pid().is_none());
}
