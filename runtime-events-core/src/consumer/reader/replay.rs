//! Replays a recording into the streams, one chunk at a time.
//!
//! A chunk's header has the time of its oldest item. A merge by time therefore loads the next chunk
//! only on reaching the oldest time of all remaining chunks, and buffers little.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::mem;
use std::path::Path;

use super::id_map::IdMap;
use super::open_files::Reader;
use super::prelude::{Prelude, end_of_last_gap, skip_records};
use super::saved_histories::SavedHistories;
use crate::format::WORD_BYTES;
use crate::format::record::{Header, internal, ty};
use crate::format::recording::{ChunkHeader, MAX_CHUNK_WORDS, chunk};
use crate::model::{
    GapCause, GapInfo, History, HistoryAreas, Listing, Loss, PreludeTimes, Segment, Snapshot,
    build_sync, read_error,
};
use crate::recording::allowance::Allowance;
use crate::recording::definitions::ChunkIds;
use crate::recording::scan::{StoredChunk, scan};
use crate::recording::unpack::ahead::Ahead;
use crate::recording::unpack::{RingPart, Unpacked, unpack};
use crate::recording::wire::{BodyReader, MAX_LIST};
use crate::recording::{history, samples, state};
use crate::{Error, ErrorKind};

/// The most that is buffered for one run, to keep time order. Only records that were saved late
/// come near it.
const MAX_WAITING_BYTES: usize = 48 << 20;
/// Further runs may buffer as much each, up to this multiple of the size of the files.
const WAITING_PER_STORED_BYTE: usize = 64;
/// The most memory that a copy of one process's history may take.
const MAX_HISTORY_BYTES: usize = 1 << 30;
/// The most runs in one file, because looking one up takes linear time.
const MAX_RUNS: usize = 4096;

/// Orders chunks: by the sequence number of the record chunk that they are or that they precede,
/// then preludes first, by their own.
type Position = (u64, u64);

/// One run of a recorder, which may span several files.
#[derive(Debug, Default)]
struct Replay {
    run: u64,
    /// The remaining chunks of records and of samples, and preludes.
    chunks: BTreeMap<Position, StoredChunk>,
    /// The time of each one's oldest item, with its position.
    first_times: BTreeSet<(u64, Position)>,
    /// Chunks before this sequence number have been loaded, or were added too late.
    next_sequence: u64,
    /// The time of the newest item in the record chunks that have been loaded.
    last_ns: u64,
    /// For each process, the time of its state, and the sequence number of that state's chunk.
    state_versions: BTreeMap<u64, (u64, u64)>,
    id_map: IdMap,
    damaged_chunks: u64,
    /// Records in damaged chunks that no gap has reported yet.
    unreported: u64,
    /// Whether bytes that may have been records were skipped, and no gap has followed.
    has_unmeasured_damage: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Replays {
    runs: Vec<Replay>,
    pub(super) allowance: Allowance,
    stored_bytes: usize,
    /// For each of the reader's processes, the state chunk that has its catalog.
    catalogs: HashMap<usize, StoredChunk>,
    /// For each of the reader's processes, its run and the chunks of its history.
    histories: HashMap<usize, (usize, SavedHistories)>,
    /// By the reader's process.
    preludes: HashMap<usize, Prelude>,
    /// At least the size of what has been loaded but not read, and the latest time in that.
    waiting_bytes: usize,
    latest_ns: u64,
    ahead: Ahead,
}

impl Replays {
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = usize> {
        (0..self.runs.len()).filter(|&replay| self.oldest_ns(replay).is_some())
    }

    /// The time of the oldest item that is not yet loaded.
    pub(crate) fn oldest_ns(&self, replay: usize) -> Option<u64> {
        self.runs[replay].first_times.first().map(|&(oldest_ns, _)| oldest_ns)
    }

    /// If too much is queued, the time by which all of it will have been read. No chunk may be
    /// loaded before then.
    pub(crate) fn full_until_ns(&self) -> Option<u64> {
        let earned = self.stored_bytes.saturating_mul(WAITING_PER_STORED_BYTE);
        let for_further_runs = self.runs.len().saturating_sub(1).saturating_mul(MAX_WAITING_BYTES);
        let max_bytes = MAX_WAITING_BYTES.saturating_add(earned.min(for_further_runs));
        (self.waiting_bytes > max_bytes).then_some(self.latest_ns)
    }

