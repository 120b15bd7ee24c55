//! A reader's events, and the table that finds one from a record's header.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::{EventAddress, Meaning, Origin, name_hash};
use crate::format::catalog::EventKind;
use crate::payload::{DecodeError, EventPayload, Measure, Plan, Schema, kind_of};

/// The most entries in `Declaration::other_schemas`.
pub(crate) const MAX_OTHER_SCHEMAS: usize = 8;

type ParsedSchema = Result<Schema, DecodeError>;

/// An event as a file declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    /// `None` if the file has only a name, and therefore no schema either.
    pub(crate) kind: Option<EventKind>,
    pub(crate) switch: u16,
    pub(crate) file: String,
    pub(crate) line: u32,
    /// The module of a `tracing` span's callsite. Empty for every other event.
    pub(crate) module: String,
    pub(crate) meaning: Meaning,
    pub(crate) schema: Arc<[u8]>,
    /// The other schemas that the process has declared under this name.
    pub(crate) other_schemas: Vec<Arc<[u8]>>,
}

impl Declaration {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}

/// An event of a process. Processes that declare the same event under the same id may share it.
#[derive(Debug)]
pub struct Event {
    pub(crate) declared: Declaration,
    pub(crate) address: EventAddress,
    pub(crate) schema: ParsedSchema,
    pub(crate) is_signed: bool,
    measure: Option<Measure>,
    has_otel_name: bool,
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
    /// OpenTelemetry's field for a name that is known only at run time.
    pub const OTEL_NAME: &str = "otel.name";

