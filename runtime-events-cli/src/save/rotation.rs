//! Rotation for `--max-size`: a full `run.rte` is renamed to `run.part-000001.rte`, and so on.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::file::{RecordingFile, is_recording};
use super::retention::Retention;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::term::units::{bytes, counted};

/// Removing the oldest part loses about an eighth of the history.
const PARTS_IN_CAP: u64 = 8;

pub struct Rotation {
    path: PathBuf,
    /// The start of each part's file name, up to the number.
    prefix: OsString,
    last_number: u64,
    pub retention: Retention,
}

impl Rotation {
    pub fn new(path: &Path, cap: u64, input: &mut Input) -> Result<Self> {
        if path == Path::new("-") || fs::symlink_metadata(path).is_ok_and(|file| !file.is_file()) {
            return Err(Failure::usage(format_args!(
                "cannot rotate `{}`: it is not a plain file; name one, or leave out `--max-size`",
                path.display()
            )));
        }
        let has_suffix = path.extension().is_some_and(|extension| extension == "rte");
        let stem = if has_suffix { path.file_stem() } else { path.file_name() };
        let mut prefix = stem.unwrap_or_default().to_owned();
        prefix.push(".part-");
        let number_in = |name: &str| {
            let digits = name.strip_prefix(&*prefix.to_string_lossy())?.strip_suffix(".rte")?;
            digits.parse::<u64>().ok().filter(|number| digits == format!("{number:06}"))
        };
        let folder = path.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."));
        let retention = Retention::open(folder, cap, |name| number_in(name).is_some(), input)?;
        let numbers =
            retention.files().filter_map(|part| number_in(&part.file_name()?.to_string_lossy()));
        let last_number = numbers.max().unwrap_or(0);
        Ok(Self { path: path.into(), prefix, last_number, retention })
    }

    pub fn part_bytes(&self) -> u64 {
        self.retention.cap / PARTS_IN_CAP
    }

    pub fn is_full(&self, file: &RecordingFile) -> bool {
        file.has_items && file.bytes >= self.part_bytes()
    }

    /// Renames the current recording to the next part, and starts a new one.
    pub fn next_file(&mut self) -> Result<RecordingFile> {
        // The user may have moved the file away.
        if is_recording(&self.path) {
            let part = self.next_part();
            self.retention.add(&self.path, part)?;
        }
        RecordingFile::create(&self.path)
    }

    fn next_part(&mut self) -> PathBuf {
        loop {
            self.last_number = self.last_number.wrapping_add(1);
            let mut name = self.prefix.clone();
            name.push(format!("{:06}.rte", self.last_number));
            let part = self.path.with_file_name(name);
            if fs::symlink_metadata(&part).is_err() {
                return part;
            }
        }
    }

    /// Describes the older parts, as the end of a sentence. Empty if there are none.
    pub fn describe(&self) -> String {
        match self.retention.files().count() as u64 {
            0 => String::new(),
            parts => format!(
                " and {} `{}*.rte` ({}); {} removed to keep under {}",
                counted(parts, "older file"),
                self.path.with_file_name(&self.prefix).display(),
                bytes(self.retention.bytes()),
                self.retention.removed,
                bytes(self.retention.cap)
            ),
        }
    }
}
