//! Child processes, readers, and the events that most tests write.

pub mod allocator;
mod dump;
pub mod exercise;
#[cfg(target_os = "linux")]
mod interrupt;
pub mod os;
mod process;
#[path = "../../common/random.rs"]
mod random;
#[path = "../../common/runner.rs"]
mod runner;

pub use dump::Dump;
#[cfg(target_os = "linux")]
pub use interrupt::{Call, interrupt};
pub use process::{Ended, Program, TestDir, program, ring_folder, send, wait_for_test};
pub use random::Random;
use runtime_events::event;

#[event("test.number")]
pub struct Number(pub u64);

#[event("test.work", span)]
pub struct Work(pub u64);

/// Emits `Number` for `0..count`.
pub fn count_to(count: u64) {
    (0..count).for_each(|number| Number(number).emit());
}

/// The values that `count_to(count)` emits.
pub fn numbers_below(count: u64) -> Vec<u64> {
    (0..count).collect()
}

pub fn join_all(threads: impl IntoIterator<Item = std::thread::JoinHandle<()>>) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
