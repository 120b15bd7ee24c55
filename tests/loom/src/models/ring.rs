//! Each model races the writer against a reader, and collects every result that the reader accepts.

use crate::atomics::{AtomicU64, Relaxed};
use crate::explore::{Model, Order, Reading, assert_every_ordering_is_needed};
use crate::format::record::{Header, ty};
use crate::format::ring::{BLOCK_WORDS, FrameLabel, HEADER_WORDS, ThreadName, sync, word};
use crate::reader::{BlockCopy, RingView};
use crate::writer::{Owner, Progress, Ring, Slot, Writer};

fn race_ring(
    order: Order,
    before: fn(&Writer),
    write: fn(&Writer, Ring),
    read: fn(RingView<'_>) -> Reading,
) -> Reading {
    let (ring, writer) = ring_of_one_block();
    before(&writer);
    let read = move || read(RingView { header: ring.header, data: ring.data });
    order.race(move || write(&writer, ring), read).1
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

fn read_owner(ring: RingView<'_>) -> Reading {
    ring.owner().map(|(tid, name)| vec![tid.into(), name[0]])
}

static PUBLISHING: Model = Model {
    preemptions: None,
    run: |order| {
        let write = |writer: &Writer, _| write_int(writer, 1);
        race_ring(order, |_| {}, write, read_first_record)
    },
    expected: || vec![None, Some(int_record(1))],
};

static LAPPING: Model = Model {
    preemptions: None,
    run: |order| {
        let write = |writer: &Writer, _| {
            // SAFETY: `write_int` has committed its slot.
            unsafe { writer.next_block(15, |_| true) };
            write_int(writer, 2);
        };
        race_ring(order, |writer| write_int(writer, 1), write, read_first_record)
    },
    expected: || vec![None, Some(int_record(1))],
};

static REUSING_A_FRAME: Model = Model {
    preemptions: None,
    run: |order| {
        let write = |writer: &Writer, _| {
            pop(writer, 1);
            push(writer, 2);
        };
        race_ring(order, |writer| push(writer, 1), write, read_stack)
    },
    expected: || vec![None, Some(vec![1, 10]), Some(vec![]), Some(vec![2, 20])],
};

static POPPING_OUT_OF_ORDER: Model = Model {
    preemptions: None,
    run: |order| {
        let write = |writer: &Writer, _| pop(writer, 1);
        race_ring(
            order,
            |writer| [1, 2].into_iter().for_each(|span| push(writer, span)),
            write,
            read_stack,
        )
    },
    expected: || vec![None, Some(vec![1, 10, 2, 20]), Some(vec![2, 20])],
};

static CHANGING_OWNER: Model = Model {
    preemptions: None,
    run: |order| {
        let write = |writer: &Writer, ring| {
            let (progress, name) = (writer.detach(), ThreadName::new(&[22]));
            // SAFETY: the writer has made no slot.
            unsafe {
                writer.attach(ring, progress);
                writer.announce(Owner { tid: 2, name }, 2, |_| true);
            }
        };
        race_ring(order, |_| {}, write, read_owner)
    },
    expected: || vec![None, Some(vec![1, 0]), Some(vec![2, 22])],
};

#[test]
fn an_owner_never_has_the_name_of_another() {
    CHANGING_OWNER.check();
}

#[test]
fn a_record_below_tail_is_whole() {
    PUBLISHING.check();
}

#[test]
fn a_copy_that_the_writer_overwrote_is_rejected() {
    LAPPING.check();
}

#[test]
fn an_accepted_stack_is_a_consistent_snapshot() {
    REUSING_A_FRAME.check();
    POPPING_OUT_OF_ORDER.check();
}

#[test]
fn weakening_any_fence_or_release_lets_a_wrong_reading_through() {
    let models = [&PUBLISHING, &LAPPING, &REUSING_A_FRAME, &POPPING_OUT_OF_ORDER, &CHANGING_OWNER];
    let sources = [shipped!("producer/writer/ring.rs"), shipped!("consumer/file/ring.rs")];
    assert_every_ordering_is_needed(&models, &sources);
}
