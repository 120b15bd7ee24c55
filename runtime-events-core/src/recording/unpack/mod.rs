//! Unpacks the columns of one record chunk into each ring's segments.

pub(crate) mod ahead;

use super::definitions::Outline;
use super::pack::{MAX_PAYLOAD_NUMBERS, OpenBegins, PreviousValues, SHAPE_BITS};
use super::wire::BodyReader;
use crate::format::WORD_BYTES;
use crate::format::record::{Header, PREFIX_WORDS, custom_length_mark, internal, optional, ty};
use crate::format::recording::{MAX_CHUNK_WORDS, step, tail};
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, FrameLabel, sync};
use crate::model::{
    EventAddress, GapCause, GapInfo, Origin, Segment, UNKNOWN_DURATION, build_sync,
};

/// The most words that a record has, apart from a payload that is stored as bytes.
const MAX_NUMBERS: usize =
    PREFIX_WORDS + optional::ALL.count_ones() as usize + MAX_PAYLOAD_NUMBERS + 1;

/// The records of a chunk.
#[derive(Debug)]
pub(crate) struct Unpacked {
    /// The length of the definitions that the body starts with.
    definition_bytes: usize,
    pub(crate) parts: Vec<RingPart>,
    pub(crate) latest_ns: u64,
}

/// One ring's part of a chunk.
#[derive(Debug, Default)]
pub(crate) struct RingPart {
    /// The numbers in the run of the ring and of its process.
    pub(crate) ring: u64,
    pub(crate) process_number: u64,
    /// The process's index in the reader, which the reader fills in.
    pub(crate) process: usize,
    pub(crate) tid: u32,
    pub(crate) name: String,
    pub(crate) records_before: u64,
    /// Counted records in this part, including those in gaps.
    pub(crate) records: u64,
    pub(crate) segments: Vec<Segment>,
    /// The first `len` words are the segment that is being built. The rest are room for more.
    words: Vec<u64>,
    len: usize,
    time_ns: u64,
    begins: OpenBegins,
    sample: [u64; 3],
}

impl RingPart {
    /// At least this many words after the segment's end.
    #[inline(always)]
    fn room(&mut self, words: usize) -> &mut [u64] {
        if self.words.len() < self.len + words {
            self.grow(words);
        }
        &mut self.words[self.len..][..words]
    }

    #[cold]
    fn grow(&mut self, words: usize) {
        self.words.resize(self.len + words.max(self.len.min(BLOCK_WORDS)), 0);
    }

    fn extend(&mut self, words: &[u64]) {
        self.room(words.len()).copy_from_slice(words);
        self.len += words.len();
    }

    fn end_segment(&mut self) {
        if self.len > 0 {
            self.segments.push(Segment::Built(self.words[..self.len].to_vec()));
            self.len = 0;
        }
    }
}

struct ShapeReader<'a> {
    header: Header,
    process_number: u64,
    tail: u8,
    optional_words: usize,
    previous: PreviousValues,
    column: BodyReader<'a>,
}

