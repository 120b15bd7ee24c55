//! Synthetic OCaml ring files, for cases that one installed OCaml cannot produce on demand:
//! other versions, wrapped rings and damage.

use std::fs;
use std::path::{Path, PathBuf};

use runtime_events::tools::{Control, Numbering, Reader};
use runtime_events::{Cursor, ErrorKind};

use crate::random::Random;
use crate::support::{read_everything, reader_of, write_word};

const RING_WORDS: u64 = 64;
const DATA: u64 = 64 + 80;
const NAMES: u64 = DATA + RING_WORDS * 8;
const LIFECYCLE: u64 = 1;
const BEGIN: u64 = 2;
const END: u64 = 3;
const COUNTER: u64 = 4;
const USER_INT: u64 = 17;
const USER_CUSTOM: u64 = 20;

/// A ring file with one small ring and one user event, named `user`.
pub struct OcamlFile {
    path: PathBuf,
    /// The position of each record in the ring, followed by the position of the tail.
    starts: Vec<u64>,
}

impl OcamlFile {
    pub fn create(path: &Path) -> Self {
        let header = [1, 1, 80, RING_WORDS * 8, RING_WORDS, 64, DATA, NAMES];
        let mut bytes = header.map(u64::to_ne_bytes).concat();
        bytes.resize(NAMES as usize, 0);
        bytes.extend(b"user");
        bytes.resize(NAMES as usize + 256, 0);
        fs::write(path, bytes).unwrap();
        Self { path: path.to_owned(), starts: vec![0] }
    }

    fn temporary() -> (tempfile::TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        let file = Self::create(&folder.path().join("old.events"));
        (folder, file)
    }

    fn write(&mut self, ty: u64, id: u64, time_ns: u64, payload: &[u64]) {
        let (len, room) = (2 + payload.len() as u64, RING_WORDS - self.tail() % RING_WORDS);
        if len > room {
            self.append(&[room << 54], room);
        }
        self.append(&[&[len << 54 | ty << 49 | id << 36, time_ns], payload].concat(), len);
    }

    fn tail(&self) -> u64 {
        *self.starts.last().unwrap()
    }

    fn append(&mut self, words: &[u64], len: u64) {
        let tail = self.tail();
        self.starts.push(tail + len);
        self.starts.retain(|start| start + RING_WORDS >= tail + len);
        write_word(&self.path, 64, self.starts[0]);
        (tail..)
            .zip(words)
            .for_each(|(at, &word)| write_word(&self.path, DATA + at % RING_WORDS * 8, word));
        write_word(&self.path, 72, tail + len);
    }

    pub fn minor_collection(&mut self, minor: u64, time_ns: u64) {
        self.write(BEGIN, minor, time_ns, &[]);
        self.write(COUNTER, 5, time_ns + 1, &[4096]);
        self.write(END, minor, time_ns + 10, &[]);
    }
}

fn lines(cursor: &mut Cursor) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(record) = cursor.read().unwrap() {
        let detail = record.duration_ns().map(i128::from).or(record.int());
        lines.push(format!("{} {} {}", record.kind().name(), record.name(), detail.unwrap_or(-1)));
    }
    lines
}

fn numbering(reader: &Reader) -> (Numbering, bool) {
    let info = reader.processes()[0].info();
    (info.numbering, info.numbering_assumed)
}

#[test]
fn the_id_numbering_is_unknown_until_a_minor_collection_reveals_it() {
    for (minor, detected) in [(10, Numbering::Before53), (11, Numbering::Since53)] {
        let (_folder, mut file) = OcamlFile::temporary();
        let mut cursor = Cursor::open(&file.path).unwrap();
        assert_eq!(numbering(&reader_of(&file.path)), (Numbering::Unknown, true));
        file.minor_collection(minor, 100);
        assert_eq!(
            lines(&mut cursor),
            ["begin minor -1", "int minor_allocated 4096", "end minor 10"]
        );
        assert_eq!(numbering(&reader_of(&file.path)), (detected, false));

        let mut reader = Reader::new();
        reader.assume_numbering(Numbering::Before53);
        reader.add(&file.path).unwrap();
        assert_eq!(numbering(&reader), (Numbering::Before53, false));
    }
}

#[test]
fn unknown_ids_are_shown_by_number_and_user_events_by_name() {
    let (_folder, mut file) = OcamlFile::temporary();
    file.write(BEGIN, 48, 1, &[]);
    file.write(END, 48, 1 << 40, &[]);
    file.write(BEGIN, 99, 3, &[]);
    file.write(COUNTER, 99, 4, &[1]);
    file.write(9, 0, 5, &[]);
    file.write(USER_INT, 0, 6, &[-2_i64 as u64]);
    let long = format!("end phase#48 {}", (1_u64 << 40) - 1);
    let mut cursor = Cursor::open(&file.path).unwrap();
    assert_eq!(
        lines(&mut cursor),
        ["begin phase#48 -1", &long, "begin phase#99 -1", "int counter#99 1", "int user -2"]
    );
    file.write(USER_CUSTOM, 0, 7, &[u64::from_le_bytes(*b"abc\0\0\0\0\x04")]);
    assert_eq!(cursor.read().unwrap().unwrap().bytes(), b"abc");
}

