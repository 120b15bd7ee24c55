//! A chunk of stack samples, with the names of all their frames.

pub(crate) mod names;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use super::definitions::{ChunkIds, Definitions};
use super::wire::{BodyReader, BodyWriter, MAX_LIST, MAX_TEXT_BYTES};
use crate::format::recording::MAX_CHUNK_WORDS;
use crate::model::{
    BlockedCall, Code, NativeFrame, NativeModule, NativeStack, ProcessInfo, StackEnd, StackSample,
};
use crate::text::prefix;

/// A stack keeps this many of its innermost frames.
const MAX_FRAMES: usize = 4096;
/// A chunk closes at these sizes, which leave room for one more stack of the greatest depth.
const CHUNK_ENTRIES: usize = MAX_LIST / 2;
const CHUNK_BYTES: usize = MAX_CHUNK_WORDS / 2;
/// Generous estimates of the encoded size of a sample, and of an entry without its text.
const SAMPLE_BYTES: usize = 16;
const ENTRY_BYTES: usize = 16;
/// A frame's index takes at most this much in a stack.
const INDEX_BYTES: usize = 3;

/// Numbers distinct values in the order in which they first come.
struct Table<T> {
    entries: Vec<T>,
    indexes: HashMap<T, u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), indexes: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn index(&mut self, value: &T, if_new: impl FnOnce()) -> u64 {
        if let Some(&index) = self.indexes.get(value) {
            return index;
        }
        if_new();
        self.indexes.insert(value.clone(), self.entries.len() as u64);
        self.entries.push(value.clone());
        self.entries.len() as u64 - 1
    }
}

#[derive(Default)]
pub(super) struct SamplePacker {
    definitions: Definitions,
    modules: Table<Arc<NativeModule>>,
    frames: Table<Arc<NativeFrame>>,
    /// Each stack's end, and the indexes of its frames.
    stacks: Table<(StackEnd, Vec<u64>)>,
    calls: Table<Arc<BlockedCall>>,
    /// Each thread's process index, id and name.
    threads: Table<(usize, u32, Arc<str>)>,
    /// Each sample's thread, time, weight, call and stack.
    samples: Vec<[u64; 5]>,
    /// About the size of the body, before compression.
    pub(super) bytes: usize,
}

impl SamplePacker {
    /// `number` is the process's number in the run.
    pub(super) fn push(&mut self, number: u64, info: &Arc<ProcessInfo>, sample: &StackSample) {
        let Self { modules, bytes, .. } = self;
        let frames = Vec::from_iter(sample.stack.frames.iter().take(MAX_FRAMES).map(|frame| {
            self.frames.index(frame, || {
                *bytes += ENTRY_BYTES + frame.function.len();
                *bytes += frame.file.as_ref().map_or(0, String::len);
                modules.index(&frame.module, || *bytes += ENTRY_BYTES + frame.module.path.len());
            })
        }));
        let is_whole = frames.len() == sample.stack.frames.len();
        let stack = (if is_whole { sample.stack.end } else { StackEnd::TooDeep }, frames);
        let stack = self.stacks.index(&stack, || *bytes += stack.1.len() * INDEX_BYTES);
        let call = sample.blocked.as_ref().map_or(0, |call| {
            1 + self.calls.index(call, || *bytes += ENTRY_BYTES + call.target.len())
        });
        let process = self.definitions.process(number, info);
        let thread = (process, sample.tid, Arc::clone(&sample.thread_name));
        let thread = self.threads.index(&thread, || *bytes += ENTRY_BYTES + thread.2.len());
        self.samples.push([thread, sample.time_ns, sample.weight_ns, call, stack]);
        *bytes += SAMPLE_BYTES;
    }

    pub(super) fn is_full(&self) -> bool {
        self.samples.len().max(self.frames.entries.len()) >= CHUNK_ENTRIES
            || self.bytes + self.definitions.bytes >= CHUNK_BYTES
    }

    /// The times of the oldest and the newest sample, if there are any.
    pub(super) fn times(&self) -> Option<(u64, u64)> {
        let times = self.samples.iter().map(|&[_, time_ns, ..]| time_ns);
        times.clone().min().zip(times.max())
    }

