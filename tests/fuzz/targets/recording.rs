//! Edits a valid recording. Edits inside a chunk are recompressed and checksummed, so that they
//! reach the decoder. Other edits apply to the finished file.

#![no_main]

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::UNIX_EPOCH;

use runtime_events::tools::{
    NativeFrame, NativeStack, RECORDING_HEADER, Reader, Sampling, StackSample, save,
};
use runtime_events_fuzz::{edit, history_sample, read_everything, sample_ring_file, scratch_file};

// Offsets in a chunk's header, from docs/formats/recording.md.
const STORED_BYTES: usize = 8;
const BODY_BYTES: usize = 12;
const STORED_CHECKSUM: usize = 56;
const HEADER_CHECKSUM: usize = 60;
const HEADER_BYTES: usize = 64;

static SCRATCH: LazyLock<(File, PathBuf)> = LazyLock::new(|| scratch_file("recording"));

/// Each chunk's header, followed by its body uncompressed.
static CHUNKS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let (file, path) = scratch_file("ring");
    file.write_all_at(&sample_ring_file(), 0).unwrap();
    let (mut reader, mut recording) = (Reader::new(), Vec::new());
    reader.add(&path).unwrap();
    reader.set_sampling(0, Sampling::default());
    stack_samples().into_iter().for_each(|sample| reader.add_sample(0, sample));
    save(&mut reader, &mut recording).unwrap();
    let mut rest = &recording[RECORDING_HEADER.len()..];
    let mut chunks = Vec::new();
    while let Some((header, after)) = rest.split_at_checked(HEADER_BYTES) {
        let len = u32::from_le_bytes(*header[STORED_BYTES..].first_chunk().unwrap()) as usize;
        chunks.push([header, &zstd::decode_all(&after[..len]).unwrap()].concat());
        rest = &after[len..];
    }
    assert!(read(&assemble(chunks.clone())).is_some_and(|records| records > 500));
    history_sample::assert_is_whole(&SCRATCH.1);
    chunks
});

fn stack_samples() -> [StackSample; 2] {
    let named =
        NativeFrame { function: "app::main".into(), line: Some(7), ..NativeFrame::default() };
    let frames = vec![NativeFrame::default().into(), named.into()];
    let stack = Arc::new(NativeStack { frames, ..NativeStack::default() });
    [None, Some(Arc::default())].map(|blocked| {
        let (thread_name, stack) = ("main".into(), Arc::clone(&stack));
        StackSample { tid: 1, thread_name, time_ns: 1000, weight_ns: 10, blocked, stack }
    })
}

fn assemble(chunks: Vec<Vec<u8>>) -> Vec<u8> {
    let mut recording = RECORDING_HEADER.to_vec();
    for mut header in chunks.into_iter().filter(|chunk| chunk.len() >= HEADER_BYTES) {
        let body = header.split_off(HEADER_BYTES);
        let stored = zstd::bulk::compress(&body, -5).unwrap();
        let mut put =
            |offset: usize, value: u32| header[offset..][..4].copy_from_slice(&value.to_le_bytes());
        put(STORED_BYTES, stored.len() as u32);
        put(BODY_BYTES, body.len() as u32);
        put(STORED_CHECKSUM, crc32fast::hash(&stored));
        let checked = &header[..HEADER_CHECKSUM];
        recording.extend([checked, &crc32fast::hash(checked).to_le_bytes(), &stored].concat());
    }
    recording
}

fn read(recording: &[u8]) -> Option<u64> {
    let (file, path) = &*SCRATCH;
    file.write_all_at(recording, 0).unwrap();
    file.set_len(recording.len() as u64).unwrap();
    // A reader would wait for a recently modified file to get its header.
    file.set_modified(UNIX_EPOCH).unwrap();
    read_everything(path)
}

libfuzzer_sys::fuzz_target!(|edits: Vec<(u8, &[u8])>| {
    let mut chunks = CHUNKS.clone();
    let place = |choice: u8| usize::from(choice) % (CHUNKS.len() + 1);
    for (choice, input) in &edits {
        chunks.get_mut(place(*choice)).into_iter().for_each(|chunk| edit(chunk, input));
    }
    let mut recording = assemble(chunks);
    for (_, input) in edits.iter().filter(|(choice, _)| place(*choice) == CHUNKS.len()) {
        edit(&mut recording, input);
    }
    read(&recording);
});
