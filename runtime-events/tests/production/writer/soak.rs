//! A reader races writers that lap it and are killed at random. `.ci/soak` runs more rounds.

#[cfg(target_os = "linux")]
mod history;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Barrier;
use std::time::Duration;
use std::{env, thread};

use runtime_events::{Cursor, Record, RecordKind, Span, event};

use crate::support::{Random, TestDir, Work, program, send, wait_for_test};

const WRITERS: usize = 3;

/// A payload with a checksum, to detect torn records.
#[event("test.checked")]
pub struct Checked<'a> {
    sequence: u64,
    bytes: &'a [u8],
    checksum: u64,
}

fn checksum(sequence: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(!sequence, |sum, byte| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}

impl Checked<'_> {
    pub fn write(sequence: u64, len: usize) {
        let (mut buffer, mut random) = ([0; 3_904], Random(sequence));
        for word in buffer[..len.next_multiple_of(8)].chunks_mut(8) {
            word.copy_from_slice(&random.next().to_le_bytes());
        }
        let bytes = &buffer[..len];
        Checked { sequence, bytes, checksum: checksum(sequence, bytes) }.emit();
    }

    /// Verifies the checksum and returns the sequence number, or `None` for another event.
    fn verify(record: &Record<'_>) -> Option<u64> {
        let checked = record.decode::<Checked<'_>>().unwrap()?;
        assert_eq!(checked.checksum, checksum(checked.sequence, checked.bytes), "{record:?}");
        Some(checked.sequence)
    }

    /// Verifies every `Checked` record in the file, and returns their count.
    pub fn verify_file(path: &Path) -> usize {
        let mut cursor = Cursor::open(path).unwrap();
        std::iter::from_fn(|| cursor.read().unwrap().as_ref().map(Self::verify)).flatten().count()
    }
}

/// Writes three records per round. Sequence numbers count the ring's earlier records.
fn write_rounds(rounds: std::ops::Range<u64>) {
    for round in rounds {
        let _work = Work(3 * round).enter();
        let mut random = Random(round);
        let longest = [16, 200, 3_900][random.below(3) as usize];
        Checked::write(3 * round + 1, random.below(longest) as usize);
    }
}

/// Each writer has one ring. The last writer is a series of short threads that reuse their ring.
fn write_forever() {
    const LAP_ROUNDS: u64 = 400;
    static BARRIER: Barrier = Barrier::new(WRITERS + 1);
    fn claim_and_lap() {
        write_rounds(0..1);
        BARRIER.wait();
        BARRIER.wait();
        write_rounds(1..LAP_ROUNDS);
        BARRIER.wait();
    }
    for _ in 1..WRITERS {
        thread::spawn(|| {
            claim_and_lap();
            write_rounds(LAP_ROUNDS..u64::MAX);
        });
    }
    thread::spawn(|| {
        thread::spawn(claim_and_lap).join().unwrap();
        for start in (LAP_ROUNDS..).step_by(25) {
            thread::spawn(move || write_rounds(start..start + 25)).join().unwrap();
        }
    });
    BARRIER.wait();
    send("started");
    wait_for_test();
    BARRIER.wait();
    BARRIER.wait();
    send("lapped");
    wait_for_test();
}

#[derive(Default)]
struct Tally {
    delivered: u64,
    /// For each ring: how many records are known to have been written, and the last timestamp.
    rings: BTreeMap<usize, (u64, u64)>,
}

impl Tally {
    /// Reads and checks one record. Returns false if there is none.
    fn read(&mut self, cursor: &mut Cursor) -> bool {
        let Some(record) = cursor.read().unwrap() else { return false };
        let (written, last_ns) = self.rings.entry(record.thread().ring).or_default();
        let sequence = match record.decode::<Work>().unwrap() {
            Some(Span::Begin(Work(sequence))) => sequence,
            _ if record.kind() == RecordKind::End => *written,
            _ => Checked::verify(&record).unwrap(),
        };
        assert!(sequence >= *written && record.time_ns() > *last_ns, "{record:?}");
        (*written, *last_ns) = (sequence + 1, record.time_ns());
        self.delivered += 1;
        true
    }

    #[track_caller]
    fn finish(mut self, mut cursor: Cursor) -> u64 {
        while self.read(&mut cursor) {}
        let written = self.rings.values().map(|(written, _)| written).sum();
        assert!(cursor.is_finished() && cursor.lost() > 0);
        assert_eq!((self.rings.len(), self.delivered + cursor.lost()), (WRITERS, written));
        written
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn no_record_is_torn_repeated_or_unaccounted_for() {
    let first = setting("SOAK_SEED", 1);
    for seed in first..first + setting("SOAK_ROUNDS", 12) {
        println!("seed {seed}");
        let (dir, mut random) = (TestDir::new(), Random(seed));
        let mut child =
            program(&dir, write_forever).set("RING_SIZE", "64K").set("MAX_THREADS", "4").spawn();
        child.read_line();
        let mut cursor = Cursor::open(dir.ring_file(child.pid)).unwrap();
        let mut tally = Tally::default();
        child.release();
        child.read_line();
        for _ in 0..random.below(20) {
            _ = (0..random.below(1_000)).all(|_| tally.read(&mut cursor));
            thread::sleep(Duration::from_micros(random.next() % 2_000));
        }
        let ended = child.kill();
        #[cfg(target_os = "linux")]
        assert_eq!(ended.signal(), Some(libc::SIGKILL), "{ended:?}");
        assert!(ended.stderr.is_empty(), "{ended:?}");
        // A reader that opens the file only now must arrive at the same total.
        let late = Cursor::open(&ended.file).unwrap();
        assert_eq!(tally.finish(cursor), Tally::default().finish(late));
        assert_eq!(ended.dump().loss.damaged, 0);
    }
}
