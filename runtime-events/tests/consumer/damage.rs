//! Reading a damaged ring file yields records or an error, never a panic.

use std::fs;
use std::path::Path;

use runtime_events::{Cursor, ErrorKind};

use crate::random::Random;
use crate::support::*;

const RING_HEADERS_FIELD: u64 = 5 * 8;
const RING_DATA_FIELD: u64 = 6 * 8;

fn block_offset(path: &Path, block: u64) -> u64 {
    read_word(path, RING_DATA_FIELD) + block * BLOCK_BYTES as u64
}

/// The offset of a block's first int record.
fn first_int(path: &Path, block: u64) -> u64 {
    let mut offset = block_offset(path, block);
    while read_word(path, offset) >> 49 & 0x1f != 17 {
        offset += 8 * (read_word(path, offset) >> 54);
    }
    offset
}

fn open_error(path: &Path) -> (ErrorKind, String) {
    let error = Cursor::open(path).unwrap_err();
    assert!(error.to_string().contains(&*path.to_string_lossy()), "{error}");
    (error.kind(), error.to_string())
}

#[test]
fn only_the_damaged_block_is_lost_and_its_records_are_counted() {
    let producer = Producer::run(|| emit_numbers(0..2000));
    let path = producer.path();
    let (offset, next) = (first_int(&path, 2), first_int(&path, 3));
    let lost = read_word(&path, offset + 16)..read_word(&path, next + 16);
    write_word(&path, offset, 0);

    let mut cursor = producer.cursor();
    let expected: Vec<_> = (0..2000).filter(|number| !lost.contains(number)).collect();
    assert_eq!(read_numbers(&mut cursor), expected);
    assert_eq!(cursor.lost(), lost.end - lost.start);
    assert!(cursor.warnings()[0].to_string().contains(&format!("offset {offset}")));
    assert!(cursor.is_finished());
}

#[test]
fn damage_to_the_last_block_or_a_ring_header_is_reported() {
    let producer = Producer::run(|| emit_numbers(0..10));
    let path = producer.path();
    let header = read_word(&path, RING_HEADERS_FIELD);
    for (offset, word) in
        [(first_int(&path, 0), u64::MAX), (header, 1 << 40), (header + 8, u64::MAX)]
    {
        let original = read_word(&path, offset);
        write_word(&path, offset, word);
        let mut cursor = producer.cursor();
        assert!(read_numbers(&mut cursor).is_empty());
        assert_eq!((cursor.lost(), cursor.warnings().len()), (1, 1));
        assert!(cursor.is_finished());
        write_word(&path, offset, original);
    }
}

#[test]
fn unknown_types_flags_and_optional_words_are_skipped() {
    let producer = Producer::run(|| {
        emit_numbers(0..2);
        Note { number: 77, text: "" }.emit();
    });
    let path = producer.path();
    let mut offset = block_offset(&path, 0);
    let int_id = read_word(&path, first_int(&path, 0)) & 0x1fff << 36;
    // Patch in an unknown record type, an unknown flag, and an int after an unknown optional word.
    let mut edits = [0x1f << 49, 1 << 7].into_iter();
    loop {
        let header = read_word(&path, offset);
        match header >> 49 & 0x1f {
            17 => write_word(&path, offset, header | edits.next().unwrap()),
            20 => {
                write_word(&path, offset, header >> 54 << 54 | 17 << 49 | int_id | 1 << 17);
                write_word(&path, offset + 24, 5);
                break;
            }
            _ => {}
        }
        offset += 8 * (header >> 54);
    }
    let mut cursor = producer.cursor();
    assert_eq!(read_numbers(&mut cursor), [1, 5]);
    assert!(cursor.warnings().is_empty());
}

#[test]
fn an_invalid_ring_file_is_rejected_with_the_cause() {
    let producer = Producer::run(|| emit_numbers(0..1));
    let (path, folder) = (producer.path(), producer.folder.path());
    assert_eq!(open_error(&folder.join("missing")).0, ErrorKind::NotFound);
    assert!(open_error(folder).1.contains("a folder"));
    fs::write(folder.join("text"), "some text\n".repeat(100)).unwrap();
    assert!(open_error(&folder.join("text")).1.contains("neither a ring file nor a recording"));

    for (offset, word, kind, cause) in [
        (0, 2, ErrorKind::Unsupported, "ring file version 2"),
        (72, 9, ErrorKind::Unsupported, "format version 9"),
        (8, 1 << 40, ErrorKind::Corrupt, "offset 8"),
        (32, 1000, ErrorKind::Corrupt, "offset 32"),
        (48, 1 << 60, ErrorKind::Corrupt, "before the end of the rings"),
    ] {
        let original = read_word(&path, offset);
        write_word(&path, offset, word);
        let error = open_error(&path);
        assert!(error.0 == kind && error.1.contains(cause), "{error:?}");
        write_word(&path, offset, original);
    }
}

