//! Events and records that no program wrote, but that an analysis derives from those that one did.

use std::sync::Arc;

use super::open_files::Reader;
use crate::format::catalog::{EventKind, MAX_SCHEMA_BYTES};
use crate::format::record::{Header, flag, optional, ty};
use crate::model::{
    Declaration, Event, EventAddress, Frame, KeyAllocator, Meaning, Record, Thread,
};
use crate::payload::{Encoder, Type, describe_struct, with_encoded_by};

/// Makes events whose keys differ from those of all the reader's own.
#[derive(Debug)]
pub struct DerivedEvents(KeyAllocator);

impl DerivedEvents {
    pub fn span(&mut self, name: &str) -> Arc<Event> {
        self.event(ty::BEGIN, Declaration::named(name.into()))
    }

    /// An int event whose value identifies something.
    pub fn id(&mut self, name: &str) -> Arc<Event> {
        let meaning = Meaning { is_id: true, ..Meaning::default() };
        self.event(ty::INT, Declaration { meaning, ..Declaration::named(name.into()) })
    }

    /// A custom event whose payload is a struct of these fields.
    pub fn custom(&mut self, name: &str, fields: &[(&str, Type)]) -> Arc<Event> {
        let mut schema = vec![0; MAX_SCHEMA_BYTES];
        let len = describe_struct(&mut schema, "", fields.iter().copied()).unwrap_or(0);
        let (kind, schema) = (Some(EventKind::Custom), schema[..len].into());
        self.event(ty::CUSTOM, Declaration { kind, schema, ..Declaration::named(name.into()) })
    }

    fn event(&mut self, ty: u8, declared: Declaration) -> Arc<Event> {
        let address = EventAddress::of(Header::new(ty, 0)).expect("user events have addresses");
        self.0.event(address, declared)
    }
}

impl Reader {
    pub fn derived_events(&self) -> DerivedEvents {
        DerivedEvents(self.context.keys.sibling())
    }

    /// Adds derived spans, each with its ring, to what [`stacks`](Self::stacks) gives for a process.
    /// They replace those that were added before.
    pub fn set_derived_frames(&mut self, process: usize, frames: Vec<(usize, Frame)>) {
        self.processes[process].derived_frames = frames;
    }
}

/// What a derived record says about an async span.
#[derive(Clone, Copy, Debug)]
pub enum SpanStep {
    Begin { parent: Option<u64> },
    Resume,
    Suspend { poll_ns: u64 },
    End { poll_ns: u64, wall_ns: u64, busy_ns: Option<u64>, polls: u64, is_cancelled: bool },
}

/// A derived record, without its event and thread.
#[derive(Debug, Default)]
pub struct DerivedRecord(Vec<u64>);

impl DerivedRecord {
    pub fn set_step(&mut self, time_ns: u64, instance: u64, step: SpanStep) {
        use optional::{BUSY, DURATION, INSTANCE, PARENT, POLLS, WALL};
        let instance = (INSTANCE, Some(instance));
        match step {
            SpanStep::Begin { parent } => {
                self.start(ty::BEGIN, 0, time_ns, &[instance, (PARENT, parent.or(Some(0)))]);
            }
            SpanStep::Resume => self.start(ty::BEGIN, flag::CONTINUED, time_ns, &[instance]),
            SpanStep::Suspend { poll_ns } => {
                let words = [instance, (DURATION, Some(poll_ns))];
                self.start(ty::END, flag::CONTINUED, time_ns, &words);
            }
            SpanStep::End { poll_ns, wall_ns, busy_ns, polls, is_cancelled } => {
                let words = [
                    instance,
                    (DURATION, Some(poll_ns)),
                    (WALL, Some(wall_ns)),
                    (BUSY, busy_ns),
                    (POLLS, Some(polls)),
                ];
                let flags = if is_cancelled { flag::CANCELLED } else { 0 };
                self.start(ty::END, flags, time_ns, &words);
            }
        }
    }

    /// Makes this a custom record or, with an `instance`, that span's late fields.
    pub fn set_fields(
        &mut self,
        time_ns: u64,
        instance: Option<u64>,
        encode: impl Fn(&mut Encoder<'_>),
    ) {
        self.start(ty::EXTENDED_CUSTOM, 0, time_ns, &[(optional::INSTANCE, instance)]);
        with_encoded_by(encode, |payload| {
            self.0[0] = Header(self.0[0]).with_small(payload.len as u64).0;
            self.0.extend(payload.words);
        });
    }

    pub fn set_int(&mut self, time_ns: u64, value: i64) {
        self.start(ty::INT, 0, time_ns, &[]);
        self.0.push(value as u64);
    }

    /// Call one of the other methods first.
    pub fn record<'a>(&'a self, event: &'a Arc<Event>, thread: &'a Thread) -> Record<'a> {
        Record::new(&self.0, event, thread)
    }

    /// `optional` is in the order of its bits. The header gets no length: only a ring needs one.
    fn start(&mut self, ty: u8, flags: u64, time_ns: u64, optional: &[(u64, Option<u64>)]) {
        self.0.clear();
        self.0.extend([Header::new(ty, 0).with(flags).0, time_ns]);
        for &(bit, word) in optional {
            self.0[0] |= word.map_or(0, |_| bit);
            self.0.extend(word);
        }
    }
}
