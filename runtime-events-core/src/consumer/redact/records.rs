//! Rewrites the items of a pass.

use std::sync::Arc;

use super::Redaction;
use super::history::Events;
use super::plan::{Action, Plan};
use crate::format::catalog::EventKind;
use crate::format::record::{Header, flag, optional, ty};
use crate::format::ring::BLOCK_WORDS;
use crate::format::schema::reserved::REDACTED_TEXT;
use crate::format::{WORD_BYTES, bytes_of, pack_words};
use crate::model::{
    BlockedCall, Event, EventAddress, Frame, Item, Record, RecordKind, StackSample, SyncRecord,
    addresses_in,
};
use crate::payload::{FieldPath, Value};

/// A rewritten payload may be longer than the original, but its record must fit in a block.
const MAX_PAYLOAD_BYTES: usize = (BLOCK_WORDS - 16) * WORD_BYTES;
const FLAG_BITS: u64 = 0xff;
/// The name by which a glob selects the file or the peer that a sampled thread was blocked on.
const BLOCKED_TARGET: &str = "blocked.target";

/// What a rewritten item borrows.
#[derive(Default)]
pub(crate) struct Buffers {
    words: Vec<u64>,
    payload: Vec<u8>,
    plan: Option<Arc<Plan>>,
    frames: Vec<Frame>,
    sample: Option<StackSample>,
}

impl Redaction {
    /// Rewrites an item. Gives a record back if it first needs something of the reader: the events
    /// that a wake names, or [a catalog](Self::needs_catalog).
    #[inline]
    pub(crate) fn item<'a>(
        &mut self,
        item: Item<'a>,
        buffers: &'a mut Buffers,
    ) -> Result<Item<'a>, Record<'a>> {
        Ok(match item {
            Item::Record(record) => match self.known_plan(record.event).map(|plan| &**plan) {
                Some(Plan { action: Action::Keep, is_wake: false, .. }) => item,
                Some(Plan { is_wake: false, .. }) => {
                    Item::Record(self.record(record, &Events::new(), buffers))
                }
                _ => return Err(record),
            },
            Item::Sync(sync) => {
                sync.frames.clone_into(&mut buffers.frames);
                self.frames(&mut buffers.frames);
                Item::Sync(SyncRecord { frames: &buffers.frames, ..sync })
            }
            Item::Sample(thread, sample) => match self.redacted_call(sample) {
                Some(call) => {
                    let sample = StackSample { blocked: Some(Arc::new(call)), ..sample.clone() };
                    Item::Sample(thread, buffers.sample.insert(sample))
                }
                None => item,
            },
            Item::CpuSample(_) | Item::Gap(_) => item,
        })
    }

    fn redacted_call(&mut self, sample: &StackSample) -> Option<BlockedCall> {
        // The target of a lock is the name of a static, and so is code.
        let has_data = |call: &&BlockedCall| !call.target.is_empty() && call.kind != "lock";
        let call = sample.blocked.as_deref().filter(has_data)?;
        let (rules, path) = (self.globs.rules("", false), FieldPath::of(BLOCKED_TARGET));
        let redacted = || BlockedCall { target: REDACTED_TEXT.into(), ..call.clone() };
        rules.redacts(&path, &mut self.findings).then(redacted)
    }

    /// The events whose payloads a record has copies of.
    pub(crate) fn copied_events(&mut self, record: &Record<'_>) -> Vec<EventAddress> {
        let detail = self.plan(record.event).is_wake.then(|| detail(record.event, record.bytes()));
        detail.flatten().map(|(_, words)| addresses_in(&words).collect()).unwrap_or_default()
    }

    /// `events` are those of [`copied_events`](Self::copied_events) that are known.
    pub(crate) fn record<'a>(
        &mut self,
        record: Record<'a>,
        events: &Events,
        buffers: &'a mut Buffers,
    ) -> Record<'a> {
        let Buffers { words, payload, plan, .. } = buffers;
        let plan = &**plan.insert(self.plan(record.event));
        let (event, bytes) = (plan.twin.as_ref().unwrap_or(record.event), record.bytes());
        let is_span = event.kind() == EventKind::Span;
        let is_unchanged = matches!(plan.action, Action::Keep) && !plan.is_wake;
        let has_no_fields = record.kind() != RecordKind::Begin || plan.twin.is_none();
        if is_unchanged || is_span && bytes.is_empty() && has_no_fields {
            return Record::new(record.words, event, record.thread);
        }
        payload.clear();
        let mut is_kept = !record.omitted() && self.payload(plan, bytes, false, payload);
        if is_kept {
            is_kept = (!plan.is_wake || self.rewrite_detail(event, events, payload).is_some())
                && payload.len() <= MAX_PAYLOAD_BYTES;
            self.findings.left_out += u64::from(!is_kept);
        }
        payload.truncate(if is_kept { payload.len() } else { 0 });

        let old = record.header();
        let ty = if event.kind() == EventKind::Custom { ty::EXTENDED_CUSTOM } else { old.ty() };
        // A damaged record may be too short for the optional words in its header.
        let start = record.words.get(..old.payload_index());
        let bits = old.0 & (FLAG_BITS | start.map_or(0, |_| optional::ALL));
        words.clear();
        words.extend(start.unwrap_or(&[0, record.time_ns()]));
        words.extend(pack_words(payload));
        let header = Header::new(ty, old.id()).with(bits).with_small(payload.len() as u64);
        words[0] = header.with(if is_kept { 0 } else { flag::OMITTED }).with_words(words.len()).0;
        Record::new(words, event, record.thread)
    }

    /// Rewrites the fields that a wake has copied from its waker's spans.
    fn rewrite_detail(
        &mut self,
        wake: &Event,
        events: &Events,
        payload: &mut Vec<u8>,
    ) -> Option<()> {
        let (start, words) = detail(wake, payload)?;
        let rewritten = self.parts(&words, events);
        payload.truncate(start);
        payload.extend(u16::try_from(rewritten.len() * WORD_BYTES).ok()?.to_le_bytes());
        payload.extend(bytes_of(&rewritten));
        Some(())
    }
}

/// Where the last field of a wake starts, and its words. `None` unless that field is `detail`.
fn detail(wake: &Event, payload: &[u8]) -> Option<(usize, Vec<u64>)> {
    let Value::Struct(fields) = wake.schema()?.decode(payload).ok()? else { return None };
    let (name, Value::Bytes(bytes)) = fields.last()? else { return None };
    let count = u16::try_from(bytes.len()).ok()?.to_le_bytes();
    let before = payload.strip_suffix(&bytes[..])?.strip_suffix(&count)?;
    (&**name == "detail").then(|| (before.len(), pack_words(bytes).collect()))
}
