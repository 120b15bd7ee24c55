//! Feeds a recording's chunks to the streams, one chunk at a time.
//!
//! Each chunk's header has the time of its oldest item. So a reader that merges by time needs the
//! next chunk only once it has come to the oldest time of all those left, and holds little.

use std::collections::BTreeMap;
use std::fs::File;
use std::mem;
use std::path::Path;

use super::id_map::IdMap;
use super::open_files::OpenFiles;
use crate::format::WORD_BYTES;
use crate::format::record::{Header, internal, ty};
use crate::format::recording::chunk;
use crate::model::{GapCause, GapInfo, Segment, build_sync, read_error};
use crate::recording::definitions::ResolvedDefinitions;
use crate::recording::scan::{StoredChunk, scan};
use crate::recording::state;
use crate::recording::unpack::{RingPart, unpack};
use crate::recording::wire::BodyReader;
use crate::{Error, ErrorKind};

/// The most that is held for the sake of order. Only records that were saved late come near it.
const MAX_WAITING_WORDS: usize = (48 << 20) / WORD_BYTES;
/// What a run may make a reader keep: this much, and this much more for each byte of its files.
const BASE_ALLOWANCE: usize = 64 << 20;
const ALLOWANCE_PER_BYTE: usize = 1024;
/// The most runs in one file. Looking one up takes time in proportion.
const MAX_RUNS: usize = 4096;

/// One run of a recorder, from however many files.
#[derive(Debug, Default)]
struct Replay {
    run: u64,
    /// The chunks of records that are left, last first, each with the oldest time in it or after it.
    chunks: Vec<(StoredChunk, u64)>,
    /// Chunks before this one have been loaded, or were not there in time.
    next_sequence: u64,
    /// The chunk that each process has its state from.
    state_sequences: BTreeMap<u64, u64>,
    id_map: IdMap,
    latest_ns: u64,
    damaged_chunks: u64,
    /// Records of damaged chunks that no gap has told of yet.
    untold: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Replays(Vec<Replay>);

impl Replays {
    pub(crate) fn is_empty(&self) -> bool {
        self.unfinished().next().is_none()
    }

    pub(crate) fn unfinished(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&replay| self.oldest_ns(replay).is_some())
    }

    /// The time of the oldest item that is not yet loaded.
    pub(crate) fn oldest_ns(&self, replay: usize) -> Option<u64> {
        self.0[replay].chunks.last().map(|&(_, oldest_ns)| oldest_ns)
    }

    pub(crate) fn skip(&mut self) {
        self.0.iter_mut().for_each(|replay| replay.chunks.clear());
    }
}

impl OpenFiles {
    pub(crate) fn add_recording(&mut self, path: &Path, file: File) -> Result<(), Error> {
        let chunks = scan(path, file, &mut self.context.warnings)?;
        let mut base_allowance = BASE_ALLOWANCE;
        // Recordings that were joined with `cat` have several runs.
        let same_run = |a: &StoredChunk, b: &StoredChunk| a.header.run == b.header.run;
        if chunks.chunk_by(same_run).count() > MAX_RUNS {
            let cause = format!("it joins over {MAX_RUNS} recordings; keep them as separate files");
            return Err(read_error::reading(ErrorKind::LimitReached, path, cause));
        }
        for chunks in chunks.chunk_by(same_run) {
            let (run, last) = (chunks[0].header.run, chunks[chunks.len() - 1].header.sequence);
            let replays = &mut self.replays.0;
            let known = replays.iter().position(|it| it.run == run && it.next_sequence <= last);
            let index = known.unwrap_or_else(|| {
                let mut replay = Replay { run, ..Replay::default() };
                replay.id_map.allowance = mem::take(&mut base_allowance);
                replays.push(replay);
                replays.len() - 1
            });
            self.with_replay(index, |replay, files| replay.add(chunks, files))?;
        }
        Ok(())
    }

    /// Queues a run's next chunk. If too much now waits, returns the time by which all of that will
    /// have been read; the next chunk must not be loaded before.
    pub(crate) fn load_chunk(&mut self, replay: usize) -> Result<Option<u64>, Error> {
        self.with_replay(replay, |replay, files| {
            replay.load(files).inspect_err(|_| replay.chunks.clear())?;
            let queues =
                replay.id_map.rings.values().flat_map(|it| &files.streams[it.stream].queue);
            let waiting: usize =
                queues.map(|segment| segment.words() + size_of::<Segment>() / WORD_BYTES).sum();
            Ok((waiting > MAX_WAITING_WORDS).then_some(replay.latest_ns))
        })
    }

    fn with_replay<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Replay, &mut Self) -> T,
    ) -> T {
        let mut replays = mem::take(&mut self.replays);
        let result = work(&mut replays.0[index], self);
        self.replays = replays;
        result
    }
}

