//! Keeps the total size of the finished recordings in a folder under a cap.
//!
//! No other code removes recordings. A file is only removed if it has a name that `rte` generates,
//! starts with a recording's header, and is not an input.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use runtime_events::tools::parse_size;

use super::file::{file_failure, is_recording};
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::term::units;

pub struct Retention {
    pub cap: u64,
    /// Paths and sizes, oldest first.
    files: VecDeque<(PathBuf, u64)>,
    /// How many files were removed to stay under the cap.
    pub removed: u64,
}

impl Retention {
    /// Counts the files of earlier runs too, so that the cap holds across restarts of `rte`.
    pub fn open(
        folder: &Path,
        cap: u64,
        has_our_name: impl Fn(&str) -> bool,
        input: &mut Input,
    ) -> Result<Self> {
        input.exclude_output(folder)?;
        let mut found = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| file_failure("list", folder, &error))? {
            let Ok(entry) = entry else { continue };
            let (path, Ok(file)) = (entry.path(), entry.metadata()) else { continue };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if has_our_name(&name) && is_recording(&path) {
                input.exclude_output(&path)?;
                found.push((file.modified().ok(), path, file.len()));
            }
        }
        found.sort();
        let files = found.into_iter().map(|(_, path, bytes)| (path, bytes)).collect();
        Ok(Self { cap, files, removed: 0 })
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, bytes)| bytes).sum()
    }

    /// Renames a finished recording, and counts it towards the cap.
    pub fn add(&mut self, from: &Path, to: PathBuf) -> Result {
        let moved = fs::metadata(from).and_then(|file| fs::rename(from, &to).map(|()| file.len()));
        let bytes = moved.map_err(|error| file_failure("rename", from, &error))?;
        self.files.push_back((to, bytes));
        Ok(())
    }

    /// Removes the oldest files until a further file of `bytes` fits under the cap.
    pub fn make_room(&mut self, bytes: u64) -> Result {
        if bytes > self.cap {
            return Err(Failure::new(format_args!(
                "cannot keep a recording under {}: its event definitions alone are larger; \
                 raise `--max-size`",
                units::bytes(self.cap)
            )));
        }
        if self.bytes() + bytes <= self.cap {
            return Ok(());
        }
        // The user may have moved some files away, or replaced them with something else.
        self.files.retain(|(path, _)| is_recording(path));
        while self.bytes() + bytes > self.cap
            && let Some((oldest, _)) = self.files.pop_front()
        {
            fs::remove_file(&oldest).map_err(|error| file_failure("remove", &oldest, &error))?;
            self.removed += 1;
        }
        Ok(())
    }
}

/// With a smaller cap, the definitions at the start of each chunk leave little room for records.
const SMALLEST_CAP: u64 = 64 << 10;

/// Parses a size limit such as `500M` or `1.5 GiB`.
pub fn parse_cap(text: &str) -> Result<u64, &'static str> {
    let cap = parse_size(text).filter(|&bytes| bytes >= SMALLEST_CAP);
    cap.ok_or("write a size of at least 64K, such as 500M or 1.5GiB")
}
