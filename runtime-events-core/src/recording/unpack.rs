//! Unpacks the columns of one record chunk into each ring's segments.

use std::mem;

use super::definitions::ChunkIds;
use super::pack::{OpenBegins, PreviousValues, SHAPE_BITS};
use super::wire::BodyReader;
use crate::format::record::{Header, PREFIX_WORDS, custom_length_mark, internal, optional, ty};
use crate::format::recording::{MAX_CHUNK_WORDS, step, tail};
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, FrameLabel, sync};
use crate::format::{WORD_BYTES, pack_words};
use crate::model::{
    EventAddress, GapCause, GapInfo, Origin, Segment, UNKNOWN_DURATION, build_sync,
};

/// One ring's part of a chunk.
#[derive(Debug, Default)]
pub(crate) struct RingPart {
    /// The ring's number in the run, and its process's index in the reader.
    pub(crate) ring: u64,
    pub(crate) process: usize,
    pub(crate) tid: u32,
    pub(crate) name: String,
    pub(crate) records_before: u64,
    /// Counted records in this part, including those in gaps.
    pub(crate) records: u64,
    pub(crate) segments: Vec<Segment>,
    words: Vec<u64>,
    time_ns: u64,
    begins: OpenBegins,
    sample: [u64; 3],
}

impl RingPart {
    fn end_segment(&mut self) {
        if !self.words.is_empty() {
            self.words.shrink_to_fit();
            self.segments.push(Segment::Built(mem::take(&mut self.words)));
        }
    }
}

struct ShapeReader<'a> {
    header: Header,
    process: usize,
    tail: u8,
    optional_words: usize,
    previous: PreviousValues,
    column: BodyReader<'a>,
}

/// `input` is the body after its definitions. Returns each ring's part, and the latest timestamp.
pub(crate) fn unpack(
    mut input: BodyReader<'_>,
    defined: &ChunkIds,
) -> Option<(Vec<RingPart>, u64)> {
    let mut parts = input.list(|input| {
        Some(RingPart {
            ring: input.number()?,
            process: *defined.processes.get(input.number_as::<usize>()?)?,
            records_before: input.number()?,
            tid: input.number_as()?,
            name: input.text()?,
            ..RingPart::default()
        })
    })?;
    let mut shapes = input.list(|input| read_shape(input, defined))?;
    let [mut steps, mut times, mut others] =
        [input.bytes()?, input.bytes()?, input.bytes()?].map(BodyReader);
    for shape in &mut shapes {
        shape.column = BodyReader(input.bytes()?);
    }

    let (mut current, mut words, mut latest_ns) = (0, 0, 0);
    while !steps.0.is_empty() {
        let step = steps.number()?;
        if step == step::CHANGE_RING {
            current = others.number_as()?;
            continue;
        }
        let part: &mut RingPart = parts.get_mut(current)?;
        part.time_ns = part.time_ns.wrapping_add(times.number()?);
        latest_ns = latest_ns.max(part.time_ns);
        words += match step {
            step::SYNC => unpack_sync(&mut others, part, defined)?,
            step::SAMPLE => unpack_sample(&mut others, part)?,
            step::GAP => unpack_gap(&mut others, part)?,
            _ => {
                let shape = usize::try_from(step - step::FIRST_SHAPE).ok()?;
                unpack_record(shapes.get_mut(shape)?, part)?
            }
        };
        if words > MAX_CHUNK_WORDS {
            return None;
        }
    }
    parts.iter_mut().for_each(RingPart::end_segment);
    Some((parts, latest_ns))
}

fn read_shape<'a>(input: &mut BodyReader<'_>, defined: &ChunkIds) -> Option<ShapeReader<'a>> {
    let (process, event) = defined.events.get(input.number_as::<usize>()?)?;
    let ty = input.number_as().filter(|&ty| ty <= ty::CUSTOM)?;
    let header = Header::new(ty, event.address.id()).with(input.number()? & SHAPE_BITS);
    (EventAddress::of(header) == Some(event.address)).then_some(ShapeReader {
        header,
        process: *process,
        tail: input.number_as()?,
        optional_words: header.payload_index() - PREFIX_WORDS,
        previous: PreviousValues::default(),
        column: BodyReader(&[]),
    })
}