impl Replay {
    fn add(&mut self, chunks: &[StoredChunk], files: &mut OpenFiles) -> Result<(), Error> {
        let bytes =
            chunks.iter().map(|it| it.header.stored_bytes as usize).fold(0, usize::saturating_add);
        self.id_map.allowance =
            self.id_map.allowance.saturating_add(bytes.saturating_mul(ALLOWANCE_PER_BYTE));

        let of_kind = |kind| chunks.iter().filter(move |it| it.header.kind == kind);
        let mut states: Vec<_> = of_kind(chunk::STATE).collect();
        states.sort_by_key(|it| (it.header.subject, std::cmp::Reverse(it.header.sequence)));
        for stored in &states {
            let (process, sequence) = (stored.header.subject, stored.header.sequence);
            if self.state_sequences.get(&process).is_none_or(|&known| known < sequence)
                && self.open(stored, files, load_state)?.is_some()
            {
                self.state_sequences.insert(process, sequence);
            }
        }
        if let Some(first) = of_kind(chunk::RECORDS).next().filter(|_| states.is_empty()) {
            // Its definitions are the best that there is until the records have been read.
            self.open(first, files, |_, _, _, _| Some(()))?;
        }

        let mut follows_damage = false;
        for stored in chunks {
            follows_damage |= stored.follows_damage;
            if stored.header.kind == chunk::RECORDS && stored.header.sequence >= self.next_sequence
            {
                self.chunks.push((
                    StoredChunk {
                        follows_damage: mem::take(&mut follows_damage),
                        ..stored.clone()
                    },
                    0,
                ));
            }
        }
        self.chunks.sort_by_key(|(it, _)| std::cmp::Reverse(it.header.sequence));
        self.chunks.dedup_by_key(|(it, _)| it.header.sequence);
        let mut oldest_ns = u64::MAX;
        for (stored, from_here_ns) in &mut self.chunks {
            oldest_ns = oldest_ns.min(stored.header.first_ns);
            *from_here_ns = oldest_ns;
        }
        Ok(())
    }

    /// Reads a chunk's definitions and gives the rest to `read`. `None`, with a warning, if it is damaged.
    fn open<T>(
        &mut self,
        stored: &StoredChunk,
        files: &mut OpenFiles,
        read: impl FnOnce(BodyReader<'_>, &ResolvedDefinitions, &mut IdMap, &mut OpenFiles) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let path = &stored.recording.path;
        let result = stored.body()?.and_then(|body| {
            let mut input = BodyReader(&body);
            let defined = self.id_map.define(&mut input, path, files);
            let value = defined.and_then(|defined| read(input, &defined, &mut self.id_map, files));
            value.ok_or("the chunk there makes no sense")
        });
        Ok(result.map_err(|cause| files.context.warnings.damage(path, stored.offset, cause)).ok())
    }

    fn load(&mut self, files: &mut OpenFiles) -> Result<(), Error> {
        let Some((stored, _)) = self.chunks.pop() else { return Ok(()) };
        self.next_sequence = stored.header.sequence.saturating_add(1);
        self.damaged_chunks += u64::from(stored.follows_damage);
        let unpacked = self.open(&stored, files, |input, defined, id_map, files| {
            let (parts, latest_ns) = unpack(input, defined)?;
            parts
                .iter()
                .try_for_each(|part| id_map.ring(part.process, part.ring, files).map(drop))?;
            Some((parts, latest_ns))
        })?;
        if let Some((parts, latest_ns)) = unpacked {
            self.latest_ns = self.latest_ns.max(latest_ns);
            parts.into_iter().for_each(|part| self.queue(part, files));
        } else {
            self.damaged_chunks += 1;
            self.untold = self.untold.saturating_add(stored.header.subject);
        }
        if self.chunks.is_empty() && self.untold > 0 {
            // No later chunk tells whose records they were.
            let missing = GapInfo::records(GapCause::Damaged, mem::take(&mut self.untold));
            if let Some(stream) = self.id_map.rings.values().map(|ring| ring.stream).min() {
                give(files, stream, [Segment::Gap(missing)]);
            }
        }
        Ok(())
    }

    /// Queues a ring's part, after a gap for whatever came before it and is not in these files.
    fn queue(&mut self, part: RingPart, files: &mut OpenFiles) {
        let Some(ring) = self.id_map.rings.get_mut(&(part.process, part.ring)) else { return };
        let seen = ring.records.replace(part.records_before.wrapping_add(part.records));
        let is_damage =
            mem::replace(&mut ring.damaged_chunks, self.damaged_chunks) < self.damaged_chunks;
        let missing = part.records_before.saturating_sub(seen.unwrap_or(0));
        let mut before = Vec::new();
        if missing > 0 {
            let cause = if is_damage { GapCause::Damaged } else { GapCause::BeforeAttach };
            self.untold = self.untold.saturating_sub(if is_damage { missing } else { 0 });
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
        give(files, ring.stream, before.into_iter().chain(part.segments));
    }
}

/// Gives a process the state that a chunk holds.
fn load_state(
    input: BodyReader<'_>,
    defined: &ResolvedDefinitions,
    id_map: &mut IdMap,
    files: &mut OpenFiles,
) -> Option<()> {
    let index = *defined.processes.first()?;
    let info = &files.processes[index].info;
    let (mut snapshot, dropped) =
        state::read(input, defined, (index, info), |bytes| id_map.charge(bytes))?;
    for stack in &mut snapshot.stacks {
        stack.thread.ring = id_map.ring(index, stack.thread.ring as u64, files)?.stream;
    }
    let process = &mut files.processes[index];
    process.snapshot = snapshot;
    process.dropped = dropped;
    Some(())
}

fn give(files: &mut OpenFiles, stream: usize, segments: impl IntoIterator<Item = Segment>) {
    files.streams[stream].queue.extend(segments);
    let process = files.streams[stream].thread.process;
    files.with_streams(process).1.wake(stream);
}
