//! Writes the ring file of a dead process, word by word, as docs/formats/ring-file.md specifies.

use std::io::Write;

use runtime_events::Cursor;
use runtime_events_analysis::{Outcome, SpanInstance, spans};

/// The span names. Each one's index is its event id.
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const BLOCK_WORDS: usize = 1024;
const RING_WORDS: usize = 16 * BLOCK_WORDS;
const RING_HEADER_WORDS: usize = 512;
const CATALOG_SLOTS: usize = 8192;

const CLOSE: u64 = 8;
const BEGIN: u64 = 18;
const END: u64 = 19;
const CONTINUED: u64 = 1 << 2;
const CANCELLED: u64 = 1 << 3;
pub const FAILED: u64 = 1 << 5;
const INSTANCE: u64 = 1 << 8;
const WALL_BUSY_POLLS: u64 = 0b111 << 10;
const ALLOCATED: u64 = 1 << 13;

/// One thread's ring.
pub struct Ring {
    tid: u64,
    words: Vec<u64>,
    head: usize,
    /// Where the last record starts.
    last: usize,
    records: u64,
}

impl Ring {
    pub fn new(tid: u64) -> Self {
        let mut ring = Self { tid, words: Vec::new(), head: 0, last: 0, records: 0 };
        ring.sync(1, 0, &[]);
        ring
    }

    fn push(&mut self, kind: u64, id: u64, bits: u64, time: u64, rest: &[u64]) -> &mut Self {
        if self.words.len() % BLOCK_WORDS > BLOCK_WORDS - 32 {
            self.pad_block();
            self.sync(time, 0, &[]);
        }
        self.last = self.words.len();
        self.words.extend([(2 + rest.len() as u64) << 54 | kind << 49 | id << 36 | bits, time]);
        self.words.extend(rest);
        self.records += u64::from(kind != 0);
        self
    }

    /// A sync record that names `frames`, with `hidden` more spans open inside them.
    fn sync(&mut self, time: u64, hidden: u64, frames: &[(&str, u64)]) -> &mut Self {
        let depth = frames.len() as u64 + hidden;
        let mut rest = vec![self.records, depth << 32 | self.tid, u64::from(b't'), 0];
        rest.extend(frames.iter().flat_map(|&(name, begin)| [id(name), begin]));
        self.push(0, 1, 0, time, &rest)
    }

    fn pad_block(&mut self) {
        let end = self.words.len().next_multiple_of(BLOCK_WORDS);
        self.words.push(((end - self.words.len()) as u64) << 54);
        self.words.resize(end, 0);
    }

    pub fn begin(&mut self, name: &str, time: u64) -> &mut Self {
        self.push(BEGIN, id(name), 0, time, &[])
    }

    pub fn end(&mut self, name: &str, begin: u64, time: u64) -> &mut Self {
        self.end_with(0, name, begin, time)
    }

    pub fn end_with(&mut self, flags: u64, name: &str, begin: u64, time: u64) -> &mut Self {
        self.push(END, id(name), (time - begin) << 18 | flags, time, &[])
    }

    /// Adds to the last record, which is an end, the bytes that its span allocated.
    pub fn allocated(&mut self, bytes: u64) -> &mut Self {
        self.words[self.last] += 1 << 54 | ALLOCATED;
        self.words.push(bytes);
        self
    }

    pub fn span(&mut self, name: &str, begin: u64, end: u64) -> &mut Self {
        self.begin(name, begin).end(name, begin, end)
    }

    pub fn begin_async(&mut self, name: &str, instance: u64, time: u64) -> &mut Self {
        self.push(BEGIN, id(name), INSTANCE, time, &[instance])
    }

    pub fn resume(&mut self, name: &str, instance: u64, time: u64) -> &mut Self {
        self.push(BEGIN, id(name), INSTANCE | CONTINUED, time, &[instance])
    }

    pub fn suspend(&mut self, name: &str, instance: u64, since: u64, time: u64) -> &mut Self {
        self.push(END, id(name), (time - since) << 18 | INSTANCE | CONTINUED, time, &[instance])
    }

    /// Ends the last poll. `totals` are the instance, wall time, busy time and number of polls.
    pub fn end_async(&mut self, name: &str, since: u64, time: u64, totals: [u64; 4]) -> &mut Self {
        self.push(END, id(name), (time - since) << 18 | INSTANCE | WALL_BUSY_POLLS, time, &totals)
    }