#[test]
fn ids_that_oxcaml_numbers_differently_are_named_only_on_evidence() {
    let cases = [
        (17..=25, ["int major_allocated_words 0", "begin empty_minor -1"]),
        (18..=22, ["int major_slice_alloc_words 0", "begin minor_ephe_clean -1"]),
        // A version that has inserted three counters.
        (17..=28, ["int counter#18 0", "begin phase#48 -1"]),
    ];
    for (counters, expected) in cases {
        let (_folder, mut file) = OcamlFile::temporary();
        let skipped = 18 - *counters.start() as usize;
        counters.for_each(|id| file.write(COUNTER, id, id, &[0]));
        file.write(BEGIN, 27, 30, &[]);
        file.write(BEGIN, 48, 31, &[]);
        let lines = lines(&mut Cursor::open(&file.path).unwrap());
        assert_eq!([&lines[skipped], lines.last().unwrap()], expected);
        assert_eq!(lines[lines.len() - 2], "begin major_slice -1");
    }
}

#[test]
fn the_first_phase_reveals_the_numbering_unless_records_before_it_were_lost() {
    for (stw_leader, ints_before, expected) in
        [(32, 0, "stw_leader"), (35, 0, "stw_leader"), (35, 100, "phase#35")]
    {
        let (_folder, mut file) = OcamlFile::temporary();
        (0..ints_before).for_each(|time_ns| file.write(USER_INT, 0, time_ns, &[0]));
        file.write(BEGIN, stw_leader, 200, &[]);
        let lines = lines(&mut Cursor::open(&file.path).unwrap());
        assert_eq!(*lines.last().unwrap(), format!("begin {expected} -1"));
    }
}

#[test]
fn the_words_that_5_5_0_writes_as_bytes_plus_one_are_corrected() {
    for written in [4096 + 1, 512] {
        let (_folder, mut file) = OcamlFile::temporary();
        for (id, value) in [(4, 80), (27, 10), (5, 4096), (26, written)] {
            file.write(COUNTER, id, 1, &[value]);
        }
        let lines = lines(&mut Cursor::open(&file.path).unwrap());
        let expected =
            ["minor_promoted_words 10", "minor_allocated 4096", "minor_allocated_words 512"];
        assert_eq!(lines[1..], expected.map(|line| format!("int {line}")));
    }
}

#[test]
fn loss_is_counted_in_words_and_no_span_is_paired_across_a_gap() {
    let (_folder, mut file) = OcamlFile::temporary();
    file.write(BEGIN, 6, 1, &[]);
    let mut cursor = Cursor::open(&file.path).unwrap();
    assert_eq!(lines(&mut cursor), ["begin major -1"]);
    (0..100).for_each(|time_ns| file.write(USER_INT, 0, time_ns, &[0]));
    file.write(END, 6, 200, &[]);
    assert_eq!(lines(&mut cursor).last().unwrap(), "end major -1");
    assert_eq!((cursor.lost(), cursor.lost_words()), (0, file.starts[0] - 2));
    assert!(cursor.is_finished());
}

#[test]
fn the_pid_of_a_renamed_file_is_known_until_the_ring_wraps() {
    let (_folder, mut file) = OcamlFile::temporary();
    let pid = |file: &OcamlFile| reader_of(&file.path).processes()[0].info().pid;
    file.write(LIFECYCLE, 0, 1, &[7_000_000]);
    assert_eq!(pid(&file), 7_000_000);
    (0..100).for_each(|time_ns| file.write(USER_INT, 0, time_ns, &[1]));
    assert_eq!(pid(&file), 0);
}

#[test]
fn an_ocaml_file_has_no_switches() {
    let (_folder, file) = OcamlFile::temporary();
    let error = Control::open(&file.path).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("no switches"));
    let catalog = reader_of(&file.path).catalog(0).unwrap();
    assert_eq!((catalog.len(), &*catalog[0].name, catalog[0].enabled), (1, "user", None));
}

#[test]
fn random_damage_never_panics() {
    let (_folder, mut file) = OcamlFile::temporary();
    (0..20).for_each(|round| file.minor_collection(11, round * 100));
    let original = fs::read(&file.path).unwrap();
    let (mut random, mut opened) = (Random(2), 0);
    for _ in 0..1000 {
        let mut bytes = original.clone();
        for _ in 0..=random.below(4) {
            bytes[random.below(NAMES) as usize] = 1 + random.below(255) as u8;
        }
        fs::write(&file.path, bytes).unwrap();
        opened += usize::from(read_everything(&file.path).is_ok_and(|records| records > 0));
    }
    assert!((500..1000).contains(&opened), "{opened}");
}
