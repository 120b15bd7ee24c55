//! A site: the static behind one probe, which looks up its switch and event id on first use.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use super::span_name;
use crate::format::catalog::{
    Entry, EventKind, MAX_FILE_BYTES, MAX_MODULE_BYTES, MAX_NAME_BYTES, MAX_SCHEMA_BYTES, Notes,
    option,
};
use crate::format::file::word;
use crate::format::switch;
use crate::producer::file::recorder::Recorder;
use crate::text::filter::Filter;
use crate::text::prefix;

/// The switch of every site that is not bound to a file. `UNBOUND` sends probes to `startup`, which
/// disables this switch if `RUNTIME_EVENTS_START` is not set.
pub(crate) static IDLE: AtomicU8 = AtomicU8::new(switch::UNBOUND);

#[derive(Clone, Copy)]
pub enum Name {
    Literal(&'static str),
    /// Returns a raw `type_name`, which `span_name::clean` turns into the name.
    Path(fn() -> &'static str),
    /// A name, and the module of its `tracing` callsite. The reference keeps every site small.
    InModule(&'static (&'static str, &'static str)),
    /// A name, a unit and the summary of a doc comment.
    Documented(&'static [&'static str; 3]),
}

/// Writes a schema without allocating, and returns its length, or `None` if it does not fit.
pub type Describe = fn(&mut [u8]) -> Option<usize>;

#[derive(Clone, Copy)]
pub(crate) enum SiteSchema {
    Described(Describe),
    Bytes(&'static [u8]),
    /// Known only when the site fires, and possibly different each time.
    Late,
}

pub struct Site {
    /// The name's switch in the file, or else `IDLE`. Neither is ever unmapped.
    switch: AtomicPtr<AtomicU8>,
    /// The event's id. With a late schema, the bits above the id hold its `Describe`'s address.
    pub(crate) event: AtomicU64,
    name: Name,
    schema: SiteSchema,
    file: &'static str,
    line: u32,
    pub(crate) kind: EventKind,
    /// The bits of `option`.
    flags: u8,
    pub(crate) is_refused: AtomicBool,
}

impl Site {
    /// A span whose fields have no nameable type. Its event id comes from `event_for`.
    pub const fn with_late_schema(name: Name, file: &'static str, line: u32) -> Self {
        Self::new(name, EventKind::Span, SiteSchema::Late, file, line)
    }

    /// Starts with its switch off, unless the filter asks for it.
    #[must_use]
    pub const fn disabled(mut self) -> Self {
        self.flags |= option::DISABLED;
        self
    }

    /// Tells readers that the value identifies something, and is not an amount.
    #[must_use]
    pub const fn id(mut self) -> Self {
        self.flags |= option::ID;
        self
    }

    /// Whether the declaration has `id`, `disabled` or `unit`.
    pub(crate) fn has_options(&self) -> bool {
        self.flags != 0 || matches!(self.name, Name::Documented([_, unit, _]) if !unit.is_empty())
    }

    pub(crate) const fn new(
        name: Name,
        kind: EventKind,
        schema: SiteSchema,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self {
            switch: AtomicPtr::new(ptr::from_ref(&IDLE).cast_mut()),
            event: AtomicU64::new(0),
            name,
            schema,
            file,
            line,
            kind,
            flags: 0,
            is_refused: AtomicBool::new(false),
        }
    }

    #[inline(always)]
    pub(crate) fn switch_state(&self) -> u8 {
        // ORDERING: pairs with the Release store in `point_at`, so the event id is the new file's.
        let switch = self.switch.load(Acquire);
        // SAFETY: the pointer came from a `&'static AtomicU8`.
        unsafe { &*switch }.load(Relaxed)
    }

    pub(crate) fn point_at(&self, switch: &'static AtomicU8) {
        // ORDERING: pairs with the Acquire load in `switch_state`.
        self.switch.store(ptr::from_ref(switch).cast_mut(), Release);
    }

    /// Counts this site, once, as one whose event did not fit in the catalog.
    pub(crate) fn refuse(&self, recorder: &Recorder) {
        if !self.is_refused.swap(true, Relaxed) {
            recorder.count(word::EVENTS_REFUSED, 1);
        }
    }

    /// Adds the site to the file's catalog, and returns its switch and its event's id.
    pub(crate) fn publish<'a>(&self, recorder: &'a Recorder) -> Option<(&'a AtomicU8, u16)> {
        // A site that was refused may fit later, for example in a forked child's file.
        self.publish_with(recorder, self.schema).inspect(|_| self.is_refused.store(false, Relaxed))
    }

    pub(crate) fn publish_with<'a>(
        &self,
        recorder: &'a Recorder,
        schema: SiteSchema,
    ) -> Option<(&'a AtomicU8, u16)> {
        let (catalog, storage) = (&recorder.catalog, &recorder.storage);
        self.with_entry(|entry| {
            let switch = catalog.name(storage, entry, Filter(recorder.settings.filter))?;
            let event = |schema: &[u8]| {
                let entry = Entry { switch, schema, ..entry };
                let id = catalog.event(storage, entry)?;
                recorder.history().inspect(|history| history.declare(id, &entry));
                Some(id)
            };
            let id = match schema {
                SiteSchema::Late => 0,
                SiteSchema::Bytes(bytes) => event(bytes)?,
                // Most schemas fit the small buffer, which is safe on a signal handler's stack.
                SiteSchema::Described(describe) => with_described::<512>(describe, &event)
                    .or_else(|| with_described::<MAX_SCHEMA_BYTES>(describe, &event))??,
            };
            Some((storage.switches().get(usize::from(switch))?, id))
        })
    }

    pub(crate) fn with_entry<R>(&self, action: impl FnOnce(Entry<'_>) -> R) -> R {
        let cleaned;
        let mut notes = Notes { flags: self.flags, ..Notes::default() };
        let (name, module) = match self.name {
            Name::Literal(name) => (name, ""),
            Name::InModule(&pair) => pair,
            Name::Documented(&[name, unit, doc]) => {
                notes = Notes { unit, doc, ..notes };
                (name, "")
            }
            Name::Path(path) => {
                cleaned = span_name::clean(path());
                (cleaned.as_str(), "")
            }
        };
        action(Entry {
            kind: self.kind,
            switch: 0,
            name: prefix(name, MAX_NAME_BYTES),
            file: path_end(self.file, MAX_FILE_BYTES),
            line: self.line,
            schema: &[],
            module: path_end(module, MAX_MODULE_BYTES),
            notes,
        })
    }
}

/// Keeps the end of a long path, which is more informative than its start.
fn path_end(path: &str, max_bytes: usize) -> &str {
    let mut starts = path.len().saturating_sub(max_bytes)..;
    starts.find_map(|start| path.get(start..)).unwrap_or_default()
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