#[test]
#[cfg(unix)]
fn truncating_the_file_under_a_cursor_is_an_error() {
    let producer = Producer::run(|| emit_numbers(0..2000));
    let (mut busy, mut idle) = (producer.cursor(), producer.cursor());
    busy.read().unwrap().unwrap();
    read_numbers(&mut idle);
    fs::File::create(producer.path()).unwrap();
    for cursor in [&mut busy, &mut idle] {
        let error = loop {
            match cursor.read() {
                Ok(record) => assert!(record.is_some(), "reached the end without an error"),
                Err(error) => break error,
            }
        };
        assert!(error.to_string().contains("truncated"));
        assert!(cursor.read().unwrap().is_none() && cursor.is_finished());
    }
}

#[test]
#[cfg(unix)]
fn truncation_that_leaves_the_headers_intact_still_ends_reading() {
    let producer = Producer::run(|| emit_numbers(0..10));
    runtime_events::tools::survive_truncation();
    let mut cursor = producer.cursor();
    read_numbers(&mut cursor);
    let file = fs::File::options().write(true).open(producer.path()).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    assert!(!cursor.is_finished());
    assert!(cursor.read().unwrap_err().to_string().contains("truncated"));
    assert!(cursor.is_finished());
}

#[test]
fn random_damage_never_panics() {
    let producer = Producer::run(|| {
        let _open = std::mem::ManuallyDrop::new(runtime_events::scope!("test.open"));
        emit_mixture(800);
    });
    let path = producer.path();
    let field = |index: u64| read_word(&path, index * 8);
    let regions = [
        (0, 40),
        (127 * 8, 2),
        (field(5), 24),
        (field(6), field(4)),
        (field(6), 64),
        (field(17), 32),
        (field(18), 32),
        (field(19), 200),
    ];
    let (mut random, mut opened) = (Random(1), 0);
    for _ in 0..400 {
        let mut undo = Vec::new();
        for _ in 0..=random.below(4) {
            let (start, words) = regions[random.below(regions.len() as u64) as usize];
            let offset = start + 8 * random.below(words);
            let original = read_word(&path, offset);
            let words = [original ^ 1 << random.below(64), random.below(u64::MAX), u64::MAX, 1];
            write_word(&path, offset, words[random.below(4) as usize]);
            undo.push((offset, original));
        }
        opened += usize::from(read_everything(&path).is_ok_and(|records| records > 0));
        undo.into_iter().rev().for_each(|(offset, original)| write_word(&path, offset, original));
    }
    assert!((200..400).contains(&opened), "{opened}");
}

/// The number of records, and whether the reader reported damage.
fn records_and_damage(path: &Path) -> (usize, bool) {
    let mut cursor = match Cursor::open(path) {
        Ok(cursor) => cursor,
        Err(error) => return (0, error.to_string().contains("damaged")),
    };
    let records = std::iter::from_fn(|| cursor.read().unwrap().map(drop)).count();
    (records, cursor.warnings().iter().any(|warning| warning.to_string().contains("damaged")))
}

/// Flips each bit of these header words in turn, and passes the result to `check`.
fn flip_each_bit(
    path: &Path,
    words: impl IntoIterator<Item = u64>,
    check: impl Fn((usize, bool)) -> bool,
) {
    for word in words {
        let original = read_word(path, word * 8);
        for bit in 0..64 {
            write_word(path, word * 8, original ^ 1 << bit);
            let found = records_and_damage(path);
            assert!(check(found), "word {word}, bit {bit}: {found:?}");
        }
        write_word(path, word * 8, original);
    }
}

#[test]
fn a_flipped_bit_in_the_header_never_loses_records_in_silence() {
    let mut producer = Producer::spawn(|| {
        // With 32 rings, a wrong size of their headers can still end where the rings start.
        runtime_events::Config::new().max_threads(32).start().unwrap();
        let all = std::sync::Barrier::new(6);
        std::thread::scope(|threads| {
            for _ in 0..6 {
                threads.spawn(|| (emit_numbers(0..3), all.wait()));
            }
        });
    });
    producer.finish();
    let path = producer.path();
    assert_eq!(records_and_damage(&path), (18, false));
    let (layout, identity) = ((0..10).chain(15..21), (10..15).chain(48..80));
    flip_each_bit(&path, layout.clone(), |(_, is_reported)| is_reported);
    let (checksum, rings_used) = (21, 24);
    flip_each_bit(&path, identity.chain([checksum, rings_used]), |found| found == (18, true));
    flip_each_bit(&path, (22..38).chain([127]), |(records, _)| records == 18);

    // The first release wrote no checksum.
    write_word(&path, checksum * 8, 0);
    assert_eq!(records_and_damage(&path), (18, false));
    flip_each_bit(&path, layout, |(_, is_reported)| is_reported);
    flip_each_bit(&path, 10..15, |(records, _)| records == 18);
}

#[test]
fn a_flipped_bit_in_the_header_of_an_ocaml_file_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ocaml.events");
    crate::ocaml::OcamlFile::create(&path).minor_collection(10, 100);
    assert!(records_and_damage(&path).0 > 0);
    for (word, bit) in (0..8).flat_map(|word| (0..64).map(move |bit| (word, bit))) {
        let original = read_word(&path, word * 8);
        write_word(&path, word * 8, original ^ 1 << bit);
        // A reader would wait for a recently modified file to get its header.
        fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert!(Cursor::open(&path).is_err(), "word {word}, bit {bit}");
        write_word(&path, word * 8, original);
    }
}
