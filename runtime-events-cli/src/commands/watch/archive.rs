//! Buffers recent chunks, and saves those around each match as a recording.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use runtime_events::tools::{HistoryAreas, Item, Reader};

use super::excerpt::{self, Excerpt, Saved};
use super::look_back::{ClosedProcess, Content, LookBack};
use super::triggers::Match;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::parse;
use crate::save::{Chunker, Retention, file_failure, parse_cap};
use crate::term::notice;
use crate::term::units::duration;

/// Limits one step's writing: rings would overflow while the whole look-back was written at once.
const BYTES_PER_STEP: u64 = 2 << 20;
/// Bounds on the time per chunk. Files hold whole chunks, so each covers a tenth of the saved time.
const CHUNK_NS: (u64, u64) = (10_000_000, 1_000_000_000);
/// The open spans of a process that has ended take at most this fraction of the look-back.
const OPEN_SPANS_IN_MEMORY: u64 = 8;

#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// The folder for the recordings, created if it does not exist
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: PathBuf,

    /// How much time to save before each match
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse::duration)]
    before: Duration,

    /// How much time to save after each match
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse::duration)]
    pub after: Duration,

    /// Remove the oldest recordings to keep their total under this size
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = parse_cap)]
    max_size: u64,

    /// The memory limit for the look-back, a compressed buffer of recent records
    #[arg(long, value_name = "SIZE", default_value = "32M", value_parser = parse_cap)]
    memory: u64,
}

pub struct Archive {
    folder: PathBuf,
    before_ns: u64,
    after_ns: u64,
    pub chunker: Chunker,
    chunk_ns: u64,
    /// The time at which to close the current chunk. `None` while the chunk is empty.
    chunk_end_ns: Option<u64>,
    follows_gap: bool,
    look_back: LookBack,
    /// All items before this time had been pushed at the last step.
    now_ns: u64,
    pub retention: Retention,
    excerpt: Option<Excerpt>,
    /// Finished files that the caller has not reported yet.
    pub saved: Vec<Saved>,
    pub has_failed: bool,
}

impl Archive {
    pub fn open(args: ArchiveArgs, input: &mut Input) -> Result<Self> {
        let folder = args.output;
        let usable = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        usable.map_err(|error| file_failure("write in", &folder, &error))?;
        let (before_ns, after_ns) = (args.before.as_nanos() as u64, args.after.as_nanos() as u64);
        let memory = args.memory.min(args.max_size / 2);
        Ok(Self {
            retention: Retention::open(&folder, args.max_size, excerpt::is_excerpt_name, input)?,
            folder,
            before_ns,
            after_ns,
            chunker: Chunker::new(memory)?,
            chunk_ns: (before_ns.saturating_add(after_ns) / 10).clamp(CHUNK_NS.0, CHUNK_NS.1),
            chunk_end_ns: None,
            follows_gap: false,
            look_back: LookBack::new(memory),
            now_ns: 0,
            excerpt: None,
            saved: Vec::new(),
            has_failed: false,
        })
    }

    #[inline]
    pub fn push(&mut self, item: &Item<'_>) -> Result {
        if self.chunk_end_ns.is_some_and(|end_ns| item.time_ns() > end_ns) && !self.follows_gap {
            self.close_chunk()?;
        }
        self.chunk_end_ns.get_or_insert(item.time_ns().saturating_add(self.chunk_ns));
        self.follows_gap = matches!(item, Item::Gap(_));
        if self.chunker.push(item, true) { self.close_chunk() } else { Ok(()) }
    }

    #[cold]
    fn close_chunk(&mut self) -> Result {
        self.chunk_end_ns = None;
        if let Some(chunk) = self.chunker.records()? {
            self.look_back.push(chunk.first_ns()..=chunk.last_ns(), Content::Records(chunk));
        }
        Ok(())
    }

