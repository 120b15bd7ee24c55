//! What the writers have really done, in a shared file that outlasts their kill.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::jobs::{Job, Kind, ROUTES};

pub const WRITERS: usize = 3;

/// By kind and route: how many instances have ended, and how many of them failed.
pub type Counts<T = u64> = [[[T; 2]; ROUTES.len()]; Kind::ALL.len()];

#[repr(C)]
struct Words {
    counts: Counts<AtomicU64>,
    /// By writer, the task that is in its first poll, or 0.
    starting: [AtomicU64; WRITERS],
}

#[derive(Clone, Copy)]
pub struct Ledger {
    words: &'static Words,
    writer: usize,
}

impl Ledger {
    /// Maps the ledger in `folder` for the rest of the process's life.
    pub fn open(folder: &Path) -> Self {
        let mut options = File::options();
        let file = options.read(true).append(true).create(true).open(folder.join("ledger"));
        let (file, len) = (file.unwrap(), size_of::<Words>());
        file.set_len(len as u64).unwrap();
        let (access, descriptor) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the mapping is new, covers `Words` and is never removed. Any bits are valid
        // atomics.
        let words = unsafe {
            let address = libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, descriptor, 0);
            assert_ne!(address, libc::MAP_FAILED);
            &*address.cast()
        };
        Self { words, writer: 0 }
    }

    pub fn of_writer(self, writer: usize) -> Self {
        Self { writer, ..self }
    }

    /// Counts a span that has just ended, so the history is never behind the ledger.
    pub fn count(self, kind: Kind, job: Job, outcome: Result<(), ()>) {
        let [ended, failed] = &self.words.counts[kind as usize][job.route(kind)];
        ended.fetch_add(1, SeqCst);
        failed.fetch_add(outcome.is_err().into(), SeqCst);
    }

    pub fn counts(self) -> Counts {
        let load = |pair: &[AtomicU64; 2]| pair.each_ref().map(|count| count.load(SeqCst));
        self.words.counts.each_ref().map(|routes| routes.each_ref().map(load))
    }

    pub fn set_starting(self, job: Job) {
        self.words.starting[self.writer].store(job.0, SeqCst);
    }

    pub fn set_started(self) {
        self.words.starting[self.writer].store(0, SeqCst);
    }

    pub fn starting(self) -> impl Iterator<Item = Job> {
        self.words.starting.iter().map(|id| Job(id.load(SeqCst))).filter(|job| job.0 != 0)
    }
}
