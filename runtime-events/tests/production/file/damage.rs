//! Reading a damaged or incomplete file never panics, hangs or makes a huge allocation.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};
use std::{env, thread};

use runtime_events::ErrorKind;

use crate::support::allocator::LARGEST;
use crate::support::exercise::{read_everything, write_sample};
use crate::support::{Call, Random, TestDir, interrupt, program};

const ROUNDS: u32 = 400;
const PAGE_BYTES: usize = 4096;
const BLOCK_BYTES: u64 = 8192;
/// The header field that holds the offset of the first ring's data.
const RING_DATA_FIELD: u64 = 48;

/// Runs a program with two threads and returns its ring file.
fn sample(dir: &TestDir) -> PathBuf {
    let main = || {
        write_sample();
        thread::spawn(write_sample).join().unwrap();
    };
    program(dir, main).set("RING_SIZE", "64K").set("MAX_THREADS", "2").run().file
}

fn word_at(file: &File, offset: u64) -> u64 {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, offset).unwrap();
    u64::from_le_bytes(bytes)
}

/// The offsets of the non-zero words, grouped by page so that small regions are picked often too.
fn used_words(path: &Path) -> Vec<Vec<u64>> {
    let bytes = fs::read(path).unwrap();
    let pages = bytes.chunks(PAGE_BYTES).enumerate().filter(|(_, page)| **page != [0; PAGE_BYTES]);
    let offsets = |(index, page): (usize, &[u8])| {
        let used = page.chunks(8).enumerate().filter(|(_, word)| **word != [0; 8]);
        used.map(|(word, _)| (index * PAGE_BYTES + word * 8) as u64).collect()
    };
    pages.map(offsets).collect()
}

fn damaged(word: u64, random: &mut Random) -> u64 {
    match random.below(6) {
        0 => word ^ 1 << random.below(64),
        1 => word ^ 0xff << (8 * random.below(8)),
        2 => word.wrapping_add(random.next() % 33).wrapping_sub(16),
        3 => [0, 1, u64::MAX, 1 << 63, u32::MAX.into()][random.below(5) as usize],
        4 => 1 << random.below(64),
        _ => random.next(),
    }
}

fn damage_and_read() {
    let path = PathBuf::from(env::var_os("SAMPLE").unwrap());
    let file = File::options().read(true).write(true).open(&path).unwrap();
    let pages = used_words(&path);
    let (whole, _) = read_everything(&path).unwrap();
    let (mut errors, mut warned, mut shortened) = (0, 0, 0);
    LARGEST.store(0, Relaxed);
    for seed in 0..ROUNDS {
        println!("seed {seed}");
        let mut random = Random(seed.into());
        let mut undo = Vec::new();
        for _ in 0..1 << random.below(5) {
            let page = &pages[random.below(pages.len() as u64) as usize];
            let offset = page[random.below(page.len() as u64) as usize];
            let word = word_at(&file, offset);
            file.write_all_at(&damaged(word, &mut random).to_le_bytes(), offset).unwrap();
            undo.push((offset, word));
        }
        match read_everything(&path) {
            Ok((records, warnings)) => {
                shortened += u32::from(records < whole);
                warned += u32::from(!warnings.is_empty());
            }
            Err(error) => {
                let kind = error.kind();
                assert!(matches!(kind, ErrorKind::Corrupt | ErrorKind::Unsupported), "{error}");
                errors += 1;
            }
        }
        for (offset, word) in undo.into_iter().rev() {
            file.write_all_at(&word.to_le_bytes(), offset).unwrap();
        }
    }
    assert!(LARGEST.load(Relaxed) < 16 << 20);
    // Each outcome must occur. Exact counts depend on the sample's timestamps and CPU samples.
    let counts = [errors, warned, shortened];
    assert!(counts.iter().all(|count| *count > ROUNDS / 40), "{counts:?}");
}

#[test]
fn a_randomly_damaged_file_yields_records_or_an_error() {
    let dir = TestDir::new();
    program(&dir, damage_and_read).unset("START").env("SAMPLE", sample(&dir)).run();
}

#[test]
fn a_reader_waits_for_a_file_that_is_being_created() {
    let main = || {
        // The reader gives up on an empty file that looks old, so keep this one from ageing.
        let future = SystemTime::now() + Duration::from_secs(3_600);
        File::create("1.events").unwrap().set_modified(future).unwrap();
        let finish = || _ = fs::copy(env::var_os("SAMPLE").unwrap(), "1.events").unwrap();
        let read = || assert_ne!(read_everything("1.events".as_ref()).unwrap().0, 0);
        interrupt(Call::Sleep, finish, read);
    };
    let dir = TestDir::new();
    program(&dir, main).unset("START").env("SAMPLE", sample(&dir)).run();
}

#[test]
fn only_the_damaged_block_is_lost_and_its_offset_is_reported() {
    let dir = TestDir::new();
    let path = sample(&dir);
    let (whole, _) = read_everything(&path).unwrap();
    let file = File::options().read(true).write(true).open(&path).unwrap();
    let block = word_at(&file, RING_DATA_FIELD) + BLOCK_BYTES;
    file.write_all_at(&[0; BLOCK_BYTES as usize], block).unwrap();
    let (records, warnings) = read_everything(&path).unwrap();
    // No record is shorter than two words.
    assert!((1..BLOCK_BYTES / 16).contains(&(whole - records)));
    assert!(warnings[0].to_string().contains(&block.to_string()), "{warnings:?}");
}