    pub(crate) fn skip(&mut self) {
        self.runs.iter_mut().for_each(Replay::skip);
        self.ahead.cancel();
    }
}

impl Reader {
    /// Whether only some spans are shown, as with `--where`.
    pub fn has_picks(&self) -> bool {
        self.picked.is_some()
    }

    /// From now on, a second thread unpacks the chunks of recordings before they are needed.
    pub fn unpack_ahead(&mut self) {
        self.replays.ahead.is_enabled = true;
    }

    pub(crate) fn add_recording(&mut self, path: &Path, file: File) -> Result<(), Error> {
        let chunks = scan(path, file, &mut self.context.warnings)?;
        let stored_bytes = chunks.iter().map(|stored| stored.header.stored_bytes as usize).sum();
        self.replays.stored_bytes += stored_bytes;
        self.replays.allowance.earn(stored_bytes);
        // Recordings that were joined with `cat` have several runs.
        let same_run = |a: &StoredChunk, b: &StoredChunk| a.header.run == b.header.run;
        if chunks.chunk_by(same_run).count() > MAX_RUNS {
            let cause = format!("it joins over {MAX_RUNS} recordings; keep them as separate files");
            return Err(read_error::reading(ErrorKind::LimitReached, path, cause));
        }
        for chunks in chunks.chunk_by(same_run) {
            let (run, last) = (chunks[0].header.run, chunks[chunks.len() - 1].header.sequence);
            let runs = &mut self.replays.runs;
            let continues = |replay: &Replay| replay.run == run && replay.next_sequence <= last;
            let index = runs.iter().position(continues).unwrap_or_else(|| {
                runs.push(Replay { run, ..Replay::default() });
                runs.len() - 1
            });
            self.with_replay(index, |replay, reader| replay.add(chunks, reader))?;
            for stored in chunks.iter().filter(|stored| stored.header.kind == chunk::HISTORY) {
                let known = self.replays.runs[index].id_map.processes.get(&stored.header.subject);
                let Some(&process) = known else { continue };
                let saved =
                    self.replays.histories.entry(process).or_insert((index, Default::default()));
                saved.1.add(stored);
            }
        }
        Ok(())
    }

    /// Queues a run's next chunk.
    pub(crate) fn load_chunk(&mut self, replay: usize) -> Result<(), Error> {
        self.with_replay(replay, |replay, reader| {
            replay.load(reader).inspect_err(|_| {
                replay.skip();
                reader.replays.ahead.cancel();
            })
        })?;
        // Counting visits every ring, so it waits until the estimate is over the limit.
        if self.replays.full_until_ns().is_some() {
            let replayed = self.streams.iter().filter(|stream| stream.thread.info.recorded);
            let segments = replayed.flat_map(|stream| &stream.queue);
            self.replays.waiting_bytes = segments.map(queued_bytes).sum();
        }
        Ok(())
    }

    /// The catalog in a process's last state chunk. Empty if it has none.
    pub(crate) fn saved_catalog(&mut self, process: usize) -> Result<Vec<Listing>, Error> {
        let Some(stored) = self.replays.catalogs.get(&process).cloned() else {
            return Ok(Vec::new());
        };
        let catalog = self.decode(&stored, |input, reader| {
            state::read_catalog(input, &mut reader.context.keys, &mut reader.replays.allowance)
        });
        catalog.map(Option::unwrap_or_default)
    }

    /// These areas of a process's history, as far as the recordings have them.
    pub(crate) fn saved_history(
        &mut self,
        process: usize,
        areas: HistoryAreas,
    ) -> Result<Option<History>, Error> {
        let Some((replay, saved)) = self.replays.histories.get(&process) else { return Ok(None) };
        let (replay, states) = (*replay, &self.replays.runs[*replay].state_versions);
        let chunks =
            saved.chunks_for(areas, |number| states.get(&number).map_or(0, |state| state.1));
        let mut room_bytes = self.replays.allowance.bytes_left().min(MAX_HISTORY_BYTES);
        let mut copy = History::default();
        for (stored, wanted) in chunks {
            let read = self.with_replay(replay, |replay, reader| {
                replay.open(&stored, reader, |input, defined, _, _| {
                    history::read(input, defined, (&mut copy, wanted), &mut room_bytes)
                })
            })?;
            let areas =
                history::area_bits(copy.areas) | read.map_or(0, |()| history::area_bits(wanted));
            copy.areas = history::areas_of(areas);
        }
        Ok(Some(copy))
    }

    /// The latest time at which the end of an async span may have been lost, if a recording knows
    /// that better than its gaps show.
    pub fn last_gap_ns(&self, process: usize, instance: u64) -> Option<u64> {
        Some(self.replays.preludes.get(&process)?.last_gap_ns(instance))
    }

