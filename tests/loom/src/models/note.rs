//! A reader copies a note while it passes to another span, and while its fields change.

use std::rc::Rc;

use crate::atomics::{AtomicU64, zeros};
use crate::explore::{Model, Order, Reading, STALE_LOADS_ONLY, assert_every_ordering_is_needed};
use crate::format::history::note::{Note, Opening, PRESENT, WORDS, word};

fn note(words: &[AtomicU64]) -> Note<'_> {
    Note(words.first_chunk().unwrap())
}

/// Every word that the span gives its note starts with the span's digit.
fn open(note: Note<'_>, span: u64) {
    let [begin_ns, parent, origin, first, second] = [1, 2, 3, 4, 5].map(|digit| span * 10 + digit);
    note.open(Opening { label: span, begin_ns, parent, origin, fields: Some((first, &[second])) });
}

fn rewrite(note: Note<'_>, start: usize, rest: &[u64]) -> bool {
    note.copy().is_some_and(|copy| note.rewrite_fields(&copy, start, rest))
}

fn read(note: Note<'_>) -> Reading {
    let copy = note.copy()?;
    let head = [word::LABEL, word::BEGIN_NS, word::PARENT, word::ORIGIN];
    Some([&head.map(|index| copy.0[index] & !PRESENT), copy.fields()].concat())
}

fn whole(span: u64, fields: &[u64]) -> Reading {
    Some([&[span, span * 10 + 1, span * 10 + 2, span * 10 + 3], fields].concat())
}

fn race_reader(order: Order, before: fn(Note<'_>), write: fn(Note<'_>)) -> Reading {
    let words = zeros(WORDS);
    let shared = Rc::clone(&words);
    before(note(&words));
    order.race(move || write(note(&shared)), move || read(note(&words))).1
}

static REWRITING: Model = Model {
    preemptions: STALE_LOADS_ONLY,
    run: |order| race_reader(order, |note| open(note, 1), |note| _ = rewrite(note, 0, &[16, 17])),
    expected: || vec![None, whole(1, &[14, 15]), whole(1, &[]), whole(1, &[16, 17])],
};

static KEEPING_EARLIER_FIELDS: Model = Model {
    preemptions: STALE_LOADS_ONLY,
    run: |order| race_reader(order, |note| open(note, 1), |note| _ = rewrite(note, 1, &[17])),
    expected: || vec![None, whole(1, &[14, 15]), whole(1, &[14]), whole(1, &[14, 17])],
};

/// Both spans rewrite their fields once, so the state alone does not tell them apart.
static REUSING: Model = Model {
    preemptions: STALE_LOADS_ONLY,
    run: |order| {
        let before = |note: Note<'_>| {
            open(note, 1);
            rewrite(note, 0, &[16, 17]);
        };
        race_reader(order, before, |note| {
            note.free();
            open(note, 2);
            rewrite(note, 0, &[26, 27]);
        })
    },
    expected: || {
        let second = [&[24, 25][..], &[], &[26, 27]].map(|fields| whole(2, fields));
        [&[None, whole(1, &[16, 17])][..], &second].concat()
    },
};

/// A `tracing` span can be given fields by two threads at once. One that loses is told so.
static TWO_REWRITERS: Model = Model {
    preemptions: Some(1),
    run: |order| {
        let words = zeros(WORDS);
        open(note(&words), 1);
        let rewriter = |fields: [u64; 2]| {
            let words = Rc::clone(&words);
            move || u64::from(rewrite(note(&words), 0, &fields))
        };
        let (first, second) = order.race(rewriter([16, 17]), rewriter([18, 19]));
        Some([&[first, second], note(&words).copy()?.fields()].concat())
    },
    expected: || {
        let outcomes = [[1, 0, 16, 17], [0, 1, 18, 19], [1, 1, 16, 17], [1, 1, 18, 19]];
        outcomes.map(|outcome| Some(outcome.into())).into()
    },
};

#[test]
fn an_accepted_note_is_of_one_span_and_needs_every_ordering() {
    let models = [&REWRITING, &KEEPING_EARLIER_FIELDS, &TWO_REWRITERS, &REUSING];
    assert_every_ordering_is_needed(&models, &[shipped!("format/history/note.rs")]);
}
