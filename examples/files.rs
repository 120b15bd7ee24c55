//! Reads files on several threads: counts their words, finds duplicates, and estimates how well
//! they would compress.
//!
//! ```text
//! rte stats -- cargo run --release --example files -- [--repeat N] [--threads N] [PATH]...
//! ```
//!
//! The default path is this repository. The program never calls `start()`: it records when `rte`
//! launches it, or when `RUNTIME_EVENTS_START=1` is set.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, io, iter, thread};

use runtime_events::{event, scope, span};

#[event("file.bytes")]
struct FileBytes(usize);

#[event("file.not-text")]
struct NotText;

#[event("file.duplicate")]
struct Duplicate<'a> {
    path: &'a Path,
}

#[derive(Default)]
struct Totals {
    files: usize,
    duplicates: usize,
    bytes: usize,
    compressed_bytes: usize,
    first_with_hash: HashMap<u64, PathBuf>,
    words: HashMap<String, usize>,
}

#[span("file", fields(path), err)]
fn process(path: &Path, totals: &Mutex<Totals>) -> io::Result<()> {
    let bytes = read(path)?;
    FileBytes(bytes.len()).emit();
    let text = std::str::from_utf8(&bytes).inspect_err(|_| NotText.emit()).unwrap_or_default();
    let words = count_words(&tokenise(text));
    let (hash, compressed_bytes) = (hash(&bytes), compressed_size(&bytes));

    let _merge = scope!("merge");
    let mut totals = totals.lock().unwrap();
    totals.files += 1;
    totals.bytes += bytes.len();
    totals.compressed_bytes += compressed_bytes;
    if totals.first_with_hash.entry(hash).or_insert_with(|| path.into()) != path {
        totals.duplicates += 1;
        Duplicate { path }.emit();
    }
    for (word, count) in words {
        *totals.words.entry(word).or_default() += count;
    }
    Ok(())
}

#[span("read", err)]
fn read(path: &Path) -> io::Result<Vec<u8>> {
    fs::read(path)
}

#[span("tokenise")]
fn tokenise(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2).collect()
}

#[span("count_words")]
fn count_words(words: &[&str]) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for word in words {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    counts
}

#[span("hash")]
fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// Estimates the size after LZ77 compression: a repeat of four or more bytes costs three bytes.
#[span("compress")]
fn compressed_size(bytes: &[u8]) -> usize {
    let mut last_seen = HashMap::new();
    let (mut position, mut size) = (0, 0);
    while let Some(next_four) = bytes[position..].first_chunk::<4>() {
        let length = last_seen.insert(*next_four, position).map_or(1, |earlier| {
            bytes[position..].iter().zip(&bytes[earlier..]).take_while(|(a, b)| a == b).count()
        });
        position += length;
        size += length.min(3);
    }
    size + bytes.len() - position
}

/// Collects the files under `path`, skipping links, hidden files and build output.
#[span("walk")]
fn walk(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !fs::metadata(path)?.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name();
        match entry.file_type()? {
            _ if name == "target" || name.as_encoded_bytes().starts_with(b".") => {}
            kind if kind.is_dir() => walk(&entry.path(), files)?,
            kind if kind.is_file() => files.push(entry.path()),
            _ => {}
        }
    }
    Ok(())
}

fn process_all(files: &[PathBuf], repeat: usize, threads: usize) -> Totals {
    let (next, totals) = (AtomicUsize::new(0), Mutex::default());
    let work = || {
        let jobs = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for job in jobs.take_while(|&job| job < files.len().saturating_mul(repeat)) {
            let path = &files[job % files.len()];
            if let Err(error) = process(path, &totals) {
                eprintln!("cannot read {}: {error}", path.display());
            }
        }
    };
    thread::scope(|scope| {
        for number in 1..=threads {
            let worker = thread::Builder::new().name(format!("worker-{number}"));
            worker.spawn_scoped(scope, work).expect("a thread can be started");
        }
    });
    totals.into_inner().unwrap()
}

fn run() -> Result<(), String> {
    let mut threads = thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
    let (mut repeat, mut paths) = (1, Vec::new());
    let mut args = env::args_os().skip(1);
    while let Some(arg) = args.next() {
        let mut number = || {
            let number = args.next().and_then(|text| text.to_str()?.parse().ok());
            number.filter(|&number| number > 0).ok_or(format!("{arg:?} needs a positive number"))
        };
        match arg.to_str() {
            Some("--repeat") => repeat = number()?,
            Some("--threads") => threads = number()?,
            _ => paths.push(PathBuf::from(arg)),
        }
    }
    if paths.is_empty() {
        let repository = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
        env::set_current_dir(repository).map_err(|_| "name a file or folder")?;
        paths.push(".".into());
    }

    let mut files = Vec::new();
    for path in paths {
        walk(&path, &mut files).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    files.sort();
    let totals = process_all(&files, repeat, threads);

    eprintln!(
        "files: {}, duplicates: {}, bytes: {}, compressed: {}, different words: {}",
        totals.files,
        totals.duplicates,
        totals.bytes,
        totals.compressed_bytes,
        totals.words.len()
    );
    Ok(())
}

fn main() -> ExitCode {
    let Err(message) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {message}");
    ExitCode::FAILURE
}
