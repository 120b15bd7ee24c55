//! A reader's events, and the table that finds one from a record's header.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use super::{EventAddress, Origin, name_hash};
use crate::format::catalog::EventKind;
use crate::payload::{DecodeError, EventPayload, Plan, Schema, kind_of};

/// The most entries in `Declaration::other_schemas`.
pub(crate) const MAX_OTHER_SCHEMAS: usize = 8;

/// An event as a file declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    /// `None` if the file has only a name, and therefore no schema either.
    pub(crate) kind: Option<EventKind>,
    pub(crate) switch: u16,
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) schema: Vec<u8>,
    /// The other schemas that the process has declared under this name.
    pub(crate) other_schemas: Vec<Vec<u8>>,
}

impl Declaration {
    pub(crate) fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}

/// An event of one process.
#[derive(Debug)]
pub struct Event {
    pub(crate) declared: Declaration,
    pub(crate) address: EventAddress,
    pub(crate) schema: Result<Schema, DecodeError>,
    pub(crate) is_signed: bool,
    key: usize,
    pub(crate) name_hash: u32,
    /// The address of the first [`TagKey`](super::TagKey) whose type was found to decode these
    /// payloads without conversion, or 0.
    pub(crate) cached_tag: AtomicUsize,
    /// Prevents `key` from being reused for another name.
    _lease: Arc<()>,
    /// The first plan made, which the fast path finds with one comparison.
    first_plan: OnceLock<(TypeId, Plan)>,
    plans: PlanList,
}

/// How a type is matched to an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Match {
    Event,
    Span,
    TypeName,
}

/// `None` if a match by type name finds a different type.
type MatchResult = Option<Result<Plan, DecodeError>>;

/// One entry for each type that the event was decoded as. There is rarely more than one.
#[derive(Debug, Default)]
struct PlanList(OnceLock<Box<(TypeId, MatchResult, PlanList)>>);

impl Event {
    fn new(address: EventAddress, declared: Declaration, key: usize, lease: Arc<()>) -> Self {
        let (origin, kind) = address.class();
        let schema = match (origin, declared.kind) {
            (Origin::Counter, _) => Schema::of::<u64>(),
            (_, None) => Ok(Schema::assumed(kind)),
            (_, Some(_)) => Schema::parse(&declared.schema),
        };
        Self {
            key,
            _lease: lease,
            is_signed: schema.as_ref().is_ok_and(Schema::is_signed),
            name_hash: name_hash(&declared.name),
            cached_tag: AtomicUsize::new(0),
            declared,
            address,
            schema,
            first_plan: OnceLock::new(),
            plans: PlanList::default(),
        }
    }

    /// An event that has no declared name is named after its id, such as `phase#57`.
    #[inline]
    pub fn name(&self) -> &str {
        &self.declared.name
    }

    /// A small number shared by all of a reader's events with the same name, kind and origin.
    #[inline]
    pub fn key(&self) -> usize {
        self.key
    }

    /// An event with another name and this event's key. It does not prevent reuse of the key.
    pub fn placeholder(&self, name: &str) -> Self {
        let declared = Declaration::named(name.into());
        Self::new(self.address, declared, self.key, Arc::default())
    }

    pub fn kind(&self) -> EventKind {
        self.address.class().1
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        self.address.class().0
    }

    /// The source file that declares the event. Empty if unknown.
    pub fn file(&self) -> &str {
        &self.declared.file
    }

    /// The line of the declaration, or 0 if unknown.
    pub fn line(&self) -> u32 {
        self.declared.line
    }

