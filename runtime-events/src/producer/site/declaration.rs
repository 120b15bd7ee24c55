//! A place in the program that records: a static that finds its switch and its id on first use.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use super::recorder::Recorder;
use super::{IS_COMPILED_IN, startup};
use crate::format::catalog::{
    Entry, EventKind, MAX_ENTRIES, MAX_FILE_BYTES, MAX_NAME_BYTES, MAX_SCHEMA_BYTES,
};
use crate::format::file::word;
use crate::format::switch;
use crate::text::prefix;
use crate::{span_name, sys};

/// The name of a site's event.
#[derive(Clone, Copy)]
pub enum Name {
    /// As written.
    Literal(&'static str),
    /// A raw `type_name`, yet to be cleaned.
    Path(fn() -> &'static str),
}

/// Writes a schema without allocating, and returns its length, or `None` if it does not fit.
pub type Describe = fn(&mut [u8]) -> Option<usize>;

/// An event's id in this process's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId(pub(super) u16);

impl EventId {
    /// What `event_for` gives when the catalog is full. Only spans with fields can meet it.
    pub(super) const REFUSED: Self = Self(u16::MAX);
}

#[derive(Clone, Copy)]
pub(super) enum Schema {
    Described(Describe),
    Bytes(&'static [u8]),
    /// Known only when the site fires, and maybe different each time.
    Late,
}

/// One probe's declaration, and its link to the file.
pub struct Site {
    /// The name's switch in the file, or else `startup::IDLE`. Neither is ever unmapped.
    switch: AtomicPtr<AtomicU8>,
    /// The event's id. With a late schema, the address of its `Describe` stands above the id.
    event: AtomicU64,
    name: Name,
    schema: Schema,
    file: &'static str,
    line: u32,
    kind: EventKind,
    is_refused: AtomicBool,
}

impl Site {
    /// A site whose payload `describe` tells, or that has none.
    #[must_use]
    pub const fn new(
        name: Name,
        kind: EventKind,
        describe: Option<Describe>,
        file: &'static str,
        line: u32,
    ) -> Self {
        let schema = match describe {
            Some(describe) => Schema::Described(describe),
            None => Schema::Bytes(&[]),
        };
        Self::with_schema(name, kind, schema, file, line)
    }

    /// A span whose fields have no type to name. It takes its id from `event_for`.
    #[must_use]
    pub const fn with_late_schema(name: Name, file: &'static str, line: u32) -> Self {
        Self::with_schema(name, EventKind::Span, Schema::Late, file, line)
    }

    pub(super) const fn with_schema(
        name: Name,
        kind: EventKind,
        schema: Schema,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self {
            switch: AtomicPtr::new(ptr::from_ref(&startup::IDLE).cast_mut()),
            event: AtomicU64::new(0),
            name,
            schema,
            file,
            line,
            kind,
            is_refused: AtomicBool::new(false),
        }
    }

    /// Whether the site records now.
    #[inline(always)]
    pub fn enabled(&'static self) -> bool {
        if !IS_COMPILED_IN {
            return false;
        }
        // ORDERING: pairs with the Release store in `point_at`, so that the id is the new file's.
        let switch = self.switch.load(Acquire);
        // SAFETY: it was made from a `&'static AtomicU8`.
        let state = unsafe { &*switch }.load(Relaxed);
        state <= switch::ON && (state == switch::ON || self.bind())
    }

    /// The site's event, once `enabled` was true.
    #[inline(always)]
    pub fn event(&self) -> EventId {
        EventId(self.event.load(Relaxed) as u16)
    }

    /// The event with the site's name and this schema, once `enabled` was true.
    #[inline]
    pub fn event_for(&'static self, describe: Describe) -> EventId {
        // ORDERING: pairs with the Release store in `bind_late`, so that the event is published.
        let id = self.event.load(Acquire) ^ late_key(describe);
        if id < MAX_ENTRIES as u64 { EventId(id as u16) } else { self.bind_late(describe) }
    }

    #[cold]
    #[inline(never)]
    fn bind(&'static self) -> bool {
        let _errno = sys::KeptErrno::new();
        let records = if self.kind == EventKind::Span { 2 } else { 1 };
        let Some(recorder) = startup::recorder() else {
            self.point_at(&startup::IDLE);
            startup::count_if_starting(records);
            return false;
        };
        let published = if self.is_refused.load(Relaxed) { None } else { self.publish(recorder) };
        let Some((switch, event)) = published else {
            self.refuse(recorder);
            if !recorder.is_paused()
                && self.with_entry(|entry| recorder.catalog.filter.includes(entry.name))
            {
                recorder.count(word::DROPPED_NO_EVENT, records);
            }
            return false;
        };
        self.event.store(event.into(), Relaxed);
        self.point_at(switch);
        switch.load(Relaxed) == switch::ON
    }

    #[cold]
    #[inline(never)]
    fn bind_late(&'static self, describe: Describe) -> EventId {
        let _errno = sys::KeptErrno::new();
        let Some(recorder) = startup::recorder() else { return EventId::REFUSED };
        let id = recorder.catalog.shortcut(ptr::from_ref(self).addr(), describe as usize, || {
            self.publish_with(recorder, Schema::Described(describe)).map(|(_, id)| id)
        });
        let Some(id) = id else {
            self.refuse(recorder);
            return EventId::REFUSED;
        };
        // ORDERING: pairs with the Acquire load in `event_for`.
        self.event.store(late_key(describe) | u64::from(id), Release);
        EventId(id)
    }

    fn point_at(&self, switch: &'static AtomicU8) {
        // ORDERING: pairs with the Acquire load in `enabled`.
        self.switch.store(ptr::from_ref(switch).cast_mut(), Release);
    }

    /// Notes in the file, once, that it has no room for this site's event.
    pub(super) fn refuse(&self, recorder: &Recorder) {
        if !self.is_refused.swap(true, Relaxed) {
            recorder.count(word::EVENTS_REFUSED, 1);
        }
    }

    /// Lists the site in the file, and returns its switch and its event's id.
    pub(super) fn publish<'a>(&self, recorder: &'a Recorder) -> Option<(&'a AtomicU8, u16)> {
        // A refusal ends when there is room after all, as in a forked child's file.
        self.publish_with(recorder, self.schema).inspect(|_| self.is_refused.store(false, Relaxed))
    }

    fn publish_with<'a>(
        &self,
        recorder: &'a Recorder,
        schema: Schema,
    ) -> Option<(&'a AtomicU8, u16)> {
        let (catalog, storage) = (&recorder.catalog, &recorder.storage);
        self.with_entry(|entry| {
            let switch = catalog.name(storage, entry)?;
            let event = |schema: &[u8]| catalog.event(storage, Entry { switch, schema, ..entry });
            let id = match schema {
                Schema::Late => 0,
                Schema::Bytes(bytes) => event(bytes)?,
                // Most schemas fit the small buffer, which suits a signal handler's stack.
                Schema::Described(describe) => with_described::<512>(describe, &event)
                    .or_else(|| with_described::<MAX_SCHEMA_BYTES>(describe, &event))??,
            };
            Some((storage.switches().get(usize::from(switch))?, id))
        })
    }

    fn with_entry<R>(&self, action: impl FnOnce(Entry<'_>) -> R) -> R {
        let cleaned;
        let name = match self.name {
            Name::Literal(name) => prefix(name, MAX_NAME_BYTES),
            Name::Path(path) => {
                cleaned = span_name::clean(path());
                cleaned.as_str()
            }
        };
        // The end of a long path says more than its start.
        let mut starts = self.file.len().saturating_sub(MAX_FILE_BYTES)..;
        let file = starts.find_map(|start| self.file.get(start..)).unwrap_or_default();
        action(Entry { kind: self.kind, switch: 0, name, file, line: self.line, schema: &[] })
    }
}

#[inline(always)]
fn late_key(describe: Describe) -> u64 {
    (describe as usize as u64).wrapping_mul(MAX_ENTRIES as u64)
}

#[inline(never)]
fn with_described<const BYTES: usize>(
    describe: Describe,
    action: &dyn Fn(&[u8]) -> Option<u16>,
) -> Option<Option<u16>> {
    let mut buffer = [0; BYTES];
    let len = describe(&mut buffer)?;
    Some(action(buffer.get(..len)?))
}