    /// `parsed` is the declared schema, or `None` if the file has only a name.
    #[cfg_attr(on_demand, inline)]
    fn new(
        address: EventAddress,
        declared: Declaration,
        parsed: Option<ParsedSchema>,
        (key, lease): (usize, Arc<()>),
    ) -> Self {
        let schema = match address.class() {
            (Origin::Counter, _) => Schema::of::<u64>(),
            (_, kind) => parsed.unwrap_or_else(|| Ok(Schema::assumed(kind))),
        };
        let is_measured = address.class().1 == EventKind::Custom && !declared.meaning.is_id;
        Self {
            key,
            measure: schema.as_ref().ok().filter(|_| is_measured).and_then(Schema::measure),
            _lease: lease,
            is_signed: schema.as_ref().is_ok_and(Schema::is_signed),
            has_otel_name: (declared.schema.windows(Self::OTEL_NAME.len()))
                .any(|bytes| bytes == Self::OTEL_NAME.as_bytes()),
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

    /// A small number shared by all of a reader's events with the same name, kind, origin, unit
    /// and `id` option. Each callsite of a `tracing` span has a key of its own.
    #[inline]
    pub fn key(&self) -> usize {
        self.key
    }

    /// An event with another name and this event's key. It does not prevent reuse of the key.
    #[cfg_attr(on_demand, inline)]
    pub fn placeholder(&self, name: &str) -> Self {
        let declared = Declaration::named(name.into());
        Self::new(self.address, declared, None, (self.key, Arc::default()))
    }

    /// This event with another type of payload. An int event becomes a custom one.
    #[cfg(feature = "recordings")]
    pub(crate) fn with_schema(&self, schema: &Schema) -> Self {
        let (address, kind) = match self.kind() {
            EventKind::Span => (self.address, EventKind::Span),
            _ => (EventAddress::of_late_fields(self.address.id()), EventKind::Custom),
        };
        let (kind, bytes) = (Some(kind), schema.as_bytes().into());
        let declared = Declaration { kind, schema: bytes, ..self.declared.clone() };
        Self::new(address, declared, Some(Ok(schema.clone())), (self.key, self._lease.clone()))
    }

    /// An event like the listed one, with no id or key. `None` if its kind is not known.
    #[cfg(feature = "recordings")]
    pub(crate) fn of_listing(listing: &super::Listing) -> Option<Self> {
        let (name, parsed) = (listing.name.clone(), listing.schema.clone());
        let schema = parsed.as_ref().map(|schema| schema.as_bytes().into()).unwrap_or_default();
        let kind = listing.kind.filter(|_| parsed.is_some());
        let declared = Declaration { kind, schema, ..Declaration::named(name) };
        // The classes of a program's own events are numbered as their kinds are.
        let address = EventAddress(listing.kind? as u16);
        Some(Self::new(address, declared, parsed.map(Ok), (0, Arc::default())))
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

    /// The module of a `tracing` span's callsite. Empty for every other event.
    pub fn module(&self) -> &str {
        &self.declared.module
    }

    /// The declaration's options and doc comment.
    #[inline]
    pub fn meaning(&self) -> &Meaning {
        &self.declared.meaning
    }

    /// The text of the option `unit`.
    pub fn unit(&self) -> Option<&str> {
        self.meaning().unit.as_deref()
    }

    /// The first paragraph of the declaration's doc comment, on one line.
    pub fn doc(&self) -> Option<&str> {
        self.meaning().doc.as_deref()
    }

    /// Whether the event was declared with `id`: its value is not an amount.
    #[inline]
    pub fn is_id(&self) -> bool {
        self.meaning().is_id
    }

    #[inline]
    pub fn is_tracing_span(&self) -> bool {
        !self.declared.module.is_empty()
    }

    /// False if the payload certainly has no field [`OTEL_NAME`](Self::OTEL_NAME).
    #[inline]
    pub fn may_have_otel_name(&self) -> bool {
        self.has_otel_name
    }

    /// What a custom event measures, unless it has `id`.
    #[inline]
    pub fn measure(&self) -> Option<Measure> {
        self.measure
    }

    /// The payload's type, if there is a payload and the file describes it.
    #[cfg_attr(on_demand, inline)]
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
            _ => self.find_plan::<P>(key, by),
        }
    }

    #[inline(never)]
    fn find_plan<P: EventPayload>(
        &self,
        key: TypeId,
        by: Match,
    ) -> Result<Option<&Plan>, DecodeError> {
        let mut list = &self.plans;
        let result = loop {
            let entry = list
                .0
                .get_or_init(|| Box::new((key, self.make_plan::<P>(by), PlanList::default())));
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
        let is_published = |other: &Arc<[u8]>| **other == *published;
        if !plan.is_exact() && self.declared.other_schemas.iter().any(is_published) {
            let cause = "the program declares this name twice, and this record has the other type";
            return Err(DecodeError::custom(cause));
        }
        Ok(plan)
    }
}

/// An event's name and class; the module and line of a `tracing` span's callsite; and its `id` option
/// and unit, since values that differ in those must not be added up.
type Identity = (String, (Origin, EventKind), Option<(String, u32)>, (bool, Option<String>));

/// The approximate memory that an event takes, in the reader and in an analysis, without its schema.
const EVENT_BYTES: usize = 1024;

#[derive(Debug)]
struct AssignedKey {
    key: usize,
    /// Shared by the key's events.
    lease: Arc<()>,
    /// The newest of those events, which the next process of the same program can share.
    newest: Weak<Event>,
}

/// Creates events and assigns their keys. Equal schemas are stored and parsed once.
#[derive(Debug, Default)]
pub(crate) struct KeyAllocator {
    assigned: HashMap<Identity, AssignedKey>,
    freed: Vec<usize>,
    /// The lowest key that neither this allocator nor a sibling has used.
    unused: Arc<AtomicUsize>,
    schemas: HashMap<Arc<[u8]>, ParsedSchema>,
    /// The number of keys and schemas after the last sweep.
    len_after_sweep: usize,
    /// The approximate memory of all the events and schemas ever created.
    pub(crate) allocated_bytes: usize,
}

impl KeyAllocator {
    /// An allocator that never assigns a key of this one.
    pub(crate) fn sibling(&self) -> Self {
        Self { unused: Arc::clone(&self.unused), ..Self::default() }
    }

    /// Frees the keys and schemas that no event uses. Sweeps only once their number has doubled.
    pub(crate) fn free_unused(&mut self) {
        if self.assigned.len() + self.schemas.len() > 2 * self.len_after_sweep {
            self.assigned.retain(|_, AssignedKey { key, lease, .. }| {
                let is_used = Arc::strong_count(lease) > 1;
                self.freed.extend((!is_used).then_some(*key));
                is_used
            });
            self.schemas.retain(|bytes, _| Arc::strong_count(bytes) > 1);
            self.len_after_sweep = self.assigned.len() + self.schemas.len();
        }
    }

    /// Parses a schema, and replaces `bytes` with the shared copy.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn schema(&mut self, bytes: &mut Arc<[u8]>) -> ParsedSchema {
        if let Some((shared, parsed)) = self.schemas.get_key_value(bytes) {
            *bytes = shared.clone();
            return parsed.clone();
        }
        let parsed = Schema::parse(bytes);
        self.allocate(EVENT_BYTES + bytes.len() + parsed.as_ref().map_or(0, Schema::memory_bytes));
        self.schemas.insert(bytes.clone(), parsed.clone());
        parsed
    }

    #[cfg_attr(on_demand, inline)]
    fn allocate(&mut self, bytes: usize) {
        self.allocated_bytes = self.allocated_bytes.wrapping_add(bytes);
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn event(&mut self, address: EventAddress, mut declared: Declaration) -> Arc<Event> {
        let callsite = Some((declared.module.clone(), declared.line));
        let callsite = callsite.filter(|(module, _)| !module.is_empty());
        let scale = (declared.meaning.is_id, declared.meaning.unit.clone());
        let identity = (declared.name.clone(), address.class(), callsite, scale);
        let newest = self.assigned.get(&identity).and_then(|known| known.newest.upgrade());
        let is_same = |event: &Arc<Event>| event.address == address && event.declared == declared;
        if let Some(event) = newest.filter(is_same) {
            return event;
        }
        declared.other_schemas.iter_mut().for_each(|other| _ = self.schema(other));
        let parsed = self.schema(&mut declared.schema);
        let parsed = declared.kind.map(|_| parsed);
        self.allocate(
            EVENT_BYTES + 2 * (declared.name.len() + declared.module.len()) + declared.file.len(),
        );
        self.allocate(declared.meaning.text_bytes());

        let assigned = self.assigned.entry(identity).or_insert_with(|| AssignedKey {
            key: self.freed.pop().unwrap_or_else(|| self.unused.fetch_add(1, Ordering::Relaxed)),
            lease: Arc::default(),
            newest: Weak::new(),
        });
        let key = (assigned.key, assigned.lease.clone());
        let event = Arc::new(Event::new(address, declared, parsed, key));
        assigned.newest = Arc::downgrade(&event);
        event
    }
}

/// Addresses below this are looked up directly.
const DIRECT_ADDRESSES: usize = 2048;
const PAGE_SLOTS: usize = 256;

type Slot = Option<Arc<Event>>;

/// The events of one process that the reader has seen so far.
#[derive(Debug, Default)]
pub(crate) struct EventTable {
    direct: Vec<Slot>,
    /// The higher addresses. A process that uses a few of its thousands of events needs few pages.
    pages: Vec<Option<Box<[Slot; PAGE_SLOTS]>>>,
}

impl EventTable {
    #[inline]
    pub(crate) fn get(&self, address: EventAddress) -> Option<&Arc<Event>> {
        self.at(usize::from(address.0))
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> Option<&Arc<Event>> {
        match self.direct.get(index) {
            Some(slot) => slot.as_ref(),
            None => self.in_pages(index),
        }
    }

    #[cold]
    #[cfg_attr(on_demand, inline)]
    fn in_pages(&self, index: usize) -> Option<&Arc<Event>> {
        let (page, slot) = page_and_slot(EventAddress(index.try_into().ok()?));
        self.pages.get(page)?.as_ref()?[slot].as_ref()
    }

    /// Returns how many bytes the table grew by.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn insert(&mut self, event: Arc<Event>) -> usize {
        let (index, (page, slot)) = (usize::from(event.address.0), page_and_slot(event.address));
        let slots_before = self.direct.len() + self.pages.len();
        let mut page_bytes = 0;
        if index < DIRECT_ADDRESSES {
            self.direct.resize(self.direct.len().max(index + 1), None);
            self.direct[index] = Some(event);
        } else {
            self.pages.resize(self.pages.len().max(page + 1), None);
            self.pages[page].get_or_insert_with(|| {
                page_bytes = size_of::<[Slot; PAGE_SLOTS]>();
                Box::new([const { None }; PAGE_SLOTS])
            })[slot] = Some(event);
        }
        (self.direct.len() + self.pages.len() - slots_before) * size_of::<Slot>() + page_bytes
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Event>> {
        let paged = self.pages.iter().flatten().flat_map(|page| page.iter());
        self.direct.iter().chain(paged).flatten()
    }
}

/// A page holds consecutive ids of one class.
#[inline]
fn page_and_slot(address: EventAddress) -> (usize, usize) {
    let class_then_id = usize::from(address.0.rotate_right(3));
    (class_then_id / PAGE_SLOTS, class_then_id % PAGE_SLOTS)
}