    /// Drops a suspended future.
    pub fn cancel(&mut self, name: &str, time: u64, totals: [u64; 4]) -> &mut Self {
        self.push(CLOSE, id(name), CANCELLED | INSTANCE | WALL_BUSY_POLLS, time, &totals)
    }

    /// Loses five records in a damaged block, and continues at `time` with these spans open.
    pub fn gap(&mut self, time: u64, hidden: u64, frames: &[(&str, u64)]) -> &mut Self {
        self.pad_block();
        self.words.extend([0; BLOCK_WORDS]);
        self.records += 5;
        self.sync(time, hidden, frames)
    }

    /// Overwrites all records so far, and continues at `time` with these spans open.
    pub fn wrap(&mut self, time: u64, frames: &[(&str, u64)]) -> &mut Self {
        self.pad_block();
        self.head = self.words.len();
        self.sync(time, 0, frames)
    }

    /// Gives the ring to another thread.
    pub fn change_owner(&mut self, tid: u64, time: u64) -> &mut Self {
        self.tid = tid;
        self.sync(time, 0, &[])
    }
}

fn id(name: &str) -> u64 {
    NAMES.iter().position(|known| *known == name).unwrap() as u64
}

pub fn cursor(rings: &[&Ring]) -> Cursor {
    // The file's regions, as word offsets.
    let switches = 512;
    let ring_headers = switches + CATALOG_SLOTS / 8;
    let data = ring_headers + rings.len() * RING_HEADER_WORDS;
    let name_table = data + rings.len() * RING_WORDS;
    let name_index = name_table + CATALOG_SLOTS * 16;
    let event_index = name_index + CATALOG_SLOTS;
    let heap = event_index + CATALOG_SLOTS;
    let mut file = vec![0; heap + 512];
    let mut set = |at: usize, words: &[usize]| {
        file[at..].iter_mut().zip(words).for_each(|(slot, &word)| *slot = word as u64);
    };
    set(0, &[1, rings.len(), RING_HEADER_WORDS * 8, RING_WORDS * 8, RING_WORDS]);
    set(5, &[ring_headers * 8, data * 8, name_table * 8]);
    set(8, &[usize::from_le_bytes(*b"RTEVENTS"), 1, 4711]);
    set(15, &[BLOCK_WORDS, switches * 8, name_index * 8, event_index * 8, heap * 8, 4096]);
    set(24, &[rings.len(), NAMES.len(), NAMES.len()]);
    for (index, name) in NAMES.iter().enumerate() {
        // A span with a one-byte name, and no path or schema: 13 bytes.
        set(heap + 2 * index, &[2 | 1 << 8 | index << 16, usize::from(name.as_bytes()[0]) << 32]);
        set(name_index + index, &[13 << 32 | (16 * index)]);
        set(event_index + index, &[13 << 32 | (16 * index)]);
    }
    for (index, ring) in rings.iter().enumerate() {
        let header = [ring.head, ring.words.len(), 0, ring.tid as usize, 0, 0, RING_WORDS];
        set(ring_headers + index * RING_HEADER_WORDS, &header);
        set(
            data + index * RING_WORDS,
            &Vec::from_iter(ring.words.iter().map(|&word| word as usize)),
        );
    }
    let mut saved = tempfile::NamedTempFile::new().unwrap();
    saved.write_all(&Vec::from_iter(file.into_iter().flat_map(u64::to_le_bytes))).unwrap();
    Cursor::open(saved.path()).unwrap()
}

pub fn instances(rings: &[&Ring]) -> Vec<SpanInstance> {
    spans(cursor(rings)).map(Result::unwrap).collect()
}

/// Each instance as `name begin..end self=N`, then its parent, its outcome unless it is done, and
/// `~` if it is partial.
pub fn describe(rings: &[&Ring]) -> Vec<String> {
    let all = instances(rings);
    let line = |span: &SpanInstance| {
        let SpanInstance { name, begin_ns, duration_ns, self_ns, .. } = span;
        let mut words =
            vec![format!("{name} {begin_ns}..{} self={self_ns}", begin_ns + duration_ns)];
        let parent = span.parent.map(|id| all.iter().find(|other| other.id == id).unwrap());
        words.extend(parent.map(|parent| format!("in {}", parent.name)));
        words.extend((span.outcome != Outcome::Done).then(|| span.outcome.name().into()));
        words.extend(span.partial.then(|| "~".into()));
        words.join(" ")
    };
    all.iter().map(line).collect()
}
