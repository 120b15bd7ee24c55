//! Child processes, readers, and the events that most tests write.

pub mod allocator;
mod dump;
pub mod exercise;
mod interrupt;
pub mod os;
mod process;
#[path = "../../common/runner.rs"]
mod runner;

pub use dump::Log;
pub use interrupt::{Call, interrupt};
pub use process::{Program, Scene, hear, own_folder, program, say};
use runtime_events::event;

#[event("test.number")]
pub struct Number(pub u64);

#[event("test.work", span)]
pub struct Work(pub u64);

/// Writes the numbers below `count`.
pub fn count_to(count: u64) {
    (0..count).for_each(|number| Number(number).emit());
}

/// What `count_to` writes.
pub fn numbers_below(count: u64) -> Vec<u64> {
    (0..count).collect()
}

pub fn join_all(threads: impl IntoIterator<Item = std::thread::JoinHandle<()>>) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

/// SplitMix64: the same numbers from the same seed, on every machine.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }
}
