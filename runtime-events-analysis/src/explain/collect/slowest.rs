//! For each name, what is typical and which instances were the slowest.

use std::rc::{Rc, Weak};

use runtime_events::tools::{Event, Filter};
use rustc_hash::FxHashMap;

use super::known::Role;
use super::typical::{Classes, Typical};
use super::visit::Visit;
use super::work::Work;
use crate::analysis::ByKey;
use crate::analysis::latency::Latency;
use crate::analysis::spans::{Outcome, Span};

/// Less than this over the median is no tail worth picking.
pub const LEAST_EXCESS_NS: u64 = 100_000;
/// Of a name's slowest, only so many may have their time in one place, so that a common cause
/// does not hide a rare one.
const KEPT_PER_LEAF: usize = 4;
const KEPT_PER_NAME: usize = 12;
/// Past this many in all, the half that stands out least is dropped.
const MAX_KEPT: usize = 768;
/// Later names get rougher histograms, so that thousands of them still fit in memory.
const COARSE_HISTOGRAMS: usize = 512;
const MAX_SPAWN_SITES: usize = 1024;

/// Stands for a name. Tasks all have one, so each spawn site counts as a name of its own.
#[derive(Clone, Copy)]
pub struct Key(usize);

pub struct Kept {
    pub visit: Rc<Visit>,
    ns: u64,
    leaf: usize,
}

pub struct Name {
    pub event: &'static Event,
    classes: Classes,
    /// Only for a name that may be explained.
    pub latency: Option<Latency>,
    /// The slowest first.
    pub kept: Vec<Kept>,
    /// The longest that was dropped for want of room. Without it, thousands of names would take
    /// turns to have their ordinary instances kept.
    dropped_ns: u64,
}

pub struct Names {
    globs: Option<String>,
    spans: ByKey<Name>,
    spawn_sites: FxHashMap<Box<[u8]>, Key>,
    /// By event key.
    roles: ByKey<Role>,
    histograms: usize,
    kept: usize,
    /// No shorter instance is kept.
    floor_ns: u64,
    /// Those kept that have no context yet.
    fresh: Vec<Weak<Visit>>,
}

impl Name {
    pub fn median_ns(&self) -> u64 {
        self.latency.as_ref().map_or(0, |latency| latency.quantile(0.5))
    }

    /// Where in `kept` the instance stands that a new one with this leaf would have to beat.
    #[inline]
    fn rival(&self, leaf: usize) -> Option<usize> {
        let mut alike = self.kept.iter().enumerate().filter(|(_, kept)| kept.leaf == leaf);
        let last_alike = alike.nth(KEPT_PER_LEAF - 1).map(|(index, _)| index);
        last_alike.or((self.kept.len() == KEPT_PER_NAME).then_some(KEPT_PER_NAME - 1))
    }

    /// The time that is no surprise. Little is known of a name that has hardly been seen.
    fn expected_ns(&self) -> u64 {
        let is_known = self.latency.as_ref().is_some_and(|latency| latency.count() >= 4);
        if is_known { self.median_ns() } else { 0 }
    }
}

impl Names {
    pub fn new(globs: Option<String>) -> Self {
        Self {
            floor_ns: if globs.is_some() { 0 } else { LEAST_EXCESS_NS },
            globs,
            spans: ByKey::default(),
            spawn_sites: FxHashMap::default(),
            roles: ByKey::default(),
            histograms: 0,
            kept: 0,
            fresh: Vec::new(),
        }
    }

