//! Changes words of a valid ring file, whose header may first be made to look like OCaml's. The
//! history's checksum may be corrected afterwards, so that a changed layout reaches its reader.

#![no_main]

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use runtime_events_fuzz::{history_sample, read_everything, sample_ring_file, scratch_file};

const PAGE_BYTES: usize = 4096;

/// A page or the history, a word in it, whether the value is a mask, and the value.
type Edit = (u8, u16, bool, u64);

struct Sample {
    bytes: Vec<u8>,
    /// The offsets of the pages that are not all zeros.
    pages: Vec<usize>,
    /// The offsets of the history's words that are in use. Its pages are mostly zeros.
    history: Vec<usize>,
    file: File,
    path: PathBuf,
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let (bytes, (file, path)) = (sample_ring_file(), scratch_file("ring"));
    file.write_all_at(&bytes, 0).unwrap();
    let is_used = |page: &usize| bytes[*page..][..PAGE_BYTES] != [0; PAGE_BYTES];
    let pages = (0..bytes.len()).step_by(PAGE_BYTES).filter(is_used).collect();
    Sample { history: history_sample::used_words(&bytes), bytes, pages, file, path }
});

libfuzzer_sys::fuzz_target!(|input: (bool, bool, Vec<Edit>)| {
    let (is_ocaml, corrects_checksum, edits) = input;
    let Sample { bytes, pages, history, file, path } = &*SAMPLE;
    let offset = |page: u8, word: u16| match page {
        ..128 => pages[usize::from(page) % pages.len()] + usize::from(word) * 8 % PAGE_BYTES,
        _ => history[usize::from(word) % history.len()],
    };
    file.write_all_at(&bytes[..PAGE_BYTES], 0).unwrap();
    if is_ocaml {
        // OCaml's files have no magic, and their ring headers reach up to the rings.
        let header = |word: usize| u64::from_le_bytes(*bytes[word * 8..].first_chunk().unwrap());
        let ring_header_bytes = (header(6) - header(5)) / header(1);
        file.write_all_at(&ring_header_bytes.to_le_bytes(), 2 * 8).unwrap();
        file.write_all_at(&[0; 8], 8 * 8).unwrap();
    }
    for &(page, word, is_mask, value) in &edits {
        let position = offset(page, word);
        let old = u64::from_le_bytes(*bytes[position..].first_chunk().unwrap());
        let new = if is_mask { old ^ value } else { value };
        file.write_all_at(&new.to_le_bytes(), position as u64).unwrap();
    }
    if corrects_checksum {
        history_sample::correct_checksum(file);
    }
    // A reader would wait for a recently modified file to get its header.
    file.set_modified(UNIX_EPOCH).unwrap();
    read_everything(path);
    for (page, word, ..) in edits {
        let position = offset(page, word);
        file.write_all_at(&bytes[position..][..8], position as u64).unwrap();
    }
});
