//! Rewrites the lists of parts in a history or a wake.
//!
//! A recording saves these lists as they are, so the copy has only the bytes that this release
//! understands: no padding, no unknown parts, and no words after the known ones.

use std::collections::HashMap;
use std::sync::Arc;

use super::Redaction;
use crate::format::history::INCIDENT_WORDS;
use crate::format::history::parts::{CUT, Part, first_word, kind, parts};
use crate::format::history::wake::NATIVE_FRAMES;
use crate::format::{WORD_BYTES, bytes_of, pack_words};
use crate::model::{Event, EventAddress, History, Listing, fields_address, span_address};

/// The most words after a part's first.
const MAX_REST_WORDS: usize = u8::MAX as usize - 1;

pub(crate) type Events = HashMap<EventAddress, Arc<Event>>;

impl Redaction {
    /// `catalog` is the process's, as it was declared.
    pub(crate) fn history(&mut self, history: &mut History, catalog: &[Listing]) {
        self.keys(history, catalog);
        for words in history.open_spans.iter_mut().chain(&mut history.incidents) {
            *words = self.parts(words, &history.events).into();
        }
        history.events.values_mut().for_each(|event| self.replace_event(event));
    }

    pub(super) fn parts(&mut self, words: &[u64], events: &Events) -> Vec<u64> {
        // Fields may grow, but a list must stay within what readers accept.
        self.parts_within(words, events, 4 * INCIDENT_WORDS, true)
    }

    /// Leaves out the fields that would end after `max_words`.
    fn parts_within(
        &mut self,
        words: &[u64],
        events: &Events,
        max_words: usize,
        may_have_wake: bool,
    ) -> Vec<u64> {
        let (mut out, mut span) = (Vec::with_capacity(words.len()), None);
        for part in parts(words) {
            span = span_address(part).or(span);
            let known = |count: usize| part.rest[..count.min(part.rest.len())].to_vec();
            let (value, rest) = match part.kind {
                kind::FIELDS => {
                    let event = span.and_then(|span| events.get(&fields_address(part, span)?));
                    self.fields(part, event, max_words.saturating_sub(out.len() + 1))
                }
                kind::WAKE if may_have_wake => {
                    (part.value, self.parts_within(part.rest, events, MAX_REST_WORDS / 2, false))
                }
                kind::THREAD_NAME => {
                    let name = bytes_of(part.rest).split(|&byte| byte == 0).next();
                    (part.value, pack_words(name.unwrap_or_default()).collect())
                }
                kind::STEP => (part.value, known(7)),
                kind::CULPRIT => (part.value, known(5)),
                kind::OPEN => (part.value, known(4)),
                kind::CAUSE | kind::HOP | kind::FRAME => (part.value, known(3)),
                kind::CALLS => (part.value, known(1)),
                kind::AROUND => (part.value, known(0)),
                kind::NATIVE => (part.value, known(NATIVE_FRAMES.div_ceil(2))),
                _ => continue,
            };
            if rest.len() <= MAX_REST_WORDS {
                out.push(first_word(part.kind, value, rest.len()));
                out.extend(rest);
            }
        }
        out
    }

    /// The value and the further words of a part of fields. Those that cannot be rewritten, or do
    /// not fit in `max_words`, are cut to nothing.
    fn fields(
        &mut self,
        part: Part<'_>,
        event: Option<&Arc<Event>>,
        max_words: usize,
    ) -> (u64, Vec<u64>) {
        let ((id, len), cut) = (part.payload(), part.value & CUT);
        let mut payload = Vec::new();
        let is_kept = match (event, bytes_of(part.rest).get(..len)) {
            (_, Some([])) if cut != 0 => false,
            (Some(event), Some(bytes)) => {
                let plan = self.plan(event);
                let is_empty = bytes.is_empty() && plan.twin.is_none();
                is_empty || self.payload(&plan, bytes, cut != 0, &mut payload)
            }
            _ => false,
        };
        if !is_kept || payload.len() > max_words.min(MAX_REST_WORDS) * WORD_BYTES {
            return (u64::from(id) | CUT, Vec::new());
        }
        (u64::from(id) | (payload.len() as u64) << 16 | cut, pack_words(&payload).collect())
    }
}
