//! Reading a damaged history yields what is left of it, never a panic.

use std::fs::{self, File};
use std::path::Path;

use runtime_events::tools::HistoryAreas;

use crate::history_sample::{self, word};
use crate::support::*;

fn sample() -> Producer {
    let mut producer = Producer::spawn(|| {
        let config = runtime_events::Config::new().ring_size(64 << 10).max_threads(1);
        config.history_size(history_sample::BYTES).start().unwrap();
        history_sample::write();
    });
    producer.finish();
    history_sample::assert_is_whole(&producer.path());
    producer
}

/// How many totals, open spans and incidents the file's history has.
fn entries(path: &Path) -> [usize; 3] {
    history_sample::read(path).unwrap().map_or([0; 3], |history| {
        [history.totals().count(), history.open_spans().count(), history.incidents().len()]
    })
}

#[test]
fn a_damaged_word_in_an_area_costs_at_most_one_entry() {
    let producer = sample();
    let (path, mut changes) = (producer.path(), [0; 3]);
    let whole = entries(&path);
    let offsets = history_sample::used_words(&fs::read(&path).unwrap());
    for offset in offsets.into_iter().filter(|&offset| offset >= word::END * 8) {
        let (offset, original) = (offset as u64, read_word(&path, offset as u64));
        for damaged in [0, u64::MAX, original ^ 1 << 48] {
            write_word(&path, offset, damaged);
            for ((found, whole), changes) in entries(&path).into_iter().zip(whole).zip(&mut changes)
            {
                assert!(found + 1 >= whole, "{damaged:#x} at {offset}");
                *changes += usize::from(found != whole);
            }
        }
        write_word(&path, offset, original);
    }
    assert!(!changes.contains(&0), "the damage missed an area: {changes:?}");
}

#[test]
fn a_wrong_description_of_the_history_is_reported_and_the_rings_are_read() {
    let producer = sample();
    let path = producer.path();
    let records = read_everything(&path).unwrap();
    let file = File::options().read(true).write(true).open(&path).unwrap();
    let assert_warns = |words: &str| {
        let mut reader = reader_of(&path);
        assert!(reader.history(0, HistoryAreas::ALL).unwrap().is_none());
        assert!(reader.warnings()[0].to_string().contains(words), "{:?}", reader.warnings());
        assert_eq!(read_everything(&path).unwrap(), records);
    };
    // The offset, and then the size of each area.
    for offset in (word::OFFSET as u64..).take(4).map(|index| index * 8) {
        let original = read_word(&path, offset);
        for damaged in [original + 8, u64::MAX] {
            write_word(&path, offset, damaged);
            assert_warns("has a damaged header");
            history_sample::correct_checksum(&file);
            assert_warns("is cut short");
        }
        write_word(&path, offset, original);
    }
}