/// `None` if the body is malformed.
pub(crate) fn unpack(body: &[u8]) -> Option<Unpacked> {
    let mut input = BodyReader(body);
    let defined = &Outline::read(&mut input)?;
    let definition_bytes = body.len() - input.0.len();
    let mut parts = input.list(|input| {
        Some(RingPart {
            ring: input.number()?,
            process_number: *defined.processes.get(input.number_as::<usize>()?)?,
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
    for part in &mut parts {
        part.end_segment();
        part.words = Vec::new();
    }
    Some(Unpacked { definition_bytes, parts, latest_ns })
}

fn read_shape<'a>(input: &mut BodyReader<'_>, defined: &Outline) -> Option<ShapeReader<'a>> {
    let &(process_number, address) = defined.events.get(input.number_as::<usize>()?)?;
    let ty = input.number_as().filter(|&ty| ty <= ty::CUSTOM)?;
    let header = Header::new(ty, address.id()).with(input.number()? & SHAPE_BITS);
    (EventAddress::of(header) == Some(address)).then_some(ShapeReader {
        header,
        process_number,
        tail: input.number_as()?,
        optional_words: header.payload_index() - PREFIX_WORDS,
        previous: PreviousValues::default(),
        column: BodyReader(&[]),
    })
}

/// This function and those below return the number of ring words that the item expands to.
#[inline(always)]
fn unpack_record(shape: &mut ShapeReader<'_>, part: &mut RingPart) -> Option<usize> {
    part.room(MAX_NUMBERS);
    let (mut header, mut column, time_ns) = (shape.header, shape.column, part.time_ns);
    let (previous, begins) = (&mut shape.previous, &mut part.begins);
    let words: &mut [u64; MAX_NUMBERS] = part.words[part.len..].first_chunk_mut()?;
    let mut len = PREFIX_WORDS + shape.optional_words;
    words[1] = time_ns;
    for (word, previous) in words[PREFIX_WORDS..len].iter_mut().zip(&mut previous.optional) {
        *word = column.delta(previous)?;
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
                let index = header.optional_index(optional::DURATION)?;
                words.copy_within(index..len, index + 1);
                words[index] = duration_ns;
                len += 1;
            }
        }
        (_, tail::INT) => {
            words[len] = column.delta(&mut previous.payload[0])?;
            len += 1;
        }
        (ty, tail) => {
            if matches!(ty, ty::BEGIN | ty::PHASE_BEGIN) {
                begins.0.push(time_ns);
            }
            let mut bytes = 0;
            if tail == tail::BYTES {
                let payload =
                    column.bytes().filter(|payload| payload.len() < BLOCK_WORDS * WORD_BYTES)?;
                bytes = payload.len();
                copy_padded(payload, &mut part.room(len + bytes / WORD_BYTES + 1)[len..]);
            } else if tail::WORDS.contains(&tail) {
                let previous = &mut previous.payload[..=usize::from(tail - tail::WORDS.start)];
                for (word, previous) in words[len..].iter_mut().zip(previous) {
                    *word = column.delta(previous)?;
                    bytes += WORD_BYTES;
                }
            }
            header = header.with_small(bytes as u64);
            if ty == ty::CUSTOM {
                let last = &mut part.words[part.len + len + bytes / WORD_BYTES];
                *last = custom_length_mark(bytes) | if bytes % WORD_BYTES == 0 { 0 } else { *last };
                len += bytes / WORD_BYTES + 1;
            } else {
                len += bytes.div_ceil(WORD_BYTES);
            }
        }
    }
    part.words[part.len] = header.with_words(len).0;
    part.len += len;
    part.records = part.records.wrapping_add(header.is_counted().into());
    shape.column = column;
    (len < BLOCK_WORDS && shape.process_number == part.process_number).then_some(len)
}

/// Copies `bytes` into little-endian words. The last of `words` gets what is left over, or 0.
#[inline(always)]
fn copy_padded(mut bytes: &[u8], words: &mut [u64]) {
    for word in words {
        *word = match bytes.split_first_chunk() {
            Some((whole, rest)) => {
                bytes = rest;
                u64::from_le_bytes(*whole)
            }
            None => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
    }
}

fn unpack_sync(
    input: &mut BodyReader<'_>,
    part: &mut RingPart,
    defined: &Outline,
) -> Option<usize> {
    let (tid, name, depth) = (input.number_as()?, input.text()?, input.number_as()?);
    let max_frames = (BLOCK_WORDS - 1 - sync::FRAMES) / FRAME_WORDS;
    let mut frames = Vec::new();
    for _ in 0..input.number_as().filter(|&count: &usize| count <= max_frames)? {
        let address = defined.events.get(input.number_as::<usize>()?)?.1;
        let phase = if address.class().0 == Origin::Phase { FrameLabel::PHASE } else { 0 };
        frames.extend([FrameLabel::new(address.id(), input.number()?).0 | phase, input.number()?]);
    }
    // As in a ring, a sync record starts a segment. Readers switch rings between segments.
    if part.len >= BLOCK_WORDS / 2 {
        part.end_segment();
    }
    let mut words = Vec::new();
    build_sync(&mut words, part.time_ns, (tid, &name), depth, &frames);
    part.extend(&words);
    Some(sync::FRAMES + frames.len())
}

fn unpack_sample(input: &mut BodyReader<'_>, part: &mut RingPart) -> Option<usize> {
    let totals = part.sample.get_mut(..input.number_as().filter(|&count: &usize| count > 0)?)?;
    let len = PREFIX_WORDS + totals.len();
    let header = Header::new(ty::INTERNAL, internal::SAMPLE).with_words(len);
    for total in totals {
        input.delta(total)?;
    }
    let (time_ns, [cpu_ns, voluntary, involuntary]) = (part.time_ns, part.sample);
    part.extend(&[header.0, time_ns, cpu_ns, voluntary, involuntary][..len]);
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
