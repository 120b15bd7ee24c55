//! One recording saved by `rte watch`: the chunks around a match.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use runtime_events::tools::{Chunk, Cut, Reader};

use super::look_back::{Content, LookBack};
use super::triggers::{Match, Test};
use crate::failure::Result;
use crate::save::{Chunker, RecordingFile, Retention};
use crate::term::units::{bytes, counted, utc};
use crate::term::{Escaped, Output, json, notice};

/// The suffix of an incomplete file, so that a collector of `*.rte` files skips it.
const PARTIAL: &str = "partial";
/// The spans that were already open take at most this fraction of `--max-size`.
const PRELUDES_IN_CAP: u64 = 8;
/// The open spans from the histories take half of the room that is reserved for state chunks.
const HISTORIES_IN_CAP: u64 = 16;
/// The pattern of a timestamp such as `20260301T120000.123456Z`, with 0 for each digit.
const TIME_SHAPE: &str = "00000000T000000.000000Z";

pub struct Excerpt {
    /// The match that started the file, then matches of other conditions within `times`.
    pub matches: Vec<Match>,
    pub times: RangeInclusive<u64>,
    /// The look-back number of the next chunk to copy.
    pub next: usize,
    /// Set once a chunk is skipped (too late, or no room). The file can then not be extended.
    cut: Option<Cut>,
    is_full: bool,
    /// The last chunk of records that was copied.
    last: Option<Chunk>,
    has_prelude: bool,
    file: RecordingFile,
}

impl Excerpt {
    /// Returns `None` if an earlier run already saved this match.
    pub fn begin(
        folder: &Path,
        matched: Match,
        times: RangeInclusive<u64>,
        next: usize,
    ) -> Result<Option<Self>> {
        let path = folder.join(file_name(&matched));
        let partial = path.with_extension(format!("rte.{PARTIAL}"));
        if let Some(earlier) = [&path, &partial].into_iter().find(|file| file.exists()) {
            let earlier = earlier.display();
            notice::note(format_args!("{}; already saved in `{earlier}`", matched.reason));
            return Ok(None);
        }
        let file = RecordingFile::create(&partial)?;
        notice::note(format_args!("{}; saving", matched.reason));
        let matches = vec![matched];
        Ok(Some(Self {
            matches,
            times,
            next,
            cut: None,
            is_full: false,
            last: None,
            has_prelude: false,
            file,
        }))
    }

    /// Whether a later match that needs `times` can share this file. Each condition may extend a
    /// file only once, or the file might never end.
    pub fn can_include(&self, matched: &Match, times: &RangeInclusive<u64>) -> bool {
        self.cut.is_none()
            && self.times.contains(&matched.time_ns)
            && self.times.start() <= times.start()
            && self.matches.iter().all(|earlier| earlier.condition != matched.condition)
    }

    /// Copies about `bytes` of chunks. Returns whether the copy has caught up with the look-back.
    pub fn copy(
        &mut self,
        look_back: &LookBack,
        chunker: &mut Chunker,
        retention: &mut Retention,
        mut bytes: u64,
    ) -> Result<bool> {
        while let Some(buffered) = look_back.get(self.next) {
            if bytes == 0 {
                return Ok(false);
            }
            self.next += 1;
            if buffered.times.end() < self.times.start() {
                continue;
            }
            match &buffered.content {
                Content::Records(chunk) if buffered.times.start() > self.times.end() => {
                    self.cut.get_or_insert_with(|| chunker.cut_before(chunk));
                    self.ensure_prelude(Some(chunk), chunker, retention)?;
                    continue;
                }
                Content::Records(chunk) => self.write_if_room(chunk, chunker, retention)?,
                Content::Closed(closed) => {
                    self.write(&chunker.last_state(&closed.state, self.cut.as_ref())?, retention)?;
                    let end_ns = self.cut.as_ref().map_or(u64::MAX, Cut::time_ns);
                    if let Some(open_spans) = closed.open_spans(end_ns) {
                        let max_bytes = retention.cap / HISTORIES_IN_CAP;
                        self.write(
                            &chunker.history(&closed.state, &open_spans, max_bytes)?,
                            retention,
                        )?;
                    }
                }
            }
            bytes = bytes.saturating_sub(buffered.bytes());
        }
        Ok(true)
    }

    /// Saves the spans that were open before `next`, or else now, unless the file has a prelude.
    /// A stuck process may have no records at all in the file's time.
    fn ensure_prelude(
        &mut self,
        next: Option<&Chunk>,
        chunker: &mut Chunker,
        retention: &mut Retention,
    ) -> Result {
        if std::mem::replace(&mut self.has_prelude, true) {
            return Ok(());
        }
        self.write(&chunker.prelude(next, retention.cap / PRELUDES_IN_CAP)?, retention)
    }