    /// Passes a chunk's body to `read`. A chunk that cannot be decoded warns and gives `None`.
    fn decode<T>(
        &mut self,
        stored: &StoredChunk,
        read: impl FnOnce(BodyReader<'_>, &mut Self) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(body) = self.body(stored)? else { return Ok(None) };
        self.decode_body(stored, &body, read)
    }

    /// A damaged chunk warns and gives `None`.
    fn body(&mut self, stored: &StoredChunk) -> Result<Option<Vec<u8>>, Error> {
        let damage =
            |cause| self.context.warnings.damage(&stored.recording.path, stored.offset, cause);
        Ok(stored.body()?.map_err(damage).ok())
    }

    fn decode_body<T>(
        &mut self,
        stored: &StoredChunk,
        body: &[u8],
        read: impl FnOnce(BodyReader<'_>, &mut Self) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let (path, offset) = (&stored.recording.path, stored.offset);
        let value = read(BodyReader(body), self);
        self.replays.allowance.check(path)?;
        if value.is_none() {
            // The checksums are right, so the chunk was written this way.
            let what = format!(
                "has a chunk at offset {offset} that is malformed, or over the format's limit of \
                 {MAX_LIST} entries in a list or {MAX_CHUNK_WORDS} words of records; it is skipped"
            );
            self.context.warnings.note(path, what);
        }
        Ok(value)
    }

    fn with_replay<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Replay, &mut Self) -> T,
    ) -> T {
        let mut runs = mem::take(&mut self.replays.runs);
        let result = work(&mut runs[index], self);
        self.replays.runs = runs;
        result
    }
}

impl Replay {
    fn skip(&mut self) {
        self.chunks.clear();
        self.first_times.clear();
    }

    fn add(&mut self, chunks: &[StoredChunk], reader: &mut Reader) -> Result<(), Error> {
        let of_kind = |kind| chunks.iter().filter(move |stored| stored.header.kind == kind);
        let mut states: Vec<_> = of_kind(chunk::STATE).collect();
        states.sort_by_key(|state| (state.header.subject, Reverse(state.header.sequence)));
        for of_process in states.chunk_by(|a, b| a.header.subject == b.header.subject) {
            self.add_state(of_process, reader)?;
        }
        if let Some(first) = of_kind(chunk::RECORDS).next().filter(|_| states.is_empty()) {
            // Without a state chunk, only these definitions are known until records are read.
            self.open(first, reader, |_, _, _, _| Some(()))?;
        }

        for stored in of_kind(chunk::NAMES) {
            self.open(stored, reader, |input, defined, _, reader| {
                let info = &reader.processes[*defined.processes.first()?].info;
                samples::names::read(input, info, &mut reader.replays.allowance)
            })?;
        }

        reader.merge.has_samples |= of_kind(chunk::SAMPLES).next().is_some();
        let mut follows_damage = false;
        for stored in chunks {
            follows_damage |= stored.follows_damage;
            let header = stored.header;
            let position = match header.kind {
                chunk::RECORDS | chunk::SAMPLES => (header.sequence, u64::MAX),
                chunk::PRELUDE => (header.subject, header.sequence),
                _ => continue,
            };
            if position.0 >= self.next_sequence {
                let follows_damage =
                    header.kind == chunk::RECORDS && mem::take(&mut follows_damage);
                self.chunks.entry(position).or_insert_with(|| {
                    self.first_times.insert((header.first_ns, position));
                    StoredChunk { follows_damage, ..stored.clone() }
                });
            }
        }
        self.has_unmeasured_damage |= follows_damage;
        self.report_remaining_damage(reader);
        Ok(())
    }

    /// Takes the first readable of one file's `states` of a process, unless another file has a state
    /// of a later time. Files are not always written in time order.
    fn add_state(&mut self, states: &[&StoredChunk], reader: &mut Reader) -> Result<(), Error> {
        for &stored in states {
            let Some((index, snapshot, dropped)) = self.open(stored, reader, read_state)? else {
                continue;
            };
            let version = (snapshot.status.observed_ns, stored.header.sequence);
            let known = self.state_versions.entry(stored.header.subject).or_default();
            if version >= *known {
                *known = version;
                reader.processes[index].snapshot = snapshot;
                reader.processes[index].dropped = dropped;
                reader.replays.catalogs.insert(index, stored.clone());
            }
            break;
        }
        Ok(())
    }