    /// Buffers the final state of a process that has no record later than `time_ns`.
    pub fn close_process(&mut self, process: usize, time_ns: u64, reader: &mut Reader) -> Result {
        self.close_chunk()?;
        let has_lost = reader.processes()[process].loss().records() > 0;
        let open_spans =
            if has_lost { reader.history(process, HistoryAreas::OPEN_SPANS)? } else { None };
        let open_spans = open_spans.filter(|history| history.areas.open_spans);
        let state = self.chunker.close(process, reader)?;
        let closed =
            ClosedProcess::new(state, open_spans, self.look_back.max_bytes / OPEN_SPANS_IN_MEMORY);
        // Every file with records of the process needs this state.
        self.look_back.push(0..=time_ns, Content::Closed(Box::new(closed)));
        Ok(())
    }

    /// Starts files for `matches`, and continues the open file. All items up to `now_ns` have been
    /// pushed. If one match cannot be saved, later matches are still tried.
    pub fn step(&mut self, matches: Vec<Match>, now_ns: u64, reader: &mut Reader) {
        self.now_ns = now_ns;
        for matched in matches {
            self.abandon_on_error(|archive| archive.begin(matched, reader));
        }
        self.abandon_on_error(|archive| archive.advance(reader));
        let needed = self.excerpt.as_ref().map_or(usize::MAX, |excerpt| excerpt.next);
        self.look_back.trim(needed, |dropped| self.chunker.release(dropped));
    }

    /// Closes the open file with the chunks buffered so far.
    pub fn finish(&mut self, reader: &mut Reader) {
        self.abandon_on_error(|archive| archive.end(reader));
    }

    fn abandon_on_error(&mut self, work: impl FnOnce(&mut Self) -> Result) {
        let Err(failure) = work(self) else { return };
        _ = Failure::report(failure);
        if let Some(excerpt) = self.excerpt.take() {
            _ = excerpt.abandon(&mut self.retention).map_err(Failure::report);
        }
        self.has_failed = true;
    }

    fn begin(&mut self, matched: Match, reader: &mut Reader) -> Result {
        self.close_chunk()?;
        let from_ns = matched.since_ns.saturating_sub(self.before_ns);
        let times = from_ns..=matched.time_ns.saturating_add(self.after_ns);
        if let Some(excerpt) = &mut self.excerpt
            && excerpt.can_include(&matched, &times)
        {
            notice::note(format_args!("{}; saving in the same file", matched.reason));
            excerpt.times = *excerpt.times.start()..=*times.end().max(excerpt.times.end());
            excerpt.matches.push(matched);
            return Ok(());
        }
        self.finish(reader);
        let (next, dropped_ns) = self.look_back.start(matched.time_ns);
        let available_ns =
            dropped_ns.filter(|&ns| ns > from_ns).map(|ns| matched.time_ns.saturating_sub(ns));
        self.excerpt = Excerpt::begin(&self.folder, matched, times, next)?;
        let Some(excerpt) = &mut self.excerpt else { return Ok(()) };
        if let Some(available_ns) = available_ns {
            notice::warning(format_args!(
                "the look-back holds only {}; raise `--memory` (half of `--max-size` at most), \
                 or leave out the busiest events with `--filter`",
                duration(available_ns)
            ));
        }
        excerpt.write(&self.chunker.state(reader)?, &mut self.retention)
    }

    fn advance(&mut self, reader: &mut Reader) -> Result {
        let Some(excerpt) = &mut self.excerpt else { return Ok(()) };
        let bytes = BYTES_PER_STEP + self.look_back.excess();
        let is_caught_up =
            excerpt.copy(&self.look_back, &mut self.chunker, &mut self.retention, bytes)?;
        if is_caught_up && self.now_ns > *excerpt.times.end() { self.end(reader) } else { Ok(()) }
    }

    fn end(&mut self, reader: &mut Reader) -> Result {
        self.close_chunk()?;
        let Some(excerpt) = &mut self.excerpt else { return Ok(()) };
        excerpt.copy(&self.look_back, &mut self.chunker, &mut self.retention, u64::MAX)?;
        excerpt.end(self.now_ns, &mut self.chunker, &mut self.retention, reader)?;
        let saved = self.excerpt.take().map(|excerpt| excerpt.commit(&mut self.retention));
        self.saved.extend(saved.transpose()?);
        Ok(())
    }
}
