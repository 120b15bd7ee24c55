//! For each name, what is typical and which instances were the slowest.

use std::rc::{Rc, Weak};

use runtime_events::tools::{Event, Filter};
use rustc_hash::FxHashMap;

use super::breakdown::{Breakdown, FinishedSpan, NameKey};
use super::typical::{Classes, Typical};
use crate::aggregate::{Histogram, SpanTally};
use crate::collections::ByKey;
use crate::explain::role::Role;
use crate::spans::{Outcome, Span, SpanEvent};

/// An instance must exceed the median by this much to count as slow.
pub const LEAST_EXCESS_NS: u64 = 100_000;
/// At most this many of a name's kept instances may have the same leaf, so that a common cause
/// does not hide a rare one.
const KEPT_PER_LEAF: usize = 4;
const KEPT_PER_NAME: usize = 12;
/// Past this many instances in all, the half that exceeds its median the least is dropped.
const MAX_KEPT: usize = 768;
/// Later names get rougher histograms, so that thousands of them still fit in memory.
const COARSE_HISTOGRAMS: usize = 512;
const MAX_SPAWN_SITES: usize = 1024;

pub struct Kept {
    pub finished: Rc<FinishedSpan>,
    ns: u64,
    leaf: usize,
}

pub struct NameStats {
    pub event: SpanEvent,
    classes: Classes,
    /// `None` for a name that is not to be explained.
    tally: Option<SpanTally<Histogram>>,
    /// Sorted, the slowest first.
    pub kept: Vec<Kept>,
    /// The longest duration that was dropped to make room; shorter ones are not kept again.
    /// Otherwise, with thousands of names, ordinary instances would keep displacing each other.
    dropped_ns: u64,
}

#[derive(Default)]
pub struct Slowest {
    /// If set, only the spans that match are kept.
    pub globs: Option<String>,
    spans: ByKey<NameStats>,
    spawn_sites: FxHashMap<Box<[u8]>, NameKey>,
    /// By event key.
    roles: ByKey<Role>,
    histograms: usize,
    kept: usize,
    /// Instances shorter than this are not kept.
    floor_ns: u64,
    /// The kept instances that have no context yet.
    newly_kept: Vec<Weak<FinishedSpan>>,
}

impl NameStats {
    /// How many instances ended, or 0 if the name is not to be explained.
    pub fn count(&self) -> u64 {
        self.tally.as_ref().map_or(0, |tally| tally.count)
    }

    pub fn median_ns(&self) -> u64 {
        self.tally.as_ref().map_or(0, |tally| tally.durations.quantile(0.5))
    }

    /// The index in `kept` of the instance that a new one with this leaf would replace.
    #[inline]
    fn displaced_by(&self, leaf: usize) -> Option<usize> {
        let mut alike = self.kept.iter().enumerate().filter(|(_, kept)| kept.leaf == leaf);
        let last_alike = alike.nth(KEPT_PER_LEAF - 1).map(|(index, _)| index);
        last_alike.or((self.kept.len() == KEPT_PER_NAME).then_some(KEPT_PER_NAME - 1))
    }

    /// The median, or 0 while there are too few instances to trust it.
    fn expected_ns(&self) -> u64 {
        if self.count() >= 4 { self.median_ns() } else { 0 }
    }
}

impl Slowest {
    pub fn iter(&self) -> impl Iterator<Item = &NameStats> {
        self.spans.values()
    }

    #[inline]
    pub fn role(&mut self, event: &Event) -> Role {
        *self.roles.get_or_insert_with(event.key(), || Role::of(event))
    }

    /// Events have the even keys, and spawn sites the odd ones.
    #[inline]
    pub fn key(&mut self, span: &Span, breakdown: &Breakdown) -> NameKey {
        let is_task = span.is_async() && self.role(&span.event) == Role::Task;
        let site = breakdown.fields.first().filter(|_| is_task).and_then(|fields| {
            let (site, known) = (&fields.bytes[..], self.spawn_sites.len());
            self.spawn_sites.get(site).copied().or_else(|| {
                let new = (known < MAX_SPAWN_SITES).then_some(NameKey(2 * known + 1))?;
                Some(*self.spawn_sites.entry(site.into()).or_insert(new))
            })
        });
        site.unwrap_or(NameKey(2 * span.event.key()))
    }

    /// The typical instance of this name among those that take about `ns`.
    pub fn typical(&self, key: NameKey, ns: u64) -> Typical<'_> {
        self.spans.get(key.0).map(|name| name.classes.taking(ns)).unwrap_or_default()
    }

    /// Counts an instance, and returns whether to [`keep`](Self::keep) it.
    #[inline]
    pub fn observe(
        &mut self,
        key: NameKey,
        span: &Span,
        breakdown: &Breakdown,
        leaf: usize,
    ) -> bool {
        let name = self.spans.get_or_insert_with(key.0, || {
            let is_idle = Role::of(&span.event) == Role::Idle;
            let is_wanted = self.globs.as_ref().map_or(!is_idle, |globs| {
                globs == span.name() || (!is_idle && Filter(globs).includes(span.name()))
            });
            self.histograms += usize::from(is_wanted);
            let is_coarse = self.histograms <= COARSE_HISTOGRAMS;
            let histogram = if is_coarse { Histogram::coarse } else { Histogram::rough };
            let tally = is_wanted.then(|| SpanTally::new(histogram()));
            let (classes, kept) = Default::default();
            NameStats { event: span.event.clone(), classes, tally, kept, dropped_ns: 0 }
        });
        let ns = span.duration_ns();
        if span.outcome.is_measured() && !span.partial {
            name.classes.add(span, breakdown);
        }
        let Some(tally) = &mut name.tally else { return false };
        tally.add(span);
        let is_chosen = self.globs.is_some();
        // Most unfinished spans are main loops and open connections, so they count only by request.
        (span.outcome.is_measured() || span.outcome == Outcome::Unfinished && is_chosen)
            && (is_chosen || ns >= LEAST_EXCESS_NS)
            && ns >= self.floor_ns.max(name.dropped_ns)
            && name.displaced_by(leaf).is_none_or(|index| ns > name.kept[index].ns)
    }

    pub fn keep(&mut self, finished: Rc<FinishedSpan>, leaf: usize) {
        let Some(name) = self.spans.get_mut(finished.key.0) else { return };
        match name.displaced_by(leaf) {
            Some(index) => drop(name.kept.remove(index)),
            None => self.kept += 1,
        }
        if self.newly_kept.len() >= 4 * MAX_KEPT {
            self.newly_kept.retain(|finished| finished.strong_count() > 0);
        }
        self.newly_kept.push(Rc::downgrade(&finished));
        let ns = finished.period.ns();
        name.kept
            .insert(name.kept.partition_point(|kept| kept.ns >= ns), Kept { finished, ns, leaf });
        if self.kept > MAX_KEPT {
            self.drop_half();
        }
    }

    #[cold]
    fn drop_half(&mut self) {
        let mut ranked = Vec::new();
        for name in self.spans.values().filter(|name| !name.kept.is_empty()) {
            let (key, expected_ns) = (name.kept[0].finished.key.0, name.expected_ns());
            ranked.extend(name.kept.iter().map(|kept| (kept.ns.saturating_sub(expected_ns), key)));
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

    pub fn take_newly_kept(&mut self) -> impl Iterator<Item = Rc<FinishedSpan>> {
        self.newly_kept.drain(..).filter_map(|finished| finished.upgrade())
    }
}