    /// Reads a chunk's definitions and passes the rest to `read`.
    fn open<T>(
        &mut self,
        stored: &StoredChunk,
        reader: &mut Reader,
        read: impl FnOnce(BodyReader<'_>, &ChunkIds, &mut IdMap, &mut Reader) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        reader.decode(stored, |mut input, reader| {
            let defined = self.id_map.define(&mut input, &stored.recording.path, reader)?;
            read(input, &defined, &mut self.id_map, reader)
        })
    }

    fn load(&mut self, reader: &mut Reader) -> Result<(), Error> {
        let Some((position, stored)) = self.chunks.pop_first() else { return Ok(()) };
        self.first_times.remove(&(stored.header.first_ns, position));
        if stored.header.kind == chunk::RECORDS {
            self.load_records(&stored, reader)?;
        } else if stored.header.kind == chunk::SAMPLES {
            self.load_samples(&stored, reader)?;
        } else if stored.header.subject > self.next_sequence {
            // Otherwise the records that the prelude stands for have just been read.
            let parts = self.unpack(&stored, reader)?.unwrap_or_default();
            let times = self.times_of(&stored.header);
            parts.into_iter().for_each(|part| self.queue_prelude(part, times, reader));
        }
        reader.replays.ahead.begin(self.chunks.values());
        self.report_remaining_damage(reader);
        Ok(())
    }

    fn load_records(&mut self, stored: &StoredChunk, reader: &mut Reader) -> Result<(), Error> {
        self.next_sequence = stored.header.sequence.saturating_add(1);
        self.last_ns = self.last_ns.max(stored.header.last_ns);
        self.damaged_chunks += u64::from(stored.follows_damage);
        self.has_unmeasured_damage |= stored.follows_damage;
        if let Some(parts) = self.unpack(stored, reader)? {
            parts.into_iter().for_each(|part| self.queue(part, None, reader));
        } else {
            self.damaged_chunks += 1;
            self.unreported = self.unreported.saturating_add(stored.header.subject);
        }
        Ok(())
    }

    fn load_samples(&mut self, stored: &StoredChunk, reader: &mut Reader) -> Result<(), Error> {
        self.next_sequence = stored.header.sequence.saturating_add(1);
        let read = self.open(stored, reader, |input, defined, _, _| samples::read(input, defined));
        for (process, sample) in read?.unwrap_or_default() {
            reader.replays.latest_ns = reader.replays.latest_ns.max(sample.time_ns);
            reader.replays.waiting_bytes += size_of::<Segment>() + size_of_val(&sample);
            reader.add_sample(process, sample);
        }
        Ok(())
    }

    fn unpack(
        &mut self,
        stored: &StoredChunk,
        reader: &mut Reader,
    ) -> Result<Option<Vec<RingPart>>, Error> {
        let (body, unpacked) = match reader.replays.ahead.take(stored) {
            Some((definitions, unpacked)) => (definitions, Some(unpacked)),
            None => {
                let Some(body) = reader.body(stored)? else { return Ok(None) };
                let unpacked = unpack(&body);
                (body, unpacked)
            }
        };
        reader.decode_body(stored, &body, |mut input, reader| {
            self.id_map.define(&mut input, &stored.recording.path, reader)?;
            let Unpacked { mut parts, latest_ns, .. } = unpacked?;
            for part in &mut parts {
                part.process = *self.id_map.processes.get(&part.process_number)?;
                self.id_map.ring(part.process, part.ring, reader)?;
            }
            reader.replays.latest_ns = reader.replays.latest_ns.max(latest_ns);
            Some(parts)
        })
    }

    /// A prelude lasts until the first of the records or samples that follow it, if any do.
    fn times_of(&self, prelude: &ChunkHeader) -> PreludeTimes {
        // A chunk of samples comes just before the records of its period.
        let next = self.chunks.range((prelude.subject, u64::MAX)..).take(2);
        let next = next.map(|(_, next)| next.header).take_while(|next| next.kind != chunk::PRELUDE);
        let mut next = Vec::from_iter(next);
        next.truncate(
            1 + usize::from(next.first().is_some_and(|next| next.kind == chunk::SAMPLES)),
        );
        let end_ns = next.iter().map(|next| next.first_ns).min().unwrap_or(0).max(prelude.first_ns);
        PreludeTimes { begin_ns: self.last_ns, end_ns, gap_ns: prelude.last_ns }
    }