    pub(super) fn finish(self) -> BodyWriter {
        let mut out = BodyWriter::default();
        self.definitions.write(&mut out);
        out.list(&self.modules.entries, |out, module| {
            text(out, &module.path);
            out.bytes(&module.build_id);
        });
        out.list(&self.frames.entries, |out, frame| {
            out.numbers([self.modules.indexes[&frame.module], frame.address]);
            write_frame(out, frame);
        });
        out.list(&self.stacks.entries, |out, (end, frames)| {
            out.numbers([*end as u64, frames.len() as u64]);
            frames.iter().for_each(|&frame| out.number(frame));
        });
        out.list(&self.calls.entries, |out, call| {
            [&call.name, &call.kind, &call.target].into_iter().for_each(|part| text(out, part));
        });
        out.list(&self.threads.entries, |out, (process, tid, name)| {
            out.numbers([*process as u64, (*tid).into()]);
            text(out, name);
        });
        let mut last_ns = 0;
        out.list(&self.samples, |out, &[thread, time_ns, weight_ns, call, stack]| {
            out.number(thread);
            out.delta(&mut last_ns, time_ns);
            out.numbers([weight_ns, call, stack]);
        });
        out
    }
}

fn text(out: &mut BodyWriter, text: &str) {
    out.bytes(prefix(text, MAX_TEXT_BYTES));
}

/// Writes the fields that follow a frame's address.
fn write_frame(out: &mut BodyWriter, frame: &NativeFrame) {
    out.numbers([frame.code as u64, frame.is_inlined.into()]);
    text(out, if frame.is_named() { &frame.function } else { "" });
    text(out, frame.file.as_deref().unwrap_or_default());
    out.number(frame.line.unwrap_or(0).into());
}

/// Reads what follows the definitions. Each sample comes with its process's index in the reader.
pub(crate) fn read(
    mut input: BodyReader<'_>,
    defined: &ChunkIds,
) -> Option<Vec<(usize, StackSample)>> {
    fn entry<T: Clone>(input: &mut BodyReader<'_>, table: &[T]) -> Option<T> {
        table.get(input.number_as::<usize>()?).cloned()
    }
    let modules = input.list(|input| {
        let (path, build_id) = (input.text()?, input.bytes()?.into());
        Some(Arc::new(NativeModule { path, build_id }))
    })?;
    let frames = input.list(|input| {
        let (module, address) = (entry(input, &modules)?, input.number()?);
        read_frame(input, NativeFrame { module, address, ..NativeFrame::default() }).map(Arc::new)
    })?;
    let mut frames_left = MAX_CHUNK_WORDS;
    let stacks = input.list(|input| {
        let (number, count) = (input.number()?, input.number_as()?);
        frames_left = frames_left.checked_sub(count)?;
        let ends = [StackEnd::Complete, StackEnd::TooDeep, StackEnd::Unreadable];
        let end = ends.into_iter().find(|&end| end as u64 == number).unwrap_or_default();
        let frames = (0..count).map(|_| entry(input, &frames)).collect::<Option<_>>()?;
        Some(Arc::new(NativeStack { frames, end }))
    })?;
    let mut calls = vec![None];
    calls.extend(input.list(|input| {
        let (name, kind, target) = (input.text()?, input.text()?, input.text()?);
        Some(Some(Arc::new(BlockedCall { name, kind, target })))
    })?);
    let threads = input.list(|input| {
        Some((entry(input, &defined.processes)?, input.number_as()?, Arc::from(input.text()?)))
    })?;
    let mut last_ns = 0;
    input.list(|input| {
        let (process, tid, thread_name) = entry(input, &threads)?;
        let (time_ns, weight_ns) = (input.delta(&mut last_ns)?, input.number()?);
        let (blocked, stack) = (entry(input, &calls)?, entry(input, &stacks)?);
        Some((process, StackSample { tid, thread_name, time_ns, weight_ns, blocked, stack }))
    })
}

/// Adds to `frame` the fields that follow its address.
fn read_frame(input: &mut BodyReader<'_>, mut frame: NativeFrame) -> Option<NativeFrame> {
    let (number, codes) = (input.number()?, [Code::Own, Code::Dependency, Code::Standard]);
    frame.code = codes.into_iter().find(|&code| code as u64 == number).unwrap_or_default();
    frame.is_inlined = input.flag()?;
    frame.function = Some(input.text()?).filter(|name| !name.is_empty()).unwrap_or(frame.function);
    frame.file = Some(input.text()?).filter(|file| !file.is_empty());
    frame.line = Some(input.number_as()?).filter(|&line| line != 0);
    Some(frame)
}
