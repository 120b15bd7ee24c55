//! Recognises and reads the saved JSON of `rte stats`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use runtime_events_analysis::diff::Summary;
use serde_json::value::RawValue;

use crate::failure::{Failure, Result, reason};
use crate::input::pid_in;
use crate::term::units::bytes;

const MAX_BYTES: u64 = 256 << 20;
const SAVE: &str = "save it with `rte stats --json -o FILE`";
/// Little-endian, and big-endian.
const UTF_16_MARKS: [[u8; 2]; 2] = [[0xff, 0xfe], [0xfe, 0xff]];
/// A key that only this command's JSON has.
const OTHER_COMMANDS: [(&str, &str); 5] = [
    ("findings", "explain"),
    ("rate", "top"),
    ("gc_time_ns", "gc-stats"),
    ("gates", "diff"),
    ("kind", "dump"),
];

/// Whether `source` is text or a pipe, which a ring file or a recording never is.
pub fn is_saved(source: &Path) -> bool {
    if pid_in(source).is_some() || source.is_dir() {
        return false;
    }
    match source.extension().and_then(|extension| extension.to_str()) {
        Some("rte" | "events") => false,
        Some(extension) if extension.eq_ignore_ascii_case("json") => true,
        _ if !source.is_file() => is_standard_input(source) || source.exists(),
        _ => {
            let mut start = Vec::new();
            let is_read = File::open(source).and_then(|file| file.take(16).read_to_end(&mut start));
            let is_utf_16 = UTF_16_MARKS.iter().any(|mark| start.starts_with(mark));
            is_read.is_ok() && (is_utf_16 || !start.contains(&0) && !start.starts_with(b"#!"))
        }
    }
}

pub fn is_standard_input(source: &Path) -> bool {
    source == Path::new("-")
}

pub fn read(source: &Path) -> Result<Summary> {
    load(source).and_then(|content| parse(&content)).map_err(|problem| {
        Failure::new(match is_standard_input(source) {
            true => format!("cannot read standard input: {problem}"),
            false => format!("cannot read `{}`: {problem}", source.display()),
        })
    })
}

fn load(source: &Path) -> Result<Vec<u8>, String> {
    let mut content = Vec::new();
    let read = match is_standard_input(source) {
        true => io::stdin().take(MAX_BYTES + 1).read_to_end(&mut content),
        false => {
            File::open(source).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut content))
        }
    };
    match read.map_err(|error| format!("{}; check the name, or {SAVE}", reason(&error)))? as u64 {
        ..=MAX_BYTES => Ok(content),
        _ => Err(format!("it is over {}, too large for statistics; {SAVE}", bytes(MAX_BYTES))),
    }
}

/// UTF-8, or UTF-16 with a byte order mark, as PowerShell's `>` writes it.
fn decode(content: &[u8]) -> String {
    for (mark, unit) in UTF_16_MARKS.into_iter().zip([u16::from_le_bytes, u16::from_be_bytes]) {
        if let Some(rest) = content.strip_prefix(&mark) {
            let units = rest.as_chunks().0.iter().copied().map(unit);
            return String::from_utf16_lossy(&Vec::from_iter(units));
        }
    }
    String::from_utf8_lossy(content).into()
}

fn parse(content: &[u8]) -> Result<Summary, String> {
    let text = decode(content);
    let text = text.trim_start_matches('\u{feff}');
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let keys: BTreeMap<String, &RawValue> = match values.next() {
        None => return Err(format!("it is empty; {SAVE}")),
        Some(keys) => keys.map_err(|error| why_not_json(text, &error))?,
    };
    let has = |key: &str| keys.contains_key(key);
    if !has("spans") || !has("loss") && !has("from_utc_ns") {
        return Err(match OTHER_COMMANDS.iter().find(|(key, _)| has(key)) {
            _ if holds_statistics(text) => why_mixed(),
            Some((_, command)) => format!("it is from `rte {command}`, not `rte stats`; {SAVE}"),
            None => format!("it is JSON, but not from `rte stats`; {SAVE}"),
        });
    }
    if values.next().is_some() {
        return Err(format!("more follows the statistics, as it does after `>>`; {SAVE}"));
    }
    if has("left_out") {
        return Err("`--top` has left rows out of it; save it again without `--top`".into());
    }
    Summary::parse(text).map_err(|error| format!("it is damaged: {error}; {SAVE} again"))
}

fn holds_statistics(text: &str) -> bool {
    text.lines().skip(1).any(|line| line.starts_with("{\"records\":"))
}

fn why_mixed() -> String {
    format!("other output comes before the statistics, perhaps the program's own; {SAVE}")
}

fn why_not_json(text: &str, error: &serde_json::Error) -> String {
    match () {
        () if text.get(3..).is_some_and(|rest| rest.starts_with("RTE\r\n")) => {
            "it is a recording, which must be a file of its own, named `.rte`".into()
        }
        () if text.lines().any(|line| line.starts_with("<<<<<<< ")) => {
            format!("it has the marks of a merge conflict; keep one side, or {SAVE} again")
        }
        () if holds_statistics(text) => why_mixed(),
        () if error.is_eof() => format!("it is cut short; {SAVE} again"),
        () if text.trim_start().starts_with('{') => format!("it is damaged: {error}; {SAVE} again"),
        () => format!("it is neither a recording nor the JSON of `rte stats`; {SAVE}"),
    }
}
