//! Replays a recording into the streams, one chunk at a time.
//!
//! A chunk's header has the time of its oldest item. A merge by time therefore loads the next chunk
//! only on reaching the oldest time of all remaining chunks, and buffers little.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::mem;
use std::path::Path;

use super::id_map::IdMap;
use super::open_files::Reader;
use crate::format::WORD_BYTES;
use crate::format::record::{Header, internal, ty};
use crate::format::recording::chunk;
use crate::model::{GapCause, GapInfo, Segment, build_sync, read_error};
use crate::recording::definitions::ChunkIds;
use crate::recording::scan::{StoredChunk, scan};
use crate::recording::state;
use crate::recording::unpack::{RingPart, unpack};
use crate::recording::wire::BodyReader;
use crate::{Error, ErrorKind};

/// The most that is buffered to keep time order. Only records that were saved late come near it.
const MAX_WAITING_WORDS: usize = (48 << 20) / WORD_BYTES;
/// What a run may make the reader allocate: a base amount, plus an amount per byte of its files.
const BASE_ALLOWANCE: usize = 64 << 20;
const ALLOWANCE_PER_BYTE: usize = 1024;
/// The most runs in one file, because looking one up takes linear time.
const MAX_RUNS: usize = 4096;

/// One run of a recorder, which may span several files.
#[derive(Debug, Default)]
struct Replay {
    run: u64,
    /// The remaining record chunks, last first, each with the oldest time in it or any later chunk.
    chunks: Vec<(StoredChunk, u64)>,
    /// Chunks before this sequence number have been loaded, or were added too late.
    next_sequence: u64,
    /// For each process, the sequence number of the chunk that its state came from.
    state_sequences: BTreeMap<u64, u64>,
    id_map: IdMap,
    latest_ns: u64,
    damaged_chunks: u64,
    /// Records in damaged chunks that no gap has reported yet.
    unreported: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Replays(Vec<Replay>);

impl Replays {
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

impl Reader {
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
            let continues = |replay: &Replay| replay.run == run && replay.next_sequence <= last;
            let index = replays.iter().position(continues).unwrap_or_else(|| {
                let mut replay = Replay { run, ..Replay::default() };
                replay.id_map.allowance = mem::take(&mut base_allowance);
                replays.push(replay);
                replays.len() - 1
            });
            self.with_replay(index, |replay, reader| replay.add(chunks, reader))?;
        }
        Ok(())
    }

