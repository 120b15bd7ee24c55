//! Eio's events, which OCaml's files give only as names and bytes.

use std::borrow::Cow;
use std::sync::Arc;

use runtime_events::tools::{DerivedEvents, DerivedRecord, Event, Origin};
use runtime_events::{EventPayload, Record, RecordKind};
use rustc_hash::FxHashMap;

const PREFIX: &str = "eio.";

/// Identifies a fiber, a context or an object. OCaml 5.3 writes only the low 32 bits of an int
/// event, so only those of an id in a payload are compared.
pub type Id = u32;

pub enum Message<'a> {
    CreateFiber {
        id: i64,
        context: i64,
    },
    CreateContext {
        id: i64,
        kind: &'static str,
    },
    CreateObject {
        id: i64,
        kind: &'static str,
    },
    Name {
        id: i64,
        name: Cow<'a, str>,
    },
    Error {
        id: i64,
        error: Cow<'a, str>,
    },
    Log(Cow<'a, str>),
    EnterSpan(Cow<'a, str>),
    SuspendFiber(Cow<'a, str>),
    ExitSpan,
    ExitContext,
    Fiber(Id),
    ExitFiber(Id),
    TryGet(Id),
    Get(Id),
    Put(Id),
    DomainSpawn {
        parent: Id,
    },
    SuspendDomain,
    /// Records are missing, or one that others pair with is malformed.
    Interruption,
    /// The program paused or resumed recording, on all domains.
    Pause,
}

impl<'a> Message<'a> {
    /// `None` if a record of an OCaml program is not Eio's, or does not have Eio's encoding.
    pub fn of(record: &Record<'a>) -> Option<Self> {
        if record.kind() == RecordKind::Lifecycle {
            return matches!(record.name(), "ring_pause" | "ring_resume").then_some(Self::Pause);
        }
        let name = record.name().strip_prefix(PREFIX)?;
        match (record.kind(), name) {
            (RecordKind::Custom, "create_cc") => {
                Self::of_payload(name, record.bytes()).or(Some(Self::Interruption))
            }
            (RecordKind::Custom, _) => Self::of_payload(name, record.bytes()),
            (RecordKind::Int, _) => Self::of_id(name, record.int()? as Id),
            (RecordKind::Unit, "exit_span") => Some(Self::ExitSpan),
            (RecordKind::Unit, "exit_cc") => Some(Self::ExitContext),
            (RecordKind::Begin, "suspend_domain") => Some(Self::SuspendDomain),
            _ => None,
        }
    }

    fn of_id(name: &str, id: Id) -> Option<Self> {
        Some(match name {
            "fiber" => Self::Fiber(id),
            "exit_fiber" => Self::ExitFiber(id),
            "try_get" => Self::TryGet(id),
            "get" => Self::Get(id),
            "put" => Self::Put(id),
            "domain_spawn" => Self::DomainSpawn { parent: id },
            _ => return None,
        })
    }

    fn of_payload(name: &str, bytes: &'a [u8]) -> Option<Self> {
        // Eio cuts a long text at any byte.
        let text = String::from_utf8_lossy;
        match name {
            "log" => return Some(Self::Log(text(bytes))),
            "enter_span" => return Some(Self::EnterSpan(text(bytes))),
            "suspend_fiber" => return Some(Self::SuspendFiber(text(bytes))),
            _ => {}
        }
        let (id, rest) = bytes.split_first_chunk()?;
        let id = i64::from_le_bytes(*id);
        Some(match (name, rest) {
            ("create_fiber", _) => {
                Self::CreateFiber { id, context: i64::from_le_bytes(rest.try_into().ok()?) }
            }
            ("create_cc", &[code]) => Self::CreateContext { id, kind: context_kind(code) },
            ("create_obj", &[code]) => Self::CreateObject { id, kind: object_kind(code) },
            ("name", _) => Self::Name { id, name: text(rest) },
            ("error", _) => Self::Error { id, error: text(rest) },
            _ => return None,
        })
    }
}

pub const ROOT: &str = "root";
pub const MUTEX: &str = "mutex";
pub const OBJECT: &str = "object";

fn context_kind(code: u8) -> &'static str {
    match code {
        3 => "switch",
        4 => "protect",
        5 => "sub",
        6 => ROOT,
        7 => "any",
        _ => "context",
    }
}

fn object_kind(code: u8) -> &'static str {
    match code {
        15 => "promise",
        16 => "semaphore",
        18 => "stream",
        19 => MUTEX,
        _ => OBJECT,
    }
}

/// Whether this is one of Eio's events that only say what the spans of its fibers show.
pub fn is_shown_by_spans(event: &Event) -> bool {
    event.origin() == Origin::User
        && matches!(
            event.name().strip_prefix(PREFIX),
            Some(
                "create_fiber"
                    | "fiber"
                    | "suspend_fiber"
                    | "exit_fiber"
                    | "create_cc"
                    | "exit_cc"
                    | "enter_span"
                    | "exit_span"
            )
        )
}

/// Eio's events with schemas, by name.
#[derive(Default)]
pub struct Schemas(FxHashMap<Box<str>, Arc<Event>>);

impl Schemas {
    /// Writes `record` to `out` with named fields, and returns its event. `None` if it has no fields.
    pub fn decode(
        &mut self,
        (record, message): (&Record<'_>, &Message<'_>),
        events: &mut DerivedEvents,
        out: &mut DerivedRecord,
    ) -> Option<Arc<Event>> {
        let (name, time_ns) = (record.name(), record.time_ns());
        let (numbers, text): (&[_], Option<(&str, &str)>) = match message {
            Message::CreateFiber { id, context } => (&[("id", *id), ("context", *context)], None),
            Message::CreateContext { id, kind } | Message::CreateObject { id, kind } => {
                (&[("id", *id)], Some(("type", kind)))
            }
            Message::Name { id, name } => (&[("id", *id)], Some(("name", name))),
            Message::Error { id, error } => (&[("id", *id)], Some(("error", error))),
            Message::Log(message) => (&[], Some(("message", message))),
            Message::EnterSpan(name) => (&[], Some(("name", name))),
            Message::SuspendFiber(operation) => (&[], Some(("operation", operation))),
            _ if record.kind() == RecordKind::Int => {
                out.set_int(time_ns, record.int()? as i64);
                return Some(self.event(name, || events.id(name)));
            }
            _ => return None,
        };
        out.set_fields(time_ns, None, |payload| {
            numbers.iter().for_each(|(_, number)| number.encode(payload));
            text.iter().for_each(|(_, text)| text.encode(payload));
        });
        Some(self.event(name, || {
            let numbers = numbers.iter().map(|&(field, _)| (field, i64::TYPE));
            let fields = numbers.chain(text.map(|(field, _)| (field, String::TYPE)));
            events.custom(name, &Vec::from_iter(fields))
        }))
    }

    fn event(&mut self, name: &str, make: impl FnOnce() -> Arc<Event>) -> Arc<Event> {
        match self.0.get(name) {
            Some(known) => Arc::clone(known),
            None => Arc::clone(self.0.entry(name.into()).or_insert_with(make)),
        }
    }
}