    fn write_if_room(
        &mut self,
        chunk: &Chunk,
        chunker: &mut Chunker,
        retention: &mut Retention,
    ) -> Result {
        // The last eighth of the cap is reserved for state chunks.
        let room = retention.cap / 8 * 7;
        let skips = self.last.as_ref().is_some_and(|last| !chunk.follows(last));
        if skips && !self.is_full && self.file.bytes + retention.cap / PRELUDES_IN_CAP <= room {
            self.has_prelude = false;
        }
        self.ensure_prelude(Some(chunk), chunker, retention)?;
        if !self.is_full && self.file.bytes_with(chunk) <= room {
            self.last = Some(chunk.clone());
            return self.write(chunk, retention);
        }
        if !self.is_full {
            notice::warning("the recording ends early because it reached `--max-size`; raise it");
        }
        self.is_full = true;
        self.cut.get_or_insert_with(|| chunker.cut_before(chunk));
        Ok(())
    }

    /// Writes the end of the file, once it has caught up with all records before `now_ns`.
    pub fn end(
        &mut self,
        now_ns: u64,
        chunker: &mut Chunker,
        retention: &mut Retention,
        reader: &mut Reader,
    ) -> Result {
        self.ensure_prelude(None, chunker, retention)?;
        let cut = self.cut.take().unwrap_or_else(|| chunker.cut_at(now_ns));
        let [state, end] = chunker.ending(Some(&cut), reader)?;
        let open_spans = chunker.lost_open_spans(&cut, reader, retention.cap / HISTORIES_IN_CAP)?;
        let names = chunker.frame_names(reader)?;
        let mut chunks = [state].into_iter().chain(open_spans).chain([names, end]);
        chunks.try_for_each(|chunk| self.write(&chunk, retention))
    }

    pub fn write(&mut self, chunk: &Chunk, retention: &mut Retention) -> Result {
        retention.make_room(self.file.bytes_with(chunk))?;
        self.file.write(chunk)
    }

    /// Keeps the incomplete file under its `.partial` name.
    pub fn abandon(self, retention: &mut Retention) -> Result {
        retention.add(&self.file.path, self.file.path.clone())
    }

    /// Renames the complete file to its final name.
    pub fn commit(self, retention: &mut Retention) -> Result<Saved> {
        let Self { file, matches, .. } = self;
        let path = file.path.with_extension("");
        retention.add(&file.path, path.clone())?;
        Ok(Saved { path, matches, records: file.records, bytes: file.bytes })
    }
}

/// A finished file.
pub struct Saved {
    path: PathBuf,
    matches: Vec<Match>,
    records: u64,
    bytes: u64,
}

impl Saved {
    /// Prints one line that describes the file.
    pub fn report(&self, out: &mut Output, as_json: bool) -> Result {
        let Self { path, matches, records, bytes: size } = self;
        if as_json {
            let matches = matches.iter().map(|matched| {
                serde_json::json!({
                    "kind": matched.test.label(), "pid": matched.info.pid,
                    "time_ns": matched.time_ns, "reason": matched.reason
                })
            });
            let line = serde_json::json!({
                "path": path.to_string_lossy(), "records": records, "bytes": size,
                "moments": matches.collect::<Vec<_>>()
            });
            return Ok(json::write_line(out, &line)?);
        }
        let reasons: Vec<_> = matches.iter().map(|matched| matched.reason.as_str()).collect();
        let (records, size) = (counted(*records, "record"), bytes(*size));
        let line = format!("saved {} ({records}, {size}): {}", path.display(), reasons.join("; "));
        Ok(writeln!(out, "{}", Escaped(&line))?)
    }
}

/// Returns a name that sorts by time, such as `20260301T120000.123456Z-4711-slow.rte`.
fn file_name(matched: &Match) -> String {
    let now_ns = || UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let time = utc(matched.info.utc_ns(matched.time_ns).unwrap_or_else(now_ns));
    format!("{}-{}-{}.rte", time.replace(['-', ':'], ""), matched.info.pid, matched.test.label())
}

/// Whether `name` has the form of [`file_name`]. A file that the user renames is never removed.
pub fn is_excerpt_name(name: &str) -> bool {
    let name = name.strip_suffix(&format!(".{PARTIAL}")).unwrap_or(name);
    let parts: Vec<_> = name.strip_suffix(".rte").unwrap_or_default().split('-').collect();
    let [time, pid, label] = parts[..] else { return false };
    time.replace(|c: char| c.is_ascii_digit(), "0") == TIME_SHAPE
        && pid.parse::<u32>().is_ok()
        && Test::LABELS.contains(&label)
}
