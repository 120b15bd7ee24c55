//! Each model races the writer against a reader, and collects every result that the reader accepts.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::atomics::{AtomicU64, ORDERED, Relaxed, WEAKENED};
use crate::format::record::{Header, ty};
use crate::format::ring::{BLOCK_WORDS, FrameLabel, HEADER_WORDS, ThreadName, sync, word};
use crate::reader::{BlockCopy, RingView};
use crate::writer::{Owner, Progress, Ring, Slot, Writer};

/// What a reader accepted, or `None` if it detected a race or found nothing to read.
type Reading = Option<Vec<u64>>;

struct Model {
    before: fn(&Writer),
    writer: fn(&Writer, Ring),
    reader: fn(RingView<'_>) -> Reading,
    /// Every result that the reader may get. All must occur, so a model that never races fails too.
    expected: fn() -> Vec<Reading>,
}

impl Model {
    fn readings(&'static self) -> BTreeSet<Reading> {
        let readings = Arc::new(Mutex::new(BTreeSet::new()));
        for reader_is_spawned in [true, false] {
            let readings = Arc::clone(&readings);
            loom::model(move || {
                let (ring, writer) = ring_of_one_block();
                (self.before)(&writer);
                let readings = Arc::clone(&readings);
                let read = move || {
                    let reading = (self.reader)(RingView { header: ring.header, data: ring.data });
                    readings.lock().unwrap().insert(reading);
                };
                let write = move || (self.writer)(&writer, ring);
                if reader_is_spawned { race(read, write) } else { race(write, read) }
            });
        }
        std::mem::take(&mut readings.lock().unwrap())
    }

    fn expected(&self) -> BTreeSet<Reading> {
        (self.expected)().into_iter().collect()
    }
}

fn race(spawned: impl FnOnce() + 'static, here: impl FnOnce()) {
    let thread = loom::thread::spawn(spawned);
    here();
    thread.join().unwrap();
}

fn ring_of_one_block() -> (Ring, Writer) {
    let header: &[AtomicU64; HEADER_WORDS] =
        Box::leak(Box::new(std::array::from_fn(|_| AtomicU64::default())));
    let data = (0..BLOCK_WORDS).map(|_| AtomicU64::default()).collect::<Vec<_>>().leak();
    header[word::RESERVED].store(BLOCK_WORDS as u64, Relaxed);
    let (ring, writer) = (Ring { header, data }, Writer::new());
    // SAFETY: the writer has made no slot yet.
    unsafe {
        writer.attach(ring, Progress::default());
        writer.announce(Owner { tid: 1, name: ThreadName::EMPTY }, 1, |_| true);
    }
    (ring, writer)
}

fn slot(writer: &Writer) -> Slot<'_> {
    writer.slot(3).unwrap()
}

fn int_record(value: u64) -> Vec<u64> {
    vec![Header::new(ty::INT, value as u16).with_words(3).0, value * 10, value]
}

fn write_int(writer: &Writer, value: u64) {
    let slot = slot(writer);
    slot.put(2, value);
    slot.commit(Header::new(ty::INT, value as u16), 3, value * 10, true);
}

/// Reads the record after the first lap's sync record.
fn read_first_record(ring: RingView<'_>) -> Reading {
    let (start, mut copy) = (sync::FRAMES as u64, Vec::new());
    let tail = ring.tail().min(start + 3);
    (tail > start && ring.copy_block(start, tail, &mut copy) == BlockCopy::Intact).then_some(copy)
}

fn push(writer: &Writer, span: u64) {
    slot(writer).push(FrameLabel(span), span * 10);
}

fn pop(writer: &Writer, span: u64) {
    slot(writer).pop(span * 10);
}

fn read_stack(ring: RingView<'_>) -> Reading {
    let mut frames = Vec::new();
    let (_, is_consistent) = ring.try_stack(&mut frames);
    is_consistent.then_some(frames)
}

static PUBLISHING: Model = Model {
    before: |_| {},
    writer: |writer, _| write_int(writer, 1),
    reader: read_first_record,
    expected: || vec![None, Some(int_record(1))],
};

static LAPPING: Model = Model {
    before: |writer| write_int(writer, 1),
    writer: |writer, _| {
        // SAFETY: `write_int` has committed its slot.
        unsafe { writer.next_block(15, |_| true) };
        write_int(writer, 2);
    },
    reader: read_first_record,
    expected: || vec![None, Some(int_record(1))],
};

static REUSING_A_FRAME: Model = Model {
    before: |writer| push(writer, 1),
    writer: |writer, _| {
        pop(writer, 1);
        push(writer, 2);
    },
    reader: read_stack,
    expected: || vec![None, Some(vec![1, 10]), Some(vec![]), Some(vec![2, 20])],
};

static POPPING_OUT_OF_ORDER: Model = Model {
    before: |writer| [1, 2].into_iter().for_each(|span| push(writer, span)),
    writer: |writer, _| pop(writer, 1),
    reader: read_stack,
    expected: || vec![None, Some(vec![1, 10, 2, 20]), Some(vec![2, 20])],
};

static CHANGING_OWNER: Model = Model {
    before: |_| {},
    writer: |writer, ring| {
        let (progress, name) = (writer.detach(), ThreadName::new(&[22]));
        // SAFETY: the writer has made no slot.
        unsafe {
            writer.attach(ring, progress);
            writer.announce(Owner { tid: 2, name }, 2, |_| true);
        }
    },
    reader: |ring| ring.owner().map(|(tid, name)| vec![tid.into(), name[0]]),
    expected: || vec![None, Some(vec![1, 0]), Some(vec![2, 22])],
};

#[test]
fn an_owner_never_has_the_name_of_another() {
    assert_eq!(CHANGING_OWNER.readings(), CHANGING_OWNER.expected());
}

#[test]
fn a_record_below_tail_is_whole() {
    assert_eq!(PUBLISHING.readings(), PUBLISHING.expected());
}

#[test]
fn a_copy_that_the_writer_overwrote_is_rejected() {
    assert_eq!(LAPPING.readings(), LAPPING.expected());
}

#[test]
fn an_accepted_stack_is_a_consistent_snapshot() {
    assert_eq!(REUSING_A_FRAME.readings(), REUSING_A_FRAME.expected());
    assert_eq!(POPPING_OUT_OF_ORDER.readings(), POPPING_OUT_OF_ORDER.expected());
}

#[test]
fn weakening_any_fence_or_release_lets_a_wrong_reading_through() {
    let models = [&PUBLISHING, &LAPPING, &REUSING_A_FRAME, &POPPING_OUT_OF_ORDER, &CHANGING_OWNER];
    for model in models {
        model.readings();
    }
    let lines = ORDERED.take();
    let sources = [
        include_str!("../../../runtime-events/src/producer/writer/ring.rs"),
        include_str!("../../../runtime-events/src/consumer/file/ring.rs"),
    ];
    let is_ordered = |line: &&str| line.ends_with("Release);") || line.ends_with("Acquire);");
    let in_source = sources.iter().flat_map(|source| source.lines()).filter(is_ordered).count();
    assert_eq!(lines.len(), in_source, "an ordering that no model reaches; they reach {lines:?}");
    for line in lines {
        WEAKENED.set(Some(line));
        let is_caught = models.iter().any(|model| !model.readings().is_subset(&model.expected()));
        assert!(is_caught, "no model needs the ordering at {line:?}");
    }
}
