//! Events as a reader knows them, and the table that finds one from a record's header.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use super::{EventAddress, Origin, name_hash};
use crate::format::catalog::EventKind;
use crate::payload::{DecodeError, EventPayload, Plan, Schema, kind_of};

/// How many other schemas of one name an event is told of.
pub(crate) const MAX_RIVALS: usize = 8;

/// What a file says of an event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    /// `None` where the file has only a name, and so no schema either.
    pub(crate) kind: Option<EventKind>,
    pub(crate) switch: u16,
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) schema: Vec<u8>,
    /// The other schemas that the process has declared under this name.
    pub(crate) rivals: Vec<Vec<u8>>,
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
    /// The address of the first [`TagKey`](super::TagKey) whose type has proved to read its payloads
    /// as they are, or 0.
    pub(crate) plain_reader: AtomicUsize,
    /// Keeps the key from going to another name.
    _lease: Arc<()>,
    /// The first plan that was made, where the fast path finds it with one comparison.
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

/// `None` where a match by type name finds another type.
type MatchResult = Option<Result<Plan, DecodeError>>;

/// One entry for each type that the event was decoded as, which is rarely more than one.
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
            plain_reader: AtomicUsize::new(0),
            declared,
            address,
            schema,
            first_plan: OnceLock::new(),
            plans: PlanList::default(),
        }
    }

    /// The event's name. An id that nothing names gives one like `phase#57`.
    #[inline]
    #[must_use]
    pub fn name(&self) -> &str {
        &self.declared.name
    }

    /// A small number that is the same for all of a reader's events of one name, kind and origin.
    #[inline]
    #[must_use]
    pub fn key(&self) -> usize {
        self.key
    }

    /// An event of another name that has this one's key, but does not keep it from being reused.
    #[must_use]
    pub fn stand_in(&self, name: &str) -> Self {
        let declared = Declaration::named(name.into());
        Self::new(self.address, declared, self.key, Arc::default())
    }

    /// What its records carry.
    #[must_use]
    pub fn kind(&self) -> EventKind {
        self.address.class().1
    }

    /// Who defined it.
    #[inline]
    #[must_use]
    pub fn origin(&self) -> Origin {
        self.address.class().0
    }

    /// The source file that declares it, or nothing.
    #[must_use]
    pub fn file(&self) -> &str {
        &self.declared.file
    }

    /// The line there, or 0.
    #[must_use]
    pub fn line(&self) -> u32 {
        self.declared.line
    }

    /// Its payload's type, if it has a payload and the file describes it.
    #[must_use]
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref().ok().filter(|_| !self.declared.schema.is_empty())
    }

    /// How to read the payload as a `P`; `None` if a match by type name finds another type. The
    /// work is done once.
    #[inline]
    pub(crate) fn plan<P: EventPayload>(&self, by: Match) -> Result<Option<&Plan>, DecodeError> {
        let key = match by {
            Match::Event => TypeId::of::<P::Of<'static>>(),
            Match::Span => TypeId::of::<(Match, P::Of<'static>)>(),
            Match::TypeName => TypeId::of::<(Match, Match, P::Of<'static>)>(),
        };
        match self.first_plan.get() {
            Some((known, plan)) if *known == key => Ok(Some(plan)),
            _ => self.find_plan(key, by, Self::judge::<P>),
        }
    }

    #[inline(never)]
    fn find_plan(
        &self,
        key: TypeId,
        by: Match,
        judge: fn(&Self, Match) -> MatchResult,
    ) -> Result<Option<&Plan>, DecodeError> {
        let mut list = &self.plans;
        let verdict = loop {
            let entry =
                list.0.get_or_init(|| Box::new((key, judge(self, by), PlanList::default())));
            if entry.0 == key {
                break &entry.1;
            }
            list = &entry.2;
        };
        let plan = verdict.as_ref().map(|it| it.as_ref().map_err(Clone::clone)).transpose()?;
        Ok(plan.inspect(|&plan| _ = self.first_plan.get_or_init(|| (key, plan.clone()))))
    }

    fn judge<P: EventPayload>(&self, by: Match) -> MatchResult {
        let verdict = match by {
            Match::TypeName => Plan::by_type_name::<P>(self.schema.as_ref().ok()?)?,
            Match::Span => self.judge_declared::<P>(EventKind::Span),
            Match::Event => self.judge_declared::<P>(kind_of::<P>()),
        };
        Some(verdict.map_err(|error| error.in_event(self.name())))
    }

    fn judge_declared<P: EventPayload>(&self, kind: EventKind) -> Result<Plan, DecodeError> {
        // Between the other kinds the schemas decide: appending a field turns a unit into a custom.
        if (kind == EventKind::Span) != (self.kind() == EventKind::Span) {
            let (found, wanted) =
                if kind == EventKind::Span { ("no", "one") } else { ("a", "none") };
            let cause = format!("it is recorded as {found} span, but declared here as {wanted}");
            return Err(DecodeError::custom(cause));
        }
        let plan = Plan::new::<P>(self.schema.as_ref().map_err(Clone::clone)?)?;
        let own = Schema::of::<P>()?;
        // An event without fields is published with no schema at all.
        let published = if kind_of::<P>() == EventKind::Unit { &[] } else { own.as_bytes() };
        if !plan.is_exact() && self.declared.rivals.iter().any(|rival| rival == published) {
            let cause =
                "the program declares this name twice, and this record is of the other type";
            return Err(DecodeError::custom(cause));
        }
        Ok(plan)
    }
}

type NameAndClass = (String, (Origin, EventKind));

/// Makes events, and gives them their keys.
#[derive(Debug, Default)]
pub(crate) struct KeyAllocator {
    /// Each with the lease that its events share.
    given: HashMap<NameAndClass, (usize, Arc<()>)>,
    freed: Vec<usize>,
    /// How many were left when they were last gone through.
    survivors: usize,
}

impl KeyAllocator {
    /// Takes back the keys of which no event is left, once enough new ones make it worth a look.
    pub(crate) fn free_unused(&mut self) {
        if self.given.len() > 2 * self.survivors {
            self.given.retain(|_, (key, lease)| {
                let is_used = Arc::strong_count(lease) > 1;
                self.freed.extend((!is_used).then_some(*key));
                is_used
            });
            self.survivors = self.given.len();
        }
    }

    pub(crate) fn event(&mut self, address: EventAddress, declared: Declaration) -> Arc<Event> {
        let unused = self.given.len();
        let entry = self.given.entry((declared.name.clone(), address.class()));
        let (key, lease) =
            entry.or_insert_with(|| (self.freed.pop().unwrap_or(unused), Arc::default()));
        Arc::new(Event::new(address, declared, *key, Arc::clone(lease)))
    }
}

/// The events of one process that have been met so far.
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

    /// The bytes by which an event at this address would make the table grow.
    #[cfg(feature = "recordings")]
    pub(crate) fn growth_for(&self, address: EventAddress) -> usize {
        usize::from(address.0).saturating_sub(self.0.len()) * size_of::<Arc<Event>>()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.0.iter().flatten()
    }
}
