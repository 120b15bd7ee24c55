//! Which instances are alike, so that one can be compared with the others.
//!
//! An instance's [`Kind`] has three levels:
//! 1. Its [`Operation`]: the program, the span, and the route. Different operations are never
//!    compared.
//! 2. Its [`Variant`] of that operation: the spans around it, and its other text fields.
//! 3. The [`Calls`] that it made.
//!
//! A route says what the instance does, so an operation with a route has one kind. The other two
//! levels only hint at it, so a rare variant is compared with the rest of its operation.
//!
//! With `--by`, a variant also has a [`Baseline`]: its own value of the field, or its caller's.

mod baselines;
mod fields;
mod repeats;
mod settled;
mod vocabulary;

use std::hash::BuildHasher;

use runtime_events::Value;
use runtime_events::tools::Thread;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use self::baselines::{Baseline, Baselines, MAX_BASELINES};
pub use self::fields::route;
use self::repeats::Repeats;
pub use self::settled::SettledVariant;
use self::vocabulary::{Place, Vocabulary, write_pattern};
use super::role::{Role, place};
use crate::collections::{ByKey, DenseMap};
use crate::spans::{Span, SpanEvent};

/// Routes and spawn sites, over all spans. Later ones are [`Route::Unknown`].
const MAX_ROUTES: usize = 2048;
/// Past this many, instances of new variants count as plain instances of their operation.
const MAX_VARIANTS: usize = 4096;
/// Past this many, they also lose their baseline.
const MAX_VARIANTS_WITH_BASELINE: usize = 3 * MAX_VARIANTS;
/// A variant depends on at most this many of the spans around it, counted from the outermost.
const MAX_CALLERS: u32 = 8;
const MAX_NAMES_IN_ROUTE: u32 = 128;
const MAX_NAMES_IN_FIELD: u32 = 32;
const MAX_TEXT_FIELDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind {
    pub variant: VariantId,
    /// `None` if the calls do not divide this variant.
    pub calls: Option<Calls>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VariantId(u32);

/// The operations that ran inside an instance, at any depth. Operations may share a bit.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Calls([u64; 2]);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Route {
    None,
    /// The `file:line` where a task was spawned.
    SpawnSite(String),
    /// With placeholders for ids: `GET /item/{id}`.
    Pattern(String),
    /// There are too many routes.
    Unknown,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operation {
    pub program: u32,
    pub event_key: usize,
    pub route: Route,
}

pub struct Variant {
    pub event: SpanEvent,
    pub role: Role,
    /// An index for [`Kinds::operation`].
    pub operation: usize,
    outer: Option<VariantId>,
    depth: u32,
    /// The name and the pattern of each text field, each followed by a NUL.
    values: String,
    pub baseline: Baseline,
    pub has_route: bool,
    /// Some instances began as this variant, and got a route or a name later.
    is_unsettled: bool,
    gets_baseline_late: bool,
}

#[derive(Default)]
pub struct Kinds {
    programs: DenseMap<String, ()>,
    program_of_process: ByKey<u32>,
    operations: DenseMap<Operation, ()>,
    routes: usize,
    variants: Vec<Variant>,
    /// By the outer variant, the program, the event key, and a hash of the rest.
    index: FxHashMap<(Option<VariantId>, u32, usize, u64), VariantId>,
    vocabulary: Vocabulary,
    repeats: Repeats,
    /// How many times a variant was not found in `index`.
    misses: u64,
    pub baselines: Option<Baselines>,
}

impl VariantId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Calls {
    #[inline]
    fn of(operation: usize) -> Self {
        let bit = 1 << (operation % 64);
        Self(if operation % 128 < 64 { [bit, 0] } else { [0, bit] })
    }

    #[inline]
    pub fn with(self, more: Self) -> Self {
        Self([self.0[0] | more.0[0], self.0[1] | more.0[1]])
    }

    pub fn includes(self, operation: usize) -> bool {
        self.with(Self::of(operation)) == self
    }
}

impl Route {
    pub fn pattern(&self) -> Option<&str> {
        if let Self::Pattern(pattern) = self { Some(pattern) } else { None }
    }
}

impl Variant {
    /// Lock waits, collections and idle time happen to an instance. They do not say what it does.
    #[inline]
    fn is_work(&self) -> bool {
        matches!(self.role, Role::Ordinary | Role::Task)
    }
}

impl Kinds {
    #[inline]
    pub fn variant(&self, id: VariantId) -> &Variant {
        &self.variants[id.index()]
    }

    pub fn operation(&self, id: VariantId) -> &Operation {
        self.operations.get_index(self.variant(id).operation).expect("the index is valid").0
    }

    #[inline]
    fn program(&mut self, thread: &Thread) -> u32 {
        *self.program_of_process.get_or_insert_with(thread.process, || {
            self.programs.insert_full(thread.info.program.clone(), ()).0 as u32
        })
    }

    /// The variant of a span with these `fields`, which begins inside one of the variant `outer`.
    #[inline]
    pub fn identify(
        &mut self,
        thread: &Thread,
        event: &SpanEvent,
        fields: &[Value],
        outer: Option<VariantId>,
    ) -> VariantId {
        let program = self.program(thread);
        let baseline = self.baselines.as_mut().and_then(|baselines| {
            let is_work = matches!(Role::of(event), Role::Ordinary | Role::Task);
            let inherited = outer.map(|outer| self.variants[outer.index()].baseline);
            is_work.then(|| baselines.learn(event.name(), fields).or(inherited))?
        });
        self.identify_in(program, event, fields, outer, baseline.unwrap_or_default())
    }

    /// The variant of a span that began as `id`, now that it has more fields or another name.
    pub fn identify_again(&mut self, id: VariantId, span: &Span, fields: &[Value]) -> VariantId {
        let (program, outer) = (self.operation(id).program, self.variant(id).outer);
        let new = self.identify_in(program, &span.event, fields, outer, self.variant(id).baseline);
        let old = &mut self.variants[id.index()];
        old.is_unsettled |= new != id && !old.has_route;
        new
    }

    /// The variant of a span that began as `id`, if its `late_fields` may have the field of `--by`.
    #[inline]
    pub fn with_late_baseline(&mut self, id: VariantId, late_fields: &[Value]) -> VariantId {
        let old = &mut self.variants[id.index()];
        let baselines = self.baselines.as_mut().filter(|_| old.is_work());
        let new = baselines.and_then(|baselines| baselines.learn(old.event.name(), late_fields));
        let Some(baseline) = new.filter(|&new| new != old.baseline) else { return id };
        old.gets_baseline_late = true;
        let (event, values, outer) = (old.event.clone(), old.values.clone(), old.outer);
        let Operation { program, route, .. } = self.operation(id).clone();
        self.add(program, &event, (route, values, baseline), outer)
    }

    /// Whether fields that were recorded late change the variant. Others, such as a status, are
    /// results of the work.
    pub fn are_part_of_route(event: &SpanEvent, late_fields: &[Value]) -> bool {
        fields::route(event.name(), late_fields).is_some()
    }

    #[inline]
    fn identify_in(
        &mut self,
        program: u32,
        event: &SpanEvent,
        fields: &[Value],
        outer: Option<VariantId>,
        baseline: Baseline,
    ) -> VariantId {
        let (route, values) = match fields::texts(fields).next() {
            Some(_) => self.read(event, fields),
            None => (Route::None, String::new()),
        };
        let outer = outer.filter(|_| route.pattern().is_none()).and_then(|id| {
            let variant = self.variant(id);
            if variant.depth < MAX_CALLERS { Some(id) } else { variant.outer }
        });
        let key =
            (outer, program, event.key(), FxBuildHasher.hash_one((&route, &values, baseline)));
        match self.index.get(&key) {
            Some(&id) => id,
            None => self.add(program, event, (route, values, baseline), outer),
        }
    }

    /// The route in `fields`, or else their text.
    fn read(&mut self, event: &SpanEvent, fields: &[Value]) -> (Route, String) {
        let mut text = String::new();
        match Role::of(event) {
            Role::Task => {
                return (
                    fields.first().and_then(place).map_or(Route::None, Route::SpawnSite),
                    text,
                );
            }
            Role::Ordinary => {}
            _ => return (Route::None, text),
        }
        if let Some(route) = fields::route(event.name(), fields) {
            let learn = |at, word: &str| self.vocabulary.learn(at, word, MAX_NAMES_IN_ROUTE);
            write_pattern(&mut text, &route, Place::of_route(event.key()), learn);
            return (Route::Pattern(text), String::new());
        }
        for (name, value) in fields::texts(fields).take(MAX_TEXT_FIELDS) {
            text.extend([name, "\0"]);
            let learn = |at, word: &str| self.vocabulary.learn(at, word, MAX_NAMES_IN_FIELD);
            write_pattern(&mut text, value, Place::of_field(event.key(), name), learn);
            text.push('\0');
        }
        (Route::None, text)
    }

    #[cold]
    fn add(
        &mut self,
        program: u32,
        event: &SpanEvent,
        (route, mut values, mut baseline): (Route, String, Baseline),
        mut outer: Option<VariantId>,
    ) -> VariantId {
        self.misses += 1;
        let mut operation = Operation { program, event_key: event.key(), route };
        if operation.route != Route::None && !self.operations.contains_key(&operation) {
            match self.routes < MAX_ROUTES {
                true => self.routes += 1,
                false => operation.route = Route::Unknown,
            }
        }
        if self.variants.len() >= MAX_VARIANTS {
            (outer, values) = (None, String::new());
        }
        let key = |baseline: Baseline| {
            let hash = FxBuildHasher.hash_one((&operation.route, &values, baseline));
            (outer, program, event.key(), hash)
        };
        let is_full = self.variants.len() >= MAX_VARIANTS_WITH_BASELINE;
        if is_full && baseline != Baseline::Absent && !self.index.contains_key(&key(baseline)) {
            baseline = Baseline::Other;
        }
        let key = key(baseline);
        if let Some(&id) = self.index.get(&key) {
            return id;
        }
        let has_route = matches!(operation.route, Route::Pattern(_) | Route::Unknown);
        let (role, around) = (Role::of(event), outer.map(|id| self.variant(id)));
        let variant = Variant {
            event: event.clone(),
            role,
            outer,
            depth: around.map_or(0, |around| around.depth + 1),
            operation: self.operations.insert_full(operation, ()).0,
            values,
            baseline,
            has_route,
            is_unsettled: false,
            gets_baseline_late: false,
        };
        // Spans that are not work have a single variant, which serves every caller.
        let id = match variant.is_work() || outer.is_none() {
            true => {
                self.variants.push(variant);
                VariantId(self.variants.len() as u32 - 1)
            }
            false => self.add(program, event, (Route::None, String::new(), baseline), None),
        };
        self.index.insert(key, id);
        id
    }

    /// The kind of an instance that made these `calls`, and what it adds to its parent's calls.
    #[inline]
    pub fn kind(&self, id: VariantId, calls: Calls) -> (Kind, Calls) {
        let variant = self.variant(id);
        let own = (variant.is_work() && !variant.has_route).then_some(calls);
        let all = if variant.is_work() { calls.with(Calls::of(variant.operation)) } else { calls };
        (Kind { variant: id, calls: own }, all)
    }

    pub fn forget_process(&mut self, process: usize) {
        self.program_of_process.remove(process);
    }

    /// The variants of the spans around one, innermost first.
    pub fn callers(&self, id: VariantId) -> impl Iterator<Item = VariantId> {
        std::iter::successors(self.variant(id).outer, |&outer| self.variant(outer).outer)
    }

    /// The variants that began inside `id`, at any depth.
    pub fn inside(&self, id: VariantId) -> impl Iterator<Item = &Variant> {
        let all = (0..self.variants.len() as u32).map(VariantId);
        all.filter(move |&inner| self.callers(inner).any(|outer| outer == id))
            .map(|inner| self.variant(inner))
    }
}
