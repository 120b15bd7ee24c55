//! A wake as readers get it, from a `task.wake` record or from an incident.

use std::sync::Arc;

use super::fields::{Events, KeptFields, fields_in};
use crate::format::history::parts::{kind, parts};
use crate::format::history::wake::{Hop, WAKE_EVENT, frame, hops, read_native};
use crate::format::ring::FrameLabel;
use crate::format::{WORD_BYTES, bytes_of};
use crate::model::{Event, EventAddress, Origin, Record};
use crate::payload::Value;

/// A span of a waker.
#[derive(Clone, Debug)]
pub struct WakerSpan {
    pub event: Arc<Event>,
    pub fields: Vec<KeptFields>,
    /// 0 if it is not known.
    pub begin_ns: u64,
    /// For a span that had not ended, the time until the wake.
    pub duration_ns: u64,
    pub has_ended: bool,
    /// For a task that had ended, the instance that spawned it.
    pub spawner: Option<u64>,
    /// Whether some levels between the previous span and this one were left out.
    pub follows_gap: bool,
}

/// One wait, with its waker.
#[derive(Clone, Debug)]
pub struct WakeHop {
    pub hop: Hop,
    /// Offsets into the program's binary, innermost first.
    pub native: Vec<u32>,
    pub thread_name: Option<String>,
    /// Outermost first. Spans whose events are not known are missing.
    pub spans: Vec<WakerSpan>,
}

/// A wake whose spans have not been looked up yet.
#[derive(Clone, Debug)]
pub struct RawWake {
    words: Box<[u64]>,
    /// What to add to the times in `words` to get the reader's.
    shift_ns: i64,
}

/// The events of one process that a reader has met. A wake names spans by their ids.
#[derive(Debug, Default)]
pub struct KnownEvents(Events);

impl KnownEvents {
    pub fn insert(&mut self, event: &Arc<Event>) {
        self.0.entry(event.address).or_insert_with(|| Arc::clone(event));
    }
}

impl RawWake {
    pub fn is_event(event: &Event) -> bool {
        event.origin() == Origin::User && event.name() == WAKE_EVENT
    }

    /// `None` unless `record` is an intact `task.wake`.
    pub fn of(record: &Record<'_>) -> Option<Self> {
        let value = Self::is_event(record.event()).then(|| record.value().ok())??;
        let (Value::Bytes(bytes), delay_ns) = (value.get("detail")?, value.get("delay_ns")?) else {
            return None;
        };
        let word = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_le_bytes);
        let words: Box<[u64]> = bytes.chunks(WORD_BYTES).filter_map(word).collect();
        let woken_ns = record.time_ns().wrapping_sub(delay_ns.as_i128()? as u64);
        let shift_ns = woken_ns.wrapping_sub(hops(&words).next()?.0.woken_ns) as i64;
        // The clocks differ only across time namespaces. Less is the time taken to write the record.
        let is_same_clock = shift_ns.unsigned_abs() < 1_000_000_000;
        Some(Self { words, shift_ns: if is_same_clock { 0 } else { shift_ns } })
    }

    /// The task's own wait.
    pub fn first(&self) -> Hop {
        shifted(hops(&self.words).next().map(|(hop, _)| hop).unwrap_or_default(), self.shift_ns)
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.words)
    }

    pub fn decode(&self, events: &KnownEvents) -> Vec<WakeHop> {
        decode(&self.words, &events.0, self.shift_ns)
    }
}

fn shifted(hop: Hop, shift_ns: i64) -> Hop {
    Hop { woken_ns: hop.woken_ns.saturating_add_signed(shift_ns), ..hop }
}

pub(super) fn decode(words: &[u64], events: &Events, shift_ns: i64) -> Vec<WakeHop> {
    let decode_hop = |(hop, words): (Hop, &[u64])| {
        let (native, thread_name, spans) = Default::default();
        let mut out = WakeHop { hop: shifted(hop, shift_ns), native, thread_name, spans };
        let mut is_span_known = true;
        for part in parts(words) {
            match part.kind {
                kind::NATIVE => out.native = read_native(part).collect(),
                kind::THREAD_NAME => {
                    let name = bytes_of(part.rest).split(|&byte| byte == 0).next();
                    out.thread_name = name.map(|name| String::from_utf8_lossy(name).into());
                }
                kind::FRAME => {
                    let event = events.get(&EventAddress::of_frame(FrameLabel(part.value)));
                    let times = part.rest.first_chunk();
                    out.spans.extend(event.map(|event| WakerSpan {
                        event: Arc::clone(event),
                        fields: Vec::new(),
                        begin_ns: times.map_or(0, |[ns, _]| ns.saturating_add_signed(shift_ns)),
                        duration_ns: times.map_or(0, |&[_, ns]| ns),
                        spawner: part.rest.get(2).copied(),
                        has_ended: part.value & frame::ENDED != 0,
                        follows_gap: part.value & frame::AFTER_GAP != 0 || !is_span_known,
                    }));
                    is_span_known = event.is_some();
                }
                _ => {
                    if let Some(span) = out.spans.last_mut().filter(|_| is_span_known) {
                        span.fields.extend(fields_in(part, span.event.address, events));
                    }
                }
            }
        }
        out
    };
    hops(words).map(decode_hop).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::history::mix;
    use crate::format::history::parts::first_word;

    #[test]
    fn damaged_words_give_no_more_hops_and_frames_than_they_have_room_for() {
        let (mut state, mut hops_read) = (1, 0);
        let mut random = || {
            state = mix(state, 1);
            state
        };
        for _ in 0..2000 {
            let words = [(); 40].map(|()| match random() >> 62 {
                0 => random(),
                1 => u64::MAX,
                _ => {
                    first_word(3 + (random() >> 32) as u8 % 10, random(), (random() >> 61) as usize)
                }
            });
            let hops = decode(&words, &Events::new(), random() as i64);
            let frames: usize = hops.iter().map(|hop| hop.native.len()).sum();
            assert!(3 * hops.len() + frames / 2 <= words.len());
            hops_read += hops.len();
        }
        assert!(hops_read > 50);
    }
}