/// This function and those below return the number of ring words that the item expands to.
#[inline]
fn unpack_record(shape: &mut ShapeReader<'_>, part: &mut RingPart) -> Option<usize> {
    let ShapeReader { previous, column, .. } = shape;
    let RingPart { words, begins, time_ns, .. } = part;
    let (mut header, start) = (shape.header, words.len());
    words.extend([0, *time_ns]);
    for previous in &mut previous.optional[..shape.optional_words] {
        words.push(column.delta(previous)?);
    }
    match (header.ty(), shape.tail) {
        (ty::END | ty::PHASE_END, tail) => {
            let duration_ns = match tail {
                tail::PAIRED => time_ns.wrapping_sub(begins.0.pop()?),
                tail::DURATION => {
                    column.number().inspect(|&ns| begins.forget(time_ns.wrapping_sub(ns)))?
                }
                _ => UNKNOWN_DURATION,
            };
            if duration_ns <= Header::MAX_SMALL {
                header = header.with_small(duration_ns);
            } else {
                header = header.with(optional::DURATION);
                words.insert(start + header.optional_index(optional::DURATION)?, duration_ns);
            }
        }
        (_, tail::INT) => words.push(column.delta(&mut previous.payload[0])?),
        (ty, tail) => {
            if matches!(ty, ty::BEGIN | ty::PHASE_BEGIN) {
                begins.0.push(*time_ns);
            }
            let mut len = 0;
            if tail == tail::BYTES {
                let bytes =
                    column.bytes().filter(|bytes| bytes.len() < BLOCK_WORDS * WORD_BYTES)?;
                words.extend(pack_words(bytes));
                len = bytes.len();
            } else if tail::WORDS.contains(&tail) {
                for previous in &mut previous.payload[..=usize::from(tail - tail::WORDS.start)] {
                    words.push(column.delta(previous)?);
                    len += WORD_BYTES;
                }
            }
            header = header.with_small(len as u64);
            if ty == ty::CUSTOM {
                words.extend((len % WORD_BYTES == 0).then_some(0));
                *words.last_mut()? |= custom_length_mark(len);
            }
        }
    }
    let len = words.len() - start;
    words[start] = header.with_words(len).0;
    part.records = part.records.wrapping_add(header.is_counted().into());
    (len < BLOCK_WORDS && shape.process == part.process).then_some(len)
}

fn unpack_sync(
    input: &mut BodyReader<'_>,
    part: &mut RingPart,
    defined: &ChunkIds,
) -> Option<usize> {
    let (tid, name, depth) = (input.number_as()?, input.text()?, input.number_as()?);
    let max_frames = (BLOCK_WORDS - 1 - sync::FRAMES) / FRAME_WORDS;
    let mut frames = Vec::new();
    for _ in 0..input.number_as().filter(|&count: &usize| count <= max_frames)? {
        let address = defined.events.get(input.number_as::<usize>()?)?.1.address;
        let phase = if address.class().0 == Origin::Phase { FrameLabel::PHASE } else { 0 };
        frames.extend([FrameLabel::new(address.id(), input.number()?).0 | phase, input.number()?]);
    }
    // As in a ring, a sync record starts a segment. Readers switch rings between segments.
    if part.words.len() >= BLOCK_WORDS / 2 {
        part.end_segment();
        part.words.reserve(BLOCK_WORDS);
    }
    build_sync(&mut part.words, part.time_ns, (tid, &name), depth, &frames);
    Some(sync::FRAMES + frames.len())
}

fn unpack_sample(input: &mut BodyReader<'_>, part: &mut RingPart) -> Option<usize> {
    let totals = part.sample.get_mut(..input.number_as().filter(|&count: &usize| count > 0)?)?;
    let len = PREFIX_WORDS + totals.len();
    let header = Header::new(ty::INTERNAL, internal::SAMPLE).with_words(len);
    part.words.extend([header.0, part.time_ns]);
    for total in totals {
        part.words.push(input.delta(total)?);
    }
    Some(len)
}

fn unpack_gap(input: &mut BodyReader<'_>, part: &mut RingPart) -> Option<usize> {
    let causes = [GapCause::BeforeAttach, GapCause::FellBehind, GapCause::Damaged];
    let cause = *causes.get(input.number_as::<usize>()?)?;
    let missing = GapInfo { cause, records: input.number()?, words: input.number()? };
    part.records = part.records.wrapping_add(missing.records);
    part.end_segment();
    part.segments.push(Segment::Gap(missing));
    Some(sync::FRAMES)
}