    /// Queues a run's next chunk. If too much is now queued, returns the time by which all of it
    /// will have been read. The next chunk must not be loaded before then.
    pub(crate) fn load_chunk(&mut self, replay: usize) -> Result<Option<u64>, Error> {
        self.with_replay(replay, |replay, reader| {
            replay.load(reader).inspect_err(|_| replay.chunks.clear())?;
            let rings = replay.id_map.rings.values();
            let segments = rings.flat_map(|ring| &reader.streams[ring.stream].queue);
            let words = |segment: &Segment| segment.words() + size_of::<Segment>() / WORD_BYTES;
            let waiting: usize = segments.map(words).sum();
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
    fn add(&mut self, chunks: &[StoredChunk], reader: &mut Reader) -> Result<(), Error> {
        for stored in chunks {
            let earned = (stored.header.stored_bytes as usize).saturating_mul(ALLOWANCE_PER_BYTE);
            self.id_map.allowance = self.id_map.allowance.saturating_add(earned);
        }

        let of_kind = |kind| chunks.iter().filter(move |stored| stored.header.kind == kind);
        let mut states: Vec<_> = of_kind(chunk::STATE).collect();
        states.sort_by_key(|state| (state.header.subject, Reverse(state.header.sequence)));
        for stored in &states {
            let (process, sequence) = (stored.header.subject, stored.header.sequence);
            if self.state_sequences.get(&process).is_none_or(|&known| known < sequence)
                && self.open(stored, reader, load_state)?.is_some()
            {
                self.state_sequences.insert(process, sequence);
            }
        }
        if let Some(first) = of_kind(chunk::RECORDS).next().filter(|_| states.is_empty()) {
            // Without a state chunk, only these definitions are known until records are read.
            self.open(first, reader, |_, _, _, _| Some(()))?;
        }

        let mut follows_damage = false;
        for stored in chunks {
            follows_damage |= stored.follows_damage;
            let header = stored.header;
            if header.kind == chunk::RECORDS && header.sequence >= self.next_sequence {
                let follows_damage = mem::take(&mut follows_damage);
                self.chunks.push((StoredChunk { follows_damage, ..stored.clone() }, 0));
            }
        }
        self.chunks.sort_by_key(|(stored, _)| Reverse(stored.header.sequence));
        self.chunks.dedup_by_key(|(stored, _)| stored.header.sequence);
        let mut oldest_ns = u64::MAX;
        for (stored, from_here_ns) in &mut self.chunks {
            oldest_ns = oldest_ns.min(stored.header.first_ns);
            *from_here_ns = oldest_ns;
        }
        Ok(())
    }

    /// Reads a chunk's definitions and passes the rest to `read`. Damage warns and gives `None`.
    fn open<T>(
        &mut self,
        stored: &StoredChunk,
        reader: &mut Reader,
        read: impl FnOnce(BodyReader<'_>, &ChunkIds, &mut IdMap, &mut Reader) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let path = &stored.recording.path;
        let result = stored.body()?.and_then(|body| {
            let mut input = BodyReader(&body);
            let defined = self.id_map.define(&mut input, path, reader);
            let value = defined.and_then(|defined| read(input, &defined, &mut self.id_map, reader));
            value.ok_or("the chunk is malformed")
        });
        Ok(result.map_err(|cause| reader.context.warnings.damage(path, stored.offset, cause)).ok())
    }

    fn load(&mut self, reader: &mut Reader) -> Result<(), Error> {
        let Some((stored, _)) = self.chunks.pop() else { return Ok(()) };
        self.next_sequence = stored.header.sequence.saturating_add(1);
        self.damaged_chunks += u64::from(stored.follows_damage);
        let unpacked = self.open(&stored, reader, |input, defined, id_map, reader| {
            let (parts, latest_ns) = unpack(input, defined)?;
            for part in &parts {
                id_map.ring(part.process, part.ring, reader)?;
            }
            Some((parts, latest_ns))
        })?;
        if let Some((parts, latest_ns)) = unpacked {
            self.latest_ns = self.latest_ns.max(latest_ns);
            parts.into_iter().for_each(|part| self.queue(part, reader));
        } else {
            self.damaged_chunks += 1;
            self.unreported = self.unreported.saturating_add(stored.header.subject);
        }
        if self.chunks.is_empty() && self.unreported > 0 {
            // No later chunk shows which ring lost these records, so charge them to the first.
            let missing = GapInfo::records(GapCause::Damaged, mem::take(&mut self.unreported));
            if let Some(stream) = self.id_map.rings.values().map(|ring| ring.stream).min() {
                enqueue(reader, stream, [Segment::Gap(missing)]);
            }
        }
        Ok(())
    }

    /// Queues a ring's part, preceded by a gap for any earlier records that these files lack.
    fn queue(&mut self, part: RingPart, reader: &mut Reader) {
        let Some(ring) = self.id_map.rings.get_mut(&(part.process, part.ring)) else { return };
        let seen = ring.records.replace(part.records_before.wrapping_add(part.records));
        let is_damage =
            mem::replace(&mut ring.damaged_chunks, self.damaged_chunks) < self.damaged_chunks;
        let missing = part.records_before.saturating_sub(seen.unwrap_or(0));
        let mut before = Vec::new();
        if missing > 0 {
            let cause = if is_damage { GapCause::Damaged } else { GapCause::BeforeAttach };
            self.unreported = self.unreported.saturating_sub(if is_damage { missing } else { 0 });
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
        enqueue(reader, ring.stream, before.into_iter().chain(part.segments));
    }
}

/// Restores a process's state from a state chunk.
fn load_state(
    input: BodyReader<'_>,
    defined: &ChunkIds,
    id_map: &mut IdMap,
    reader: &mut Reader,
) -> Option<()> {
    let index = *defined.processes.first()?;
    let info = &reader.processes[index].info;
    let (mut snapshot, dropped) =
        state::read(input, defined, (index, info), |bytes| id_map.charge(bytes))?;
    for stack in &mut snapshot.stacks {
        stack.thread.ring = id_map.ring(index, stack.thread.ring as u64, reader)?.stream;
    }
    let process = &mut reader.processes[index];
    process.snapshot = snapshot;
    process.dropped = dropped;
    Some(())
}

fn enqueue(reader: &mut Reader, stream: usize, segments: impl IntoIterator<Item = Segment>) {
    reader.streams[stream].queue.extend(segments);
    let process = reader.streams[stream].thread.process;
    reader.with_streams(process).1.mark_ready(stream);
}
