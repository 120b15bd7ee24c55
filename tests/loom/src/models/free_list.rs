//! Two threads take indexes from a free list, and give them back.

use std::rc::Rc;

use crate::atomics::{Relaxed, zeros};
use crate::explore::{Model, assert_every_ordering_is_needed};
use crate::history::free_list::FreeList;

const INDEXES: usize = 3;

fn pop(list: &FreeList<'_>, most: usize) -> Vec<u64> {
    let mut indexes = vec![0; most];
    let count = list.pop(&mut indexes);
    indexes[..count].iter().map(|&index| index.into()).collect()
}

/// The reading is the indexes that were taken, and then what their last owner wrote.
static HANDING_OVER: Model = Model {
    preemptions: None,
    run: |order| {
        let (words, owned) = (zeros(FreeList::words_for(INDEXES)), zeros(1));
        let (shared_words, shared_owned) = (Rc::clone(&words), Rc::clone(&owned));
        let give = move || {
            shared_owned[0].store(7, Relaxed);
            FreeList::new(&shared_words).push(&[2, 0]);
        };
        let take = move || {
            let taken = pop(&FreeList::new(&words), INDEXES);
            (!taken.is_empty()).then(|| [taken, vec![owned[0].load(Relaxed)]].concat())
        };
        order.race(give, take).1
    },
    expected: || vec![None, Some(vec![2, 0, 7])],
};

/// While one thread pops, the other may put the same index back on top, with another below it.
/// The reading is the index that each thread keeps, and then the rest of the list.
static PUTTING_THE_TOP_BACK: Model = Model {
    preemptions: None,
    run: |order| {
        let words = zeros(FreeList::words_for(INDEXES));
        FreeList::new(&words).push(&[0, 1, 2]);
        let (first_words, second_words) = (Rc::clone(&words), Rc::clone(&words));
        let take_two_and_return_one = move || {
            let list = FreeList::new(&second_words);
            let mut taken = pop(&list, 2);
            list.push(&[taken.remove(0) as u32]);
            taken
        };
        let take_one = move || pop(&FreeList::new(&first_words), 1);
        let (first, second) = order.race(take_one, take_two_and_return_one);
        Some([first, second, pop(&FreeList::new(&words), INDEXES)].concat())
    },
    expected: || vec![Some(vec![0, 2, 1]), Some(vec![2, 1, 0]), Some(vec![0, 1, 2])],
};

static PUSHING_TOGETHER: Model = Model {
    preemptions: None,
    run: |order| {
        let words = zeros(FreeList::words_for(INDEXES));
        let pusher = |indexes: &'static [u32]| {
            let words = Rc::clone(&words);
            move || FreeList::new(&words).push(indexes)
        };
        order.race(pusher(&[0, 1]), pusher(&[2]));
        Some(pop(&FreeList::new(&words), INDEXES))
    },
    expected: || vec![Some(vec![0, 1, 2]), Some(vec![2, 0, 1])],
};

#[test]
fn each_index_has_one_owner_and_that_needs_every_ordering() {
    let models = [&HANDING_OVER, &PUTTING_THE_TOP_BACK, &PUSHING_TOGETHER];
    assert_every_ordering_is_needed(&models, &[shipped!("producer/file/history/free_list.rs")]);
}