    /// Whether the user has named the spans to explain.
    pub fn are_chosen(&self) -> bool {
        self.globs.is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Name> {
        self.spans.values()
    }

    #[inline]
    pub fn role(&mut self, event: &Event) -> Role {
        *self.roles.get_or_insert_with(event.key(), || Role::of(event))
    }

    /// Events have the even keys, and spawn sites the odd ones.
    #[inline]
    pub fn key(&mut self, span: &Span, work: &Work) -> Key {
        let is_task = span.task.is_some() && self.role(span.event) == Role::Task;
        let site = work.fields.first().filter(|_| is_task).and_then(|fields| {
            let known = self.spawn_sites.len();
            self.spawn_sites.get(fields.bytes()).copied().or_else(|| {
                let new = (known < MAX_SPAWN_SITES).then_some(Key(2 * known + 1))?;
                Some(*self.spawn_sites.entry(fields.bytes().into()).or_insert(new))
            })
        });
        site.unwrap_or(Key(2 * span.event.key()))
    }

    /// An instance that takes `ns`.
    pub fn typical(&self, key: Key, ns: u64) -> Typical<'_> {
        self.spans.get(key.0).map(|name| name.classes.taking(ns)).unwrap_or_default()
    }

    /// Counts an instance. Returns whether it is one to [`keep`](Self::keep).
    #[inline]
    pub fn observe(&mut self, key: Key, span: &Span, work: &Work, leaf: usize) -> bool {
        let name = self.spans.get_or_insert_with(key.0, || {
            let is_idle = Role::of(span.event) == Role::Idle;
            let is_wanted = self.globs.as_ref().map_or(!is_idle, |globs| {
                globs == span.name() || (!is_idle && Filter(globs).includes(span.name()))
            });
            self.histograms += usize::from(is_wanted);
            let new =
                if self.histograms <= COARSE_HISTOGRAMS { Latency::coarse } else { Latency::rough };
            let latency = is_wanted.then(new);
            let (classes, kept) = Default::default();
            Name { event: span.event, classes, latency, kept, dropped_ns: 0 }
        });
        let ns = span.duration_ns();
        if span.outcome.is_measured() && !span.partial {
            name.classes.add(span, work);
        }
        let Some(latency) = &mut name.latency else { return false };
        match span.outcome {
            Outcome::Lost => return false,
            // Most are main loops and open connections, so they count only when asked for.
            Outcome::Unfinished if self.globs.is_none() => return false,
            Outcome::Unfinished => {}
            _ => latency.record(ns),
        }
        ns >= self.floor_ns.max(name.dropped_ns)
            && name.rival(leaf).is_none_or(|index| ns > name.kept[index].ns)
    }

    pub fn keep(&mut self, visit: Rc<Visit>, leaf: usize) {
        let Some(name) = self.spans.get_mut(visit.key.0) else { return };
        match name.rival(leaf) {
            Some(index) => drop(name.kept.remove(index)),
            None => self.kept += 1,
        }
        if self.fresh.len() >= 4 * MAX_KEPT {
            self.fresh.retain(|visit| visit.strong_count() > 0);
        }
        self.fresh.push(Rc::downgrade(&visit));
        let ns = visit.window.ns();
        name.kept.insert(name.kept.partition_point(|it| it.ns >= ns), Kept { visit, ns, leaf });
        if self.kept > MAX_KEPT {
            self.drop_half();
        }
    }

    #[cold]
    fn drop_half(&mut self) {
        let mut ranked = Vec::new();
        for name in self.spans.values().filter(|name| !name.kept.is_empty()) {
            let (key, expected_ns) = (name.kept[0].visit.key.0, name.expected_ns());
            ranked.extend(name.kept.iter().map(|it| (it.ns.saturating_sub(expected_ns), key)));
        }
        ranked.sort_unstable();
        for &(excess_ns, key) in &ranked[..MAX_KEPT / 2] {
            if let Some(name) = self.spans.get_mut(key) {
                name.dropped_ns = name.kept.pop().map_or(0, |dropped| dropped.ns);
            }
            self.floor_ns = self.floor_ns.max(excess_ns);
        }
        self.kept -= MAX_KEPT / 2;
    }

    pub fn take_fresh(&mut self) -> impl Iterator<Item = Rc<Visit>> {
        self.fresh.drain(..).filter_map(|visit| visit.upgrade())
    }
}
