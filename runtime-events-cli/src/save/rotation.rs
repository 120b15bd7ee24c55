//! `--max-size`: when `run.rte` is full it becomes `run.part-000001.rte`, and so on.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::file::{RecordingFile, is_recording};
use super::retention::Retention;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::term::units::{bytes, counted};

/// Removing one part then costs about an eighth of the history.
const PARTS_IN_CAP: u64 = 8;

pub struct Rotation {
    path: PathBuf,
    /// What a part's name has before its number.
    prefix: OsString,
    last_number: u64,
    retention: Retention,
}

impl Rotation {
    pub fn new(path: &Path, cap: u64, input: &mut Input) -> Result<Self> {
        if path == Path::new("-") || fs::symlink_metadata(path).is_ok_and(|it| !it.is_file()) {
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
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        let retention = Retention::open(folder, cap, |name| number_in(name).is_some(), input)?;
        let numbers =
            retention.files().filter_map(|it| number_in(&it.file_name()?.to_string_lossy()));
        let last_number = numbers.max().unwrap_or(0);
        Ok(Self { path: path.into(), prefix, last_number, retention })
    }

    pub fn is_full(&self, file: &RecordingFile) -> bool {
        file.has_items() && file.bytes() >= self.retention.cap() / PARTS_IN_CAP
    }

    /// Sets aside the recording that has the output's name, and starts another.
    pub fn next_file(&mut self) -> Result<RecordingFile> {
        // The user may have taken it away.
        if is_recording(&self.path) {
            let part = self.next_part();
            self.retention.put(&self.path, part)?;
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

    /// Lets the current file grow to `size`.
    pub fn make_room(&mut self, size: u64) -> Result {
        self.retention.make_room(size)
    }

    /// What there is beside the current file, if anything.
    pub fn describe(&self) -> Option<String> {
        let parts = self.retention.files().count() as u64;
        let pattern = self.path.with_file_name(&self.prefix);
        (parts > 0).then(|| {
            format!(
                "and {} `{}*.rte` ({}); {} removed to keep under {}",
                counted(parts, "older file"),
                pattern.display(),
                bytes(self.retention.bytes()),
                self.retention.removed(),
                bytes(self.retention.cap())
            )
        })
    }
}
