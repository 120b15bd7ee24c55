//! Any bytes give records or an error: no panic, hang or huge allocation.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use runtime_events::ErrorKind;

use crate::support::allocator::LARGEST;
use crate::support::exercise::{read_everything, write_sample};
use crate::support::{Random, Scene, program};

/// An emulator is ten times slower.
const WAYS: u32 = if cfg!(target_arch = "x86_64") { 400 } else { 80 };
const PAGE_BYTES: usize = 4096;
const BLOCK_BYTES: u64 = 8192;
/// Where the header tells the offset of the first ring's words.
const RING_DATA_FIELD: u64 = 48;

/// The file of a real program with two threads.
fn sample(scene: &Scene) -> PathBuf {
    let main = || {
        write_sample();
        thread::spawn(write_sample).join().unwrap();
    };
    program(scene, main).set("RING_SIZE", "64K").set("MAX_THREADS", "2").run().file
}

fn word_at(file: &File, offset: u64) -> u64 {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, offset).unwrap();
    u64::from_le_bytes(bytes)
}

/// The offsets of the words that are not zero, by page, so that small regions get their share.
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
        3 => [0, 1, u64::MAX, 1 << 63, u32::MAX.into()][random.below(5)],
        4 => 1 << random.below(64),
        _ => random.next(),
    }
}

fn damage_in_many_ways() {
    let path = PathBuf::from(env::var_os("SAMPLE").unwrap());
    let file = File::options().read(true).write(true).open(&path).unwrap();
    let pages = used_words(&path);
    let (whole, _) = read_everything(&path).unwrap();
    let (mut errors, mut warnings, mut shortened) = (0, 0, 0);
    LARGEST.store(0, Relaxed);
    // Which word a seed hits depends on the sample, and so on how fast that was written.
    let is_enough = |counts: [u32; 3]| counts.iter().all(|count| *count > WAYS / 40);
    for seed in 0..4 * WAYS {
        if seed >= WAYS && is_enough([errors, warnings, shortened]) {
            break;
        }
        println!("seed {seed}");
        let mut random = Random(seed.into());
        let mut undo = Vec::new();
        for _ in 0..1 << random.below(5) {
            let page = &pages[random.below(pages.len())];
            let offset = page[random.below(page.len())];
            let word = word_at(&file, offset);
            file.write_all_at(&damaged(word, &mut random).to_le_bytes(), offset).unwrap();
            undo.push((offset, word));
        }
        match read_everything(&path) {
            Ok((records, warned)) => {
                shortened += u32::from(records < whole);
                warnings += u32::from(!warned.is_empty());
            }
            Err(error) => {
                assert!(
                    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported),
                    "{error}"
                );
                errors += 1;
            }
        }
        for (offset, word) in undo.into_iter().rev() {
            file.write_all_at(&word.to_le_bytes(), offset).unwrap();
        }
    }
    assert!(LARGEST.load(Relaxed) < 16 << 20);
    assert!(is_enough([errors, warnings, shortened]), "{errors} {warnings} {shortened}");
}

#[test]
fn a_file_damaged_in_many_ways_gives_records_or_an_error() {
    let scene = Scene::new();
    program(&scene, damage_in_many_ways).unset("START").env("SAMPLE", sample(&scene)).run();
}

#[test]
fn a_damaged_block_costs_that_block_and_is_reported_with_its_offset() {
    let scene = Scene::new();
    let path = sample(&scene);
    let (whole, _) = read_everything(&path).unwrap();
    let file = File::options().read(true).write(true).open(&path).unwrap();
    let block = word_at(&file, RING_DATA_FIELD) + BLOCK_BYTES;
    file.write_all_at(&[0; BLOCK_BYTES as usize], block).unwrap();
    let (records, warnings) = read_everything(&path).unwrap();
    // No record is shorter than two words.
    assert!((1..BLOCK_BYTES / 16).contains(&(whole - records)));
    assert!(warnings[0].to_string().contains(&block.to_string()), "{warnings:?}");
}
