//! Finds what a kill has left finished and unfinished, from the file's words and not through the reader.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::{AddAssign, Range};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::ledger::Ledger;

// The layout, from docs/formats/history.md.
const OFFSET: usize = 384;
const SIZES: usize = 385;
const NOTE_WORDS: usize = 32;
const LABEL: usize = 0;
const STATE: usize = 2;
const CHANGING: u64 = 1 << 8;
const INCIDENT_WORDS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub enum Area {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "for the tripwire"))]
    Totals,
    OpenSpans,
    Incidents,
}

fn read_words(file: &File, bytes: Range<usize>) -> Vec<u64> {
    let mut buffer = vec![0; bytes.len()];
    file.read_exact_at(&mut buffer, bytes.start as u64).unwrap();
    buffer.chunks(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap())).collect()
}

impl Area {
    pub fn offsets(self, file: &File) -> Range<usize> {
        let header = read_words(file, 0..4096);
        let start = header[OFFSET] + header[SIZES..][..self as usize].iter().sum::<u64>();
        start as usize..(start + header[SIZES + self as usize]) as usize
    }
}

/// How many incidents the file claims to have whole. A reader skips any that it cannot decode.
pub fn finished_incidents(path: &Path) -> usize {
    let file = File::open(path).unwrap();
    let words = read_words(&file, Area::Incidents.offsets(&file));
    let finished = words.chunks(INCIDENT_WORDS).filter(|entry| entry[0] != 0 && entry[0] % 2 == 0);
    // One incident may be kept twice. The start of its first step identifies it.
    BTreeSet::from_iter(finished.map(|entry| &entry[1..4])).len()
}

/// How many writes were left unfinished.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unfinished {
    pub notes: usize,
    pub late_fields: usize,
    pub incidents: usize,
}

impl Unfinished {
    pub fn in_file(path: &Path, ledger: Ledger) -> Self {
        let file = File::open(path).unwrap();
        let [notes, incidents] =
            [Area::OpenSpans, Area::Incidents].map(|area| read_words(&file, area.offsets(&file)));
        let (free, open): (Vec<_>, Vec<_>) =
            notes.chunks(NOTE_WORDS).partition(|note| note[LABEL] == 0);
        let is_opening = |note: &&&[u64]| ledger.starting().any(|job| note.contains(&job.0));
        Self {
            notes: free.iter().filter(is_opening).count(),
            late_fields: open.iter().filter(|note| note[STATE] & CHANGING != 0).count(),
            incidents: incidents.chunks(INCIDENT_WORDS).filter(|entry| entry[0] % 2 == 1).count(),
        }
    }
}

impl AddAssign for Unfinished {
    fn add_assign(&mut self, more: Self) {
        self.notes += more.notes;
        self.late_fields += more.late_fields;
        self.incidents += more.incidents;
    }
}
