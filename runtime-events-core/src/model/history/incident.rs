//! An incident: a slow or failed span that the history has kept, with its path and its cause.

use std::sync::Arc;

use super::fields::{Events, KeptFields, fields_in};
use super::wake::{self, WakeHop};
use crate::format::bytes_of;
use crate::format::history::parts::{Calls, Cause, Culprit, Step, kind, parts};
use crate::format::record::flag;
use crate::format::ring::FrameLabel;
use crate::model::{Event, EventAddress};

#[derive(Clone, Debug)]
pub struct KeptStep {
    pub event: Arc<Event>,
    pub fields: Vec<KeptFields>,
    pub instance: Option<u64>,
    /// The thread on which it ended.
    pub tid: u32,
    pub begin_ns: u64,
    pub end_ns: u64,
    /// The time of its last record.
    pub recorded_ns: u64,
    /// The time in its slow children, of which the next step is one.
    pub children_ns: u64,
    /// The time on a thread, outside those children.
    pub self_ns: u64,
    pub busy_ns: Option<u64>,
    pub polls: u64,
    pub allocated_bytes: Option<u64>,
    /// The [`id`](super::Totals::id) of its totals, or 0.
    pub totals: u32,
    /// It and its siblings of the same name. The default for the first step.
    pub calls: Calls,
    flags: u16,
}

#[derive(Clone, Debug)]
pub struct KeptFrame {
    pub event: Arc<Event>,
    pub fields: Vec<KeptFields>,
}

/// A thread's name and open spans, outermost first. The middle of a deep stack is missing.
#[derive(Clone, Debug, Default)]
pub struct KeptThread {
    pub name: Option<String>,
    pub frames: Vec<KeptFrame>,
}

#[derive(Clone, Debug)]
pub struct Incident {
    /// From the span down to the one that took its time. Never empty.
    pub steps: Vec<KeptStep>,
    /// About the last step. A span that failed quickly has the default.
    pub cause: Cause,
    /// The commonest of the last step's short calls.
    pub short_call: Option<Arc<Event>>,
    pub culprit: Option<(Culprit, KeptThread)>,
    /// The wake that ended the last step's longest wait. Empty if none was recorded.
    pub wake: Vec<WakeHop>,
    /// The thread on which the first step ended, with the spans around that step.
    pub around: KeptThread,
}

impl KeptStep {
    /// The same for two steps of one process exactly if they are the same instance.
    pub fn identity(&self) -> (u64, u64) {
        Self::identity_of(self.begin_ns, self.instance, self.tid)
    }

    pub fn identity_of(begin_ns: u64, instance: Option<u64>, tid: u32) -> (u64, u64) {
        (begin_ns, instance.map_or(tid.into(), |instance| instance | 1 << 63))
    }

    fn has(&self, flag: u64) -> bool {
        u64::from(self.flags) & flag != 0
    }

    pub fn failed(&self) -> bool {
        self.has(flag::FAILED)
    }

    pub fn cancelled(&self) -> bool {
        self.has(flag::CANCELLED)
    }

    pub fn panicked(&self) -> bool {
        self.has(flag::PANICKED)
    }

    /// Whether its fields found no room.
    pub fn lacks_fields(&self) -> bool {
        self.has(Step::LACKS_FIELDS.into())
    }

    /// Whether some levels between the previous step and this one were left out.
    pub fn follows_gap(&self) -> bool {
        self.has(Step::AFTER_GAP.into())
    }

    fn new(step: Step, event: Arc<Event>, calls: Calls, shift_ns: i64) -> Self {
        let begin_ns = step.begin_ns.saturating_add_signed(shift_ns);
        let end_ns = begin_ns.saturating_add(step.duration_ns);
        Self {
            event,
            fields: Vec::new(),
            instance: Some(FrameLabel(step.label).instance()).filter(|&instance| instance != 0),
            tid: step.tid,
            begin_ns,
            end_ns,
            recorded_ns: end_ns.saturating_add(step.delay_ns),
            children_ns: step.children_ns,
            self_ns: step.self_ns.min(end_ns - begin_ns),
            busy_ns: (step.flags & Step::BUSY_UNKNOWN == 0).then_some(step.busy_ns),
            polls: step.polls,
            allocated_bytes: Some(step.allocated).filter(|&bytes| bytes != 0),
            totals: step.tally,
            calls,
            flags: step.flags,
        }
    }
}

impl Incident {
    /// `None` if the words are damaged. Parts of unknown kinds are skipped.
    pub(super) fn decode(words: &[u64], events: &Events, shift_ns: i64) -> Option<Self> {
        let event_of = |label: u64| events.get(&EventAddress::of_frame(FrameLabel(label))).cloned();
        let (mut steps, mut calls, mut cause) = (Vec::new(), Calls::default(), Cause::default());
        // Frames belong to the thread that was named last: the culprit's, and then the step's own.
        let (mut culprit, mut threads) = (None, Vec::<KeptThread>::new());
        let mut wake = Vec::new();
        for part in parts(words) {
            match part.kind {
                kind::CALLS => calls = Calls::read(part)?,
                kind::STEP => {
                    let step = Step::read(part)?;
                    steps.push(KeptStep::new(step, event_of(step.label)?, calls, shift_ns));
                }
                kind::CAUSE => cause = Cause::read(part)?,
                kind::WAKE => wake = wake::decode(part.rest, events, shift_ns),
                kind::CULPRIT | kind::AROUND => {
                    culprit = culprit.or(Culprit::read(part).filter(|_| threads.is_empty()));
                    threads.push(KeptThread::default());
                }
                kind::THREAD_NAME => {
                    let name = bytes_of(part.rest).split(|&byte| byte == 0).next()?;
                    threads.last_mut()?.name = Some(String::from_utf8_lossy(name).into());
                }
                kind::FRAME => {
                    let frame = KeptFrame { event: event_of(part.value)?, fields: Vec::new() };
                    threads.last_mut()?.frames.push(frame);
                }
                kind::FIELDS => {
                    let (span, fields) = match threads.last_mut() {
                        Some(thread) => {
                            thread.frames.last_mut().map(|last| (&last.event, &mut last.fields))
                        }
                        None => steps.last_mut().map(|last| (&last.event, &mut last.fields)),
                    }?;
                    fields.extend(fields_in(part, span.address, events));
                }
                _ => {}
            }
        }
        let around = threads.pop().filter(|_| !steps.is_empty())?;
        let culprit = culprit.map(|culprit: Culprit| {
            let [begin_ns, end_ns] =
                [culprit.begin_ns, culprit.end_ns].map(|ns| ns.saturating_add_signed(shift_ns));
            Culprit { begin_ns, end_ns, ..culprit }
        });
        let short_call =
            event_of(cause.short_call.into()).filter(|_| cause.has(Cause::NAMES_SHORT_CALL));
        Some(Self { steps, cause, short_call, culprit: culprit.zip(threads.pop()), wake, around })
    }
}