    /// The payload's type, if there is a payload and the file describes it.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref().ok().filter(|_| !self.declared.schema.is_empty())
    }

    /// The cached plan for decoding as `P`. `None` if `by` compares type names and they differ.
    #[inline]
    pub(crate) fn plan<P: EventPayload>(&self, by: Match) -> Result<Option<&Plan>, DecodeError> {
        let key = match by {
            Match::Event => TypeId::of::<P::Of<'static>>(),
            Match::Span => TypeId::of::<(Match, P::Of<'static>)>(),
            Match::TypeName => TypeId::of::<(Match, Match, P::Of<'static>)>(),
        };
        match self.first_plan.get() {
            Some((known, plan)) if *known == key => Ok(Some(plan)),
            _ => self.find_plan(key, by, Self::make_plan::<P>),
        }
    }

    #[inline(never)]
    fn find_plan(
        &self,
        key: TypeId,
        by: Match,
        make: fn(&Self, Match) -> MatchResult,
    ) -> Result<Option<&Plan>, DecodeError> {
        let mut list = &self.plans;
        let result = loop {
            let entry = list.0.get_or_init(|| Box::new((key, make(self, by), PlanList::default())));
            if entry.0 == key {
                break &entry.1;
            }
            list = &entry.2;
        };
        let plan = result.as_ref().map(|plan| plan.as_ref().map_err(Clone::clone)).transpose()?;
        Ok(plan.inspect(|&plan| _ = self.first_plan.get_or_init(|| (key, plan.clone()))))
    }

    fn make_plan<P: EventPayload>(&self, by: Match) -> MatchResult {
        let result = match by {
            Match::TypeName => Plan::by_type_name::<P>(self.schema.as_ref().ok()?)?,
            Match::Span => self.plan_for_kind::<P>(EventKind::Span),
            Match::Event => self.plan_for_kind::<P>(kind_of::<P>()),
        };
        Some(result.map_err(|error| error.in_event(self.name())))
    }

    fn plan_for_kind<P: EventPayload>(&self, kind: EventKind) -> Result<Plan, DecodeError> {
        // The schemas decide among the other kinds: appending a field turns a unit into a custom.
        let wants_span = kind == EventKind::Span;
        if wants_span != (self.kind() == EventKind::Span) {
            return Err(DecodeError::custom(if wants_span {
                "the type declares a span, but the recorded event is not one"
            } else {
                "the recorded event is a span, but the type does not declare one"
            }));
        }
        let plan = Plan::new::<P>(self.schema.as_ref().map_err(Clone::clone)?)?;
        let own = Schema::of::<P>()?;
        // An event without fields is published with no schema at all.
        let published = if kind_of::<P>() == EventKind::Unit { &[] } else { own.as_bytes() };
        if !plan.is_exact() && self.declared.other_schemas.iter().any(|other| other == published) {
            let cause = "the program declares this name twice, and this record has the other type";
            return Err(DecodeError::custom(cause));
        }
        Ok(plan)
    }
}

type NameAndClass = (String, (Origin, EventKind));

/// Creates events and assigns their keys.
#[derive(Debug, Default)]
pub(crate) struct KeyAllocator {
    /// Each key, with the lease that its events share.
    assigned: HashMap<NameAndClass, (usize, Arc<()>)>,
    freed: Vec<usize>,
    /// The size of `assigned` after the last sweep.
    len_after_sweep: usize,
}

impl KeyAllocator {
    /// Frees the keys that no event uses. Sweeps only once the number of keys has doubled.
    pub(crate) fn free_unused(&mut self) {
        if self.assigned.len() > 2 * self.len_after_sweep {
            self.assigned.retain(|_, (key, lease)| {
                let is_used = Arc::strong_count(lease) > 1;
                self.freed.extend((!is_used).then_some(*key));
                is_used
            });
            self.len_after_sweep = self.assigned.len();
        }
    }

    pub(crate) fn event(&mut self, address: EventAddress, declared: Declaration) -> Arc<Event> {
        let unused = self.assigned.len();
        let entry = self.assigned.entry((declared.name.clone(), address.class()));
        let (key, lease) =
            entry.or_insert_with(|| (self.freed.pop().unwrap_or(unused), Arc::default()));
        Arc::new(Event::new(address, declared, *key, Arc::clone(lease)))
    }
}

/// The events of one process that the reader has seen so far.
#[derive(Debug, Default)]
pub(crate) struct EventTable(Vec<Option<Arc<Event>>>);

impl EventTable {
    #[inline]
    pub(crate) fn get(&self, address: EventAddress) -> Option<&Arc<Event>> {
        self.at(usize::from(address.0))
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> Option<&Arc<Event>> {
        self.0.get(index)?.as_ref()
    }

    pub(crate) fn insert(&mut self, event: Arc<Event>) {
        let index = usize::from(event.address.0);
        self.0.resize(self.0.len().max(index + 1), None);
        self.0[index] = Some(event);
    }

    /// How many bytes the table would grow by to hold an event at `address`.
    #[cfg(feature = "recordings")]
    pub(crate) fn growth_for(&self, address: EventAddress) -> usize {
        usize::from(address.0).saturating_sub(self.0.len()) * size_of::<Arc<Event>>()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.0.iter().flatten()
    }
}
