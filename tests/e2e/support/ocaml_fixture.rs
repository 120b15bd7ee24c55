//! A ring file written by OCaml 5.3.0, and ways to derive variants of it.
//!
//! The file comes from `tests/e2e/ocaml/programs/producer.ml`, run with
//! `OCAMLRUNPARAM=e=11,d=2,v=0x400`. It was truncated 1 KiB into its name table, since the rest was
//! zeros. `ocaml-5.3.totals` is what the collector printed when that run exited. This module does
//! not use the library's layout constants, so that a mistake in them cannot go unnoticed.

use std::fs;

use super::Sandbox;

const NAME_TABLE_BYTES: usize = 8192 * 128;
const TYPE_SHIFT: u32 = 49;
const ID_SHIFT: u32 = 36;

/// A record's type (including the bit that marks a user event) and its id.
pub type TypeAndId = (u64, u64);

/// The file's contents, as 64-bit words.
pub struct OcamlFixture(pub Vec<u64>);

impl OcamlFixture {
    /// Larger than any real pid.
    pub const PID: u32 = 4_200_000;
    /// The totals that the collector printed, one `name: number` per line.
    pub const TOTALS: &str = include_str!("../../fixtures/ocaml-5.3.totals");

    /// Loads the file as OCaml wrote it.
    pub fn load() -> Self {
        let bytes = include_bytes!("../../fixtures/ocaml-5.3.events");
        let words = bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap()));
        let mut words: Vec<_> = words.collect();
        words.resize((words[7] as usize + NAME_TABLE_BYTES) / 8, 0);
        Self(words)
    }

    /// Writes the file to the sandbox's ring folder, and returns its path.
    pub fn save(&self, sandbox: &Sandbox) -> String {
        let path = format!("{}/{}.events", sandbox.rings(), Self::PID);
        let bytes: Vec<_> = self.0.iter().flat_map(|word| word.to_ne_bytes()).collect();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Maps the type and id of every record. Readers skip records of type 0.
    #[must_use]
    pub fn relabelled(mut self, relabel: impl Fn(TypeAndId) -> TypeAndId) -> Self {
        for start in [self.records(0), self.records(1)].concat() {
            let (old, new) = (self.label(start), relabel(self.label(start)));
            self.0[start] ^= (old.0 ^ new.0) << TYPE_SHIFT | (old.1 ^ new.1) << ID_SHIFT;
        }
        self
    }

    /// Simulates overwriting the first ring up to and including its first record with this label.
    /// Also returns the number of words lost.
    pub fn overwritten_through(mut self, label: TypeAndId) -> (Self, u64) {
        let records = self.records(0);
        let last = records.iter().position(|&index| self.label(index) == label).unwrap();
        let (head_index, head) = (self.0[5] as usize / 8, (records[last + 1] - records[0]) as u64);
        self.0[head_index] = head;
        (self, head)
    }

    fn label(&self, index: usize) -> TypeAndId {
        (self.0[index] >> TYPE_SHIFT & 0x1f, self.0[index] >> ID_SHIFT & 0x1fff)
    }

    /// The word index of each record in a ring. Neither ring has wrapped around.
    fn records(&self, ring: u64) -> Vec<usize> {
        let word =
            |offset: usize, stride: usize| (self.0[offset] + ring * self.0[stride]) as usize / 8;
        let (start, tail) = (word(6, 3), self.0[word(5, 2) + 1] as usize);
        let next = |&index: &usize| Some(index + (self.0[index] >> 54) as usize);
        std::iter::successors(Some(start), next).take_while(|&index| index < start + tail).collect()
    }
}
