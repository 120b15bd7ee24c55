//! Holds the look-back, and saves the part of it that is around each moment.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use runtime_events::tools::{Item, Reader};

use super::excerpt;
use super::excerpt::{Excerpt, Saved};
use super::look_back::LookBack;
use super::triggers::Moment;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::parse;
use crate::save::{Chunker, Retention, cannot, parse_cap};
use crate::term::notice;
use crate::term::units::duration;

/// Writing a whole look-back at once would take so long that rings overflowed meanwhile.
const BYTES_A_STEP: u64 = 2 << 20;
/// A file holds whole chunks, so each covers at most a tenth of the time asked for, within these.
const CHUNK_NS: (u64, u64) = (10_000_000, 1_000_000_000);

#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// The folder for the recordings; it is made if need be
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: PathBuf,

    /// How much to save of the time before
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse::duration)]
    before: Duration,

    /// How much to save of the time after
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse::duration)]
    pub after: Duration,

    /// Remove the oldest recordings to keep all of them under this size
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = parse_cap)]
    max_size: u64,

    /// The most memory for the look-back, which is compressed
    #[arg(long, value_name = "SIZE", default_value = "32M", value_parser = parse_cap)]
    memory: u64,
}

pub struct Archive {
    folder: PathBuf,
    before_ns: u64,
    after_ns: u64,
    chunker: Chunker,
    chunk_ns: u64,
    /// When the open chunk is to be closed, if it has an item.
    chunk_end_ns: Option<u64>,
    follows_gap: bool,
    look_back: LookBack,
    retention: Retention,
    excerpt: Option<Excerpt>,
    /// For the caller to take.
    pub saved: Vec<Saved>,
    pub has_failed: bool,
}

impl Archive {
    pub fn open(args: ArchiveArgs, input: &mut Input) -> Result<Self> {
        let folder = args.output;
        let usable = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        usable.map_err(|error| cannot("write in", &folder, &error))?;
        let (before_ns, after_ns) = (args.before.as_nanos() as u64, args.after.as_nanos() as u64);
        let memory = args.memory.min(args.max_size / 2);
        Ok(Self {
            retention: Retention::open(&folder, args.max_size, excerpt::is_name_of_one, input)?,
            folder,
            before_ns,
            after_ns,
            chunker: Chunker::new(memory)?,
            chunk_ns: (before_ns.saturating_add(after_ns) / 10).clamp(CHUNK_NS.0, CHUNK_NS.1),
            chunk_end_ns: None,
            follows_gap: false,
            look_back: LookBack::new(memory),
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
        if self.chunker.push(item) { self.close_chunk() } else { Ok(()) }
    }

    #[cold]
    fn close_chunk(&mut self) -> Result {
        self.chunk_end_ns = None;
        self.chunker.records()?.into_iter().for_each(|it| self.look_back.push_records(it));
        Ok(())
    }

    pub fn open_process(&mut self, process: usize) {
        self.chunker.open(process);
    }

    /// Keeps the last state of a process, of which nothing is later than `time_ns`.
    pub fn close_process(&mut self, process: usize, time_ns: u64, reader: &mut Reader) -> Result {
        self.close_chunk()?;
        self.look_back.push_state(self.chunker.last_state(process, reader)?, time_ns);
        Ok(())
    }

    /// Starts files for `moments`, and goes on with the open one. All items up to `now_ns` have
    /// been pushed. Failing to save one moment does not end the watch for the next.
    pub fn step(&mut self, moments: Vec<Moment>, now_ns: u64, reader: &mut Reader) {
        for moment in moments {
            self.or_give_up(|archive| archive.begin(moment, reader));
        }
        self.or_give_up(|archive| archive.go_on(now_ns, reader));
        self.look_back.trim(self.excerpt.as_ref().map_or(usize::MAX, |excerpt| excerpt.next));
    }

    /// Ends the open file with what there is.
    pub fn finish(&mut self, reader: &mut Reader) {
        self.or_give_up(|archive| archive.end(reader));
    }

    /// How many files have had to go.
    pub fn removed(&self) -> u64 {
        self.retention.removed()
    }

    fn or_give_up(&mut self, work: impl FnOnce(&mut Self) -> Result) {
        let Err(failure) = work(self) else { return };
        let cut_off = self.excerpt.take().and_then(|it| it.abandon(&mut self.retention).err());
        [failure].into_iter().chain(cut_off).for_each(|it| _ = Failure::report(it));
        self.has_failed = true;
    }

    fn begin(&mut self, moment: Moment, reader: &mut Reader) -> Result {
        self.close_chunk()?;
        let from_ns = moment.since_ns.saturating_sub(self.before_ns);
        let times = from_ns..=moment.time_ns.saturating_add(self.after_ns);
        if let Some(excerpt) = self.excerpt.as_mut().filter(|it| it.can_take(&moment, &times)) {
            notice::note(format_args!("{}; saving in the same file", moment.reason));
            excerpt.times = *excerpt.times.start()..=*times.end().max(excerpt.times.end());
            excerpt.moments.push(moment);
            return Ok(());
        }
        self.finish(reader);
        let (next, gone_ns) = self.look_back.start(moment.time_ns);
        let held_ns =
            gone_ns.filter(|&ns| ns > from_ns).map(|ns| moment.time_ns.saturating_sub(ns));
        self.excerpt = Excerpt::begin(&self.folder, moment, times, next)?;
        let Some(excerpt) = &mut self.excerpt else { return Ok(()) };
        if let Some(held_ns) = held_ns {
            notice::warning(format_args!(
                "the look-back holds only {}; raise `--memory` (half of `--max-size` at most), \
                 or leave out the busiest events with `--filter`",
                duration(held_ns)
            ));
        }
        excerpt.write(&self.chunker.state(reader)?, &mut self.retention)
    }

    fn go_on(&mut self, now_ns: u64, reader: &mut Reader) -> Result {
        let Some(excerpt) = &mut self.excerpt else { return Ok(()) };
        let bytes = BYTES_A_STEP + self.look_back.excess();
        let is_caught_up = excerpt.copy(&self.look_back, &mut self.retention, bytes)?;
        if is_caught_up && now_ns > *excerpt.times.end() { self.end(reader) } else { Ok(()) }
    }

    fn end(&mut self, reader: &mut Reader) -> Result {
        self.close_chunk()?;
        let Some(excerpt) = &mut self.excerpt else { return Ok(()) };
        excerpt.copy(&self.look_back, &mut self.retention, u64::MAX)?;
        for chunk in self.chunker.ending(reader)? {
            excerpt.write(&chunk, &mut self.retention)?;
        }
        self.saved
            .extend(self.excerpt.take().map(|it| it.put_on(&mut self.retention)).transpose()?);
        Ok(())
    }
}