    /// Queues what earlier files have not delivered of a ring's part of a prelude.
    fn queue_prelude(&mut self, mut part: RingPart, times: PreludeTimes, reader: &mut Reader) {
        let process = part.process;
        let same =
            reader.replays.preludes.remove(&process).filter(|old| old.end_ns == times.end_ns);
        let mut prelude = same.unwrap_or_else(|| Prelude::new(times.end_ns));
        prelude.gap_ns = times.gap_ns;
        prelude.add_open_spans(&part.segments);
        let seen = self.id_map.rings.get(&(process, part.ring)).and_then(|ring| ring.records);
        let known = seen.unwrap_or(0).saturating_sub(part.records_before);
        if known <= part.records {
            skip_records(&mut part.segments, known);
            part.records_before += known;
            part.records -= known;
            self.queue(part, Some(times), reader);
        }
        reader.replays.preludes.insert(process, prelude);
    }

    /// After the last chunk, reports the records lost to damage that no ring's count has revealed.
    /// Nothing shows which ring lost them, so they are charged to the first.
    fn report_remaining_damage(&mut self, reader: &mut Reader) {
        if !self.chunks.is_empty() {
            return;
        }
        let minimum = mem::take(&mut self.has_unmeasured_damage).into();
        let records @ 1.. = mem::take(&mut self.unreported).max(minimum) else { return };
        let gap = Segment::Gap(GapInfo::records(GapCause::Damaged, records));
        if let Some(stream) = self.id_map.first_stream(reader) {
            enqueue(reader, stream, vec![gap]);
        }
    }

    /// Queues a ring's part, preceded by a gap for any earlier records that these files lack.
    fn queue(&mut self, part: RingPart, prelude: Option<PreludeTimes>, reader: &mut Reader) {
        let Some(ring) = self.id_map.rings.get_mut(&(part.process, part.ring)) else { return };
        let seen = ring.records.replace(part.records_before.wrapping_add(part.records));
        let is_damage =
            mem::replace(&mut ring.damaged_chunks, self.damaged_chunks) < self.damaged_chunks;
        let missing = part.records_before.saturating_sub(seen.unwrap_or(0));
        let mut before = Vec::from_iter(prelude.map(|_| Segment::Prelude(prelude)));
        if missing > 0 {
            let cause = if is_damage { GapCause::Damaged } else { GapCause::BeforeAttach };
            self.unreported = self.unreported.saturating_sub(if is_damage { missing } else { 0 });
            self.has_unmeasured_damage &= !is_damage;
            before.push(Segment::Gap(GapInfo::records(cause, missing)));
        }
        if let (true, Some(Segment::Built(words))) =
            (missing > 0 || seen.is_none(), part.segments.first())
        {
            let header = Header(words[0]);
            if (header.ty(), header.id()) != (ty::INTERNAL, internal::SYNC) {
                let mut sync = Vec::new();
                build_sync(&mut sync, words[1], (part.tid, &part.name), 0, &[]);
                before.push(Segment::Built(sync));
            }
        }
        before.extend(part.segments);
        before.extend(prelude.map(|_| Segment::Prelude(None)));
        enqueue(reader, ring.stream, before);
    }
}

/// Decodes a state chunk as its process's index, snapshot and dropped counts.
fn read_state(
    input: BodyReader<'_>,
    defined: &ChunkIds,
    id_map: &mut IdMap,
    reader: &mut Reader,
) -> Option<(usize, Snapshot, Loss)> {
    let index = *defined.processes.first()?;
    let info = &reader.processes[index].info;
    let (mut snapshot, dropped) =
        state::read(input, defined, (index, info), &mut reader.replays.allowance)?;
    for stack in &mut snapshot.stacks {
        stack.thread.ring = id_map.ring(index, stack.thread.ring as u64, reader)?.stream;
    }
    Some((index, snapshot, dropped))
}

fn queued_bytes(segment: &Segment) -> usize {
    segment.words() * WORD_BYTES + size_of::<Segment>()
}

fn enqueue(reader: &mut Reader, stream: usize, segments: Vec<Segment>) {
    let process = reader.streams[stream].thread.process;
    if let Some(prelude) = reader.replays.preludes.get_mut(&process) {
        let gap_ns = end_of_last_gap(&segments, reader.replays.latest_ns);
        prelude.gap_ns = prelude.gap_ns.max(gap_ns.unwrap_or(0));
    }
    let count = |segment: &Segment| reader.replays.waiting_bytes += queued_bytes(segment);
    reader.streams[stream].queue.extend(segments.into_iter().inspect(count));
    reader.with_streams(process).1.mark_ready(stream);
}
