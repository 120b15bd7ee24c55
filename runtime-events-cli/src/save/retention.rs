//! The finished recordings in a folder that share a cap on their size.
//!
//! It is the only place that removes recordings. A file counts as one of them only if it has both
//! a name that `rte` makes and a recording's header, and is no input.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use runtime_events::tools::parse_size;

use super::file::{cannot, is_recording};
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::term::units;

pub struct Retention {
    cap: u64,
    /// With their sizes, oldest first.
    files: VecDeque<(PathBuf, u64)>,
    removed: u64,
}

impl Retention {
    /// Takes over what earlier runs left, so that the cap holds however often `rte` restarts.
    pub fn open(
        folder: &Path,
        cap: u64,
        has_our_name: impl Fn(&str) -> bool,
        input: &mut Input,
    ) -> Result<Self> {
        input.keep_apart_from(folder)?;
        let mut found = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| cannot("list", folder, &error))? {
            let Ok((path, Ok(file))) = entry.map(|it| (it.path(), it.metadata())) else { continue };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if has_our_name(&name) && is_recording(&path) {
                input.keep_apart_from(&path)?;
                found.push((file.modified().ok(), path, file.len()));
            }
        }
        found.sort();
        let files = found.into_iter().map(|(_, path, bytes)| (path, bytes)).collect();
        Ok(Self { cap, files, removed: 0 })
    }

    pub fn cap(&self) -> u64 {
        self.cap
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, bytes)| bytes).sum()
    }

    /// How many files have had to go.
    pub fn removed(&self) -> u64 {
        self.removed
    }

    /// Renames a finished recording, and counts it from now on.
    pub fn put(&mut self, from: &Path, to: PathBuf) -> Result {
        let moved = fs::metadata(from).and_then(|file| fs::rename(from, &to).map(|()| file.len()));
        let bytes = moved.map_err(|error| cannot("rename", from, &error))?;
        self.files.push_back((to, bytes));
        Ok(())
    }

    /// Removes the oldest files until one of `bytes` fits beside the rest.
    pub fn make_room(&mut self, bytes: u64) -> Result {
        if bytes > self.cap {
            return Err(Failure::new(format_args!(
                "cannot keep a recording under {}: the descriptions of its events take more; \
                 raise `--max-size`",
                units::bytes(self.cap)
            )));
        }
        if self.bytes() + bytes <= self.cap {
            return Ok(());
        }
        // The user may have moved some away, or put something else under their names.
        self.files.retain(|(path, _)| is_recording(path));
        while self.bytes() + bytes > self.cap
            && let Some((oldest, _)) = self.files.pop_front()
        {
            fs::remove_file(&oldest).map_err(|error| cannot("remove", &oldest, &error))?;
            self.removed += 1;
        }
        Ok(())
    }
}

/// Under this, the definitions that open every chunk leave little room for records.
const SMALLEST_CAP: u64 = 64 << 10;

/// Reads a limit on the size of recordings: `500M`, `1.5 GiB`.
pub fn parse_cap(text: &str) -> Result<u64, &'static str> {
    let cap = parse_size(text).filter(|&bytes| bytes >= SMALLEST_CAP);
    cap.ok_or("write a size of at least 64K, such as 500M or 1.5GiB")
}
