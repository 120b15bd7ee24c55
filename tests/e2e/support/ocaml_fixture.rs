//! A ring file that OCaml 5.3.0 wrote, and ways to derive others from it.
//!
//! It is from `tests/e2e/ocaml/programs/producer.ml`, run with `OCAMLRUNPARAM=e=11,d=2,v=0x400` and cut
//! off 1 KiB into its name table, after which there were only zeros. `ocaml-5.3.totals` is what the
//! collector printed at that run's exit. This module knows the layout by itself, so that a mistake
//! in the library's cannot hide.

use std::fs;

use super::Sandbox;

const NAME_TABLE_BYTES: usize = 8192 * 128;
const TYPE_SHIFT: u32 = 49;
const ID_SHIFT: u32 = 36;

/// A record's type, with the bit that marks a user event, and its id.
pub type TypeAndId = (u64, u64);

/// The file's words.
pub struct OcamlFixture(pub Vec<u64>);

impl OcamlFixture {
    /// Above the largest pid, so that no process has it.
    pub const PID: u32 = 4_200_000;
    /// The collector's own totals, one `name: number` a line.
    pub const TOTALS: &str = include_str!("../../fixtures/ocaml-5.3.totals");

    /// The file as OCaml left it.
    pub fn load() -> Self {
        let bytes = include_bytes!("../../fixtures/ocaml-5.3.events");
        let words = bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap()));
        let mut words: Vec<_> = words.collect();
        words.resize((words[7] as usize + NAME_TABLE_BYTES) / 8, 0);
        Self(words)
    }

    /// Writes it to the sandbox's folder for rings, and gives its path.
    pub fn save(&self, sandbox: &Sandbox) -> String {
        let path = format!("{}/{}.events", sandbox.rings(), Self::PID);
        let bytes: Vec<_> = self.0.iter().flat_map(|word| word.to_ne_bytes()).collect();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Changes the type and id of every record. Type 0 makes readers pass over it.
    #[must_use]
    pub fn relabelled(mut self, relabel: impl Fn(TypeAndId) -> TypeAndId) -> Self {
        for at in [self.records(0), self.records(1)].concat() {
            let (old, new) = (self.label(at), relabel(self.label(at)));
            self.0[at] ^= (old.0 ^ new.0) << TYPE_SHIFT | (old.1 ^ new.1) << ID_SHIFT;
        }
        self
    }

    /// As if the first ring had been overwritten up to and with its first such record. Also gives
    /// the number of words that are gone.
    pub fn overwritten_through(mut self, label: TypeAndId) -> (Self, u64) {
        let records = self.records(0);
        let last = records.iter().position(|&at| self.label(at) == label).unwrap();
        let (head_at, head) = (self.0[5] as usize / 8, (records[last + 1] - records[0]) as u64);
        self.0[head_at] = head;
        (self, head)
    }

    fn label(&self, at: usize) -> TypeAndId {
        (self.0[at] >> TYPE_SHIFT & 0x1f, self.0[at] >> ID_SHIFT & 0x1fff)
    }

    /// Where each record of a ring starts. Neither ring has wrapped.
    fn records(&self, ring: u64) -> Vec<usize> {
        let word =
            |offset: usize, stride: usize| (self.0[offset] + ring * self.0[stride]) as usize / 8;
        let (start, tail) = (word(6, 3), self.0[word(5, 2) + 1] as usize);
        let next = |&at: &usize| Some(at + (self.0[at] >> 54) as usize);
        std::iter::successors(Some(start), next).take_while(|&at| at < start + tail).collect()
    }
}
