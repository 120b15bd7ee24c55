//! Code shared by the fuzz targets. Random bytes would never form a valid header, so each target
//! starts from a valid sample, and treats its input as a list of edits to the sample.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

#[path = "../../../runtime-events/tests/production/support/exercise.rs"]
mod exercise;
#[path = "../../../runtime-events/tests/common/history_sample.rs"]
pub mod history_sample;

/// Runs every reader query on a file, and returns its number of records.
pub fn read_everything(path: &Path) -> Option<u64> {
    _ = history_sample::read(path);
    exercise::read_everything(path).ok().map(|(records, _)| records)
}

/// Applies each edit in `input`: a two-byte position, a one-byte operation, and an operand.
pub fn edit(bytes: &mut Vec<u8>, mut input: &[u8]) {
    while let [low, high, operation, rest @ ..] = input {
        let (operand, rest) = rest.split_at(rest.len().min(usize::from(operation >> 2) % 12 + 1));
        let start = usize::from(u16::from_le_bytes([*low, *high])) % (bytes.len() + 1);
        let end = bytes.len().min(start + operand.len());
        let pairs = bytes[start..end].iter_mut().zip(operand);
        match operation & 3 {
            0 => pairs.for_each(|(byte, new)| *byte = *new),
            1 => pairs.for_each(|(byte, mask)| *byte ^= *mask),
            2 => _ = bytes.splice(start..start, operand.iter().copied()),
            _ => _ = bytes.drain(start..end),
        }
        input = rest;
    }
}

/// Creates a ring file in which two threads wrote every type of record, and whose history has every
/// kind of part. Call this only once.
pub fn sample_ring_file() -> Vec<u8> {
    let config = runtime_events::Config::new().dir(env::temp_dir());
    config.ring_size(64 << 10).max_threads(2).history_size(history_sample::BYTES).start().unwrap();
    history_sample::write();
    exercise::write_sample();
    thread::spawn(exercise::write_sample).join().unwrap();
    let path = runtime_events::path().unwrap();
    history_sample::assert_is_whole(&path);
    let bytes = fs::read(&path).unwrap();
    fs::remove_file(path).unwrap();
    bytes
}

/// Creates an unlinked file, and returns it with a path that opens it.
pub fn scratch_file(purpose: &str) -> (File, PathBuf) {
    use std::os::fd::AsRawFd;
    let name = env::temp_dir().join(format!("fuzz-{purpose}-{}", process::id()));
    let file = File::create_new(&name).unwrap();
    fs::remove_file(name).unwrap();
    let path = format!("/proc/self/fd/{}", file.as_raw_fd()).into();
    (file, path)
}
