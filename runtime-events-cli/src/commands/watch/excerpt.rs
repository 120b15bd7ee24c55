//! One file of `rte watch`: the chunks around a moment.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use runtime_events::tools::Chunk;

use super::look_back::LookBack;
use super::triggers::{Moment, Test};
use crate::failure::Result;
use crate::save::{RecordingFile, Retention};
use crate::term::{notice, units};

/// Added to the name until the file is whole, so that whoever collects `*.rte` takes no half.
const PARTIAL: &str = "partial";
/// `20260301T120000.123456Z`, with a 0 for each digit.
const TIME_SHAPE: &str = "00000000T000000.000000Z";

pub struct Excerpt {
    /// The first, and those of other conditions that fell in its time.
    pub moments: Vec<Moment>,
    pub times: RangeInclusive<u64>,
    /// The number of the next chunk to consider.
    pub next: usize,
    /// Whether a chunk has been left out for coming too late, or for want of room.
    is_closed: bool,
    is_full: bool,
    file: RecordingFile,
}

/// A finished file.
pub struct Saved {
    pub path: PathBuf,
    pub moments: Vec<Moment>,
    pub records: u64,
    pub bytes: u64,
}

impl Excerpt {
    /// `None` if an earlier run has saved this moment.
    pub fn begin(
        folder: &Path,
        moment: Moment,
        times: RangeInclusive<u64>,
        next: usize,
    ) -> Result<Option<Self>> {
        let path = folder.join(name_of(&moment));
        let partial = path.with_extension(format!("rte.{PARTIAL}"));
        if let Some(earlier) = [&path, &partial].into_iter().find(|it| it.exists()) {
            notice::note(format_args!("{}; that is in `{}`", moment.reason, earlier.display()));
            return Ok(None);
        }
        let file = RecordingFile::create(&partial)?;
        notice::note(format_args!("{}; saving", moment.reason));
        let moments = vec![moment];
        Ok(Some(Self { moments, times, next, is_closed: false, is_full: false, file }))
    }

    /// Whether a later moment with these `times` can share the file. A condition does so only
    /// once, or the file might never end.
    pub fn can_take(&self, moment: &Moment, times: &RangeInclusive<u64>) -> bool {
        !self.is_closed
            && self.times.contains(&moment.time_ns)
            && self.times.start() <= times.start()
            && self.moments.iter().all(|earlier| earlier.condition != moment.condition)
    }

    /// Writes chunks until `bytes` have been looked at. Returns whether none is left.
    pub fn copy(
        &mut self,
        look_back: &LookBack,
        retention: &mut Retention,
        mut bytes: u64,
    ) -> Result<bool> {
        while let Some(held) = look_back.get(self.next) {
            if bytes == 0 {
                return Ok(false);
            }
            self.next += 1;
            if held.times.start() > self.times.end() {
                self.is_closed = true;
            } else if held.times.end() >= self.times.start() {
                bytes = bytes.saturating_sub(held.chunk.bytes().len() as u64);
                self.write_if_room(&held.chunk, retention)?;
            }
        }
        Ok(true)
    }

    fn write_if_room(&mut self, chunk: &Chunk, retention: &mut Retention) -> Result {
        // The last eighth is kept for states.
        let is_too_much = self.file.bytes_with(chunk) > retention.cap() / 8 * 7;
        if chunk.last_ns() == 0 || !(self.is_full || is_too_much) {
            return self.write(chunk, retention);
        }
        if !self.is_full {
            notice::warning("the recording ends early, since it fills `--max-size`; raise that");
        }
        (self.is_full, self.is_closed) = (true, true);
        Ok(())
    }

    pub fn write(&mut self, chunk: &Chunk, retention: &mut Retention) -> Result {
        retention.make_room(self.file.bytes_with(chunk))?;
        self.file.write(chunk)
    }

    /// Leaves the file cut off, under a name that says so.
    pub fn abandon(self, retention: &mut Retention) -> Result {
        retention.put(self.file.path(), self.file.path().into())
    }

    /// Gives the whole file its name.
    pub fn put_on(self, retention: &mut Retention) -> Result<Saved> {
        let Self { file, moments, .. } = self;
        let path = file.path().with_extension("");
        retention.put(file.path(), path.clone())?;
        Ok(Saved { path, moments, records: file.records(), bytes: file.bytes() })
    }
}

/// `20260301T120000.123456Z-4711-slow.rte`, which sorts by time.
fn name_of(moment: &Moment) -> String {
    let now_ns = || UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let utc = units::utc(moment.info.utc_ns(moment.time_ns).unwrap_or_else(now_ns));
    format!("{}-{}-{}.rte", utc.replace(['-', ':'], ""), moment.info.pid, moment.test.label())
}

/// Whether a name is exactly as an excerpt's. So renaming one keeps it for good.
pub fn is_name_of_one(name: &str) -> bool {
    let name = name.strip_suffix(PARTIAL).and_then(|it| it.strip_suffix('.')).unwrap_or(name);
    let parts: Vec<_> = name.strip_suffix(".rte").unwrap_or_default().split('-').collect();
    let [time, pid, label] = parts[..] else { return false };
    time.replace(|c: char| c.is_ascii_digit(), "0") == TIME_SHAPE
        && pid.parse::<u32>().is_ok()
        && Test::LABELS.contains(&label)
}
