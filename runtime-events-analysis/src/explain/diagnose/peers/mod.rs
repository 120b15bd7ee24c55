//! Chooses the instances that one is compared with: the most alike, if there are enough of them.

mod baseline;

use std::rc::Rc;

use runtime_events::tools::KeyKind;
use rustc_hash::FxHashMap;

use self::baseline::{Chosen, Wanted};
use crate::aggregate::{Histogram, SpanTally, Sums};
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::collect::lifetimes::{Lifetimes, TotalsKey};
use crate::explain::collect::payload::values;
use crate::explain::collect::slowest::{KindStats, Slowest, is_outlier};
use crate::explain::collect::typical::{Classes, Typical};
use crate::explain::kind::{Calls, Kind, Kinds, Operation, Route, SettledVariant};
use crate::explain::phrases::title;

/// With fewer instances than this, their median says little.
pub const ENOUGH_PEERS: u64 = 5;
/// Calls that less than one instance in this many makes are more likely a fault than a kind.
pub const RARE_CALLS: u64 = 100;
const MAX_NAMED_CALLS: usize = 3;

type Member<'a> = (Kind, &'a KindStats);

/// A set of instances, summed.
#[derive(Default)]
pub struct Group {
    pub count: u64,
    pub median_ns: u64,
    classes: Classes,
}

/// The instances that one is compared with.
pub struct Peers {
    pub operation: Operation,
    pub group: Group,
    /// The median of all that the instance could be taken for: the same span with any route, or
    /// in the same callers with any fields and calls.
    pub wider_median_ns: u64,
    /// Whether all have the instance's callers, its text fields, and its calls.
    same_callers: bool,
    same_values: bool,
    same_calls: bool,
    /// The instance's text fields.
    values: String,
    /// The calls of the other kinds of the same variant.
    other_calls: Vec<Calls>,
    /// Whether the count and the median are those since the program began.
    pub is_lifetime: bool,
    /// The value that they then have of the field that their program has chosen as its key.
    pub key_value: Option<String>,
    /// Whether they are then the instances whose keys were past the limit.
    pub are_other_keys: bool,
    /// With `--by`, if the span has the field.
    pub baseline: Option<Chosen>,
}

/// Instances that agree in all of this have the same peers.
type PeersKey = (Kind, Operation, Option<Rc<TotalsKey>>, Option<Wanted>);

pub struct AllPeers<'a> {
    pub kinds: &'a Kinds,
    pub lifetimes: &'a Lifetimes,
    variants: Vec<SettledVariant>,
    /// By program and event key.
    by_span: FxHashMap<(u32, usize), Vec<Member<'a>>>,
    chosen: FxHashMap<PeersKey, Rc<Peers>>,
}

impl<'a> AllPeers<'a> {
    pub fn new(slowest: &'a Slowest, lifetimes: &'a Lifetimes) -> Self {
        let variants = slowest.kinds.settle();
        let mut by_span: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (kind, stats) in slowest.iter() {
            let operation = &variants[kind.variant.index()].operation;
            let span = (operation.program, operation.event_key);
            by_span.entry(span).or_default().push((kind, stats));
        }
        Self { kinds: &slowest.kinds, lifetimes, variants, by_span, chosen: FxHashMap::default() }
    }

    pub fn of(&mut self, finished: &FinishedSpan) -> Rc<Peers> {
        let (kind, fields) = (finished.kind, values(&finished.breakdown.fields));
        let mut operation = self.kinds.settled_operation(kind.variant, &fields);
        let namesakes = &self.by_span[&(operation.program, operation.event_key)];
        let route_of = |kind: &Kind| &self.variants[kind.variant.index()].operation.route;
        let has_routes = || namesakes.iter().any(|(other, _)| *route_of(other) != Route::None);
        // The route may have been in the records that were lost.
        if finished.partial && operation.route == Route::None && has_routes() {
            operation.route = Route::Unknown;
        }
        // What a span does for one route says nothing about what it does for another.
        let is_in_route =
            self.kinds.callers(kind.variant).any(|outer| self.kinds.variant(outer).has_route);
        let totals = self.lifetimes.of(finished).filter(|_| !is_in_route);
        // With its fields, the instance may have lost the key that its span has elsewhere.
        let totals =
            totals.filter(|(key, _)| key.kind != KeyKind::None || operation.route == Route::None);
        let wanted =
            Wanted::of(finished, &fields, self.kinds, namesakes.iter().map(|other| other.0));
        let key = (kind, operation, totals.map(|(key, _)| Rc::clone(key)), wanted);
        let peers = self.chosen.entry(key).or_insert_with_key(|(_, operation, ..)| {
            let choose = |among| Peers::choose(self.kinds, &self.variants, kind, operation, among);
            let value = totals
                .and_then(|(key, _)| self.lifetimes.chosen_value(finished.thread.process, key));
            // The history's totals are of one value only if the program has made the field its key.
            let own_totals = totals.filter(|_| Wanted::is_key(self.kinds, value.as_deref()));
            let is_alike =
                |other: &&Member<'_>| wanted.is_some_and(|by| by.has(self.kinds, other.0));
            let alike = Vec::from_iter(namesakes.iter().filter(is_alike).copied());
            let own = wanted.map(|_| choose(&alike)).filter(|own| {
                own.group.count.max(own_totals.map_or(0, |(_, sums)| sums.count)) >= ENOUGH_PEERS
            });
            let is_own = own.is_some();
            let (mut peers, totals, namesakes) = match own {
                Some(own) => (own, own_totals, &alike),
                None => (choose(namesakes), totals.filter(|_| own_totals.is_none()), namesakes),
            };
            if let Some((key, sums)) = totals {
                let counted = |(_, stats): &&Member<'_>| stats.count().max(stats.classes.count());
                let same_route =
                    namesakes.iter().filter(|(other, _)| *route_of(other) == operation.route);
                let is_narrower = same_route.map(|member| counted(&member)).sum::<u64>()
                    > peers.group.count
                    || key.kind == KeyKind::Field && operation.route != Route::None;
                peers.prefer_lifetime(sums, is_narrower);
                peers.key_value = value.filter(|_| peers.is_lifetime);
            }
            // Names in paths use up the keys, and then leave every route without peers.
            let is_alone = peers.group.count < ENOUGH_PEERS && finished.kept.is_some();
            if let Some(others) = self.lifetimes.of_other_keys(finished).filter(|_| is_alone) {
                peers.prefer_lifetime(others, false);
                (peers.are_other_keys, peers.key_value) = (peers.is_lifetime, None);
            }
            let lacks_wider = peers.is_lifetime || peers.wider_median_ns == 0;
            if let Some(all) = self.lifetimes.of_span(finished).filter(|_| lacks_wider) {
                peers.wider_median_ns = all.quantile(0.5);
            }
            peers.baseline = wanted.and_then(|by| by.chosen(self.kinds, is_own, peers.is_lifetime));
            Rc::new(peers)
        });
        Rc::clone(peers)
    }
}

impl Group {
    fn of<'a>(members: impl IntoIterator<Item = &'a Member<'a>>) -> Self {
        let (mut tally, mut classes) = (SpanTally::new(Histogram::coarse()), Classes::default());
        for (_, stats) in members {
            stats.tally.iter().for_each(|more| tally.merge(more));
            classes.merge(&stats.classes);
        }
        Self { count: tally.count, median_ns: tally.durations.quantile(0.5), classes }
    }
}

/// How many instances ended normally. Failures that are alike do not make a kind.
fn successes(members: &[Member<'_>]) -> u64 {
    let of = |stats: &KindStats| match &stats.tally {
        Some(all) => all.count - all.failed - all.cancelled - all.panicked,
        None => stats.classes.count(),
    };
    members.iter().map(|(_, stats)| of(stats)).sum()
}

impl Peers {
    fn choose(
        kinds: &Kinds,
        variants: &[SettledVariant],
        kind: Kind,
        operation: &Operation,
        namesakes: &[Member<'_>],
    ) -> Self {
        let own = &variants[kind.variant.index()];
        let variant_of = |(kind, _): &Member<'_>| &variants[kind.variant.index()];
        let select = |is_alike: &dyn Fn(&SettledVariant) -> bool| -> Vec<Member<'_>> {
            let is_peer = |other: &SettledVariant| other.operation == *operation && is_alike(other);
            let known = namesakes.iter().filter(|_| operation.route != Route::Unknown);
            known.filter(|member| is_peer(variant_of(member))).copied().collect()
        };
        let same_callers = select(&|other| other.callers == own.callers);
        let mut choices = vec![
            select(&|other| {
                other.callers_with_values == own.callers_with_values && other.values == own.values
            }),
            select(&|other| other.callers == own.callers && other.values == own.values),
            same_callers.clone(),
        ];
        // What a span does for one route says nothing about what it does for another.
        if !kinds.callers(kind.variant).any(|outer| kinds.variant(outer).has_route) {
            choices.push(select(&|other| other.values == own.values));
            choices.push(select(&|_| true));
        }
        let enough = choices.iter().position(|members| successes(members) >= ENOUGH_PEERS);
        let mut members = choices.swap_remove(enough.unwrap_or(choices.len() - 1));

        let (alike, others): (Vec<_>, Vec<_>) =
            members.iter().partition(|(other, _)| other.calls == kind.calls);
        let least = ENOUGH_PEERS.max(successes(&members) / RARE_CALLS);
        // A recursive call does the same kind of work as the calls inside it.
        let own_operation = kinds.variant(kind.variant).operation;
        let can_divide = kind.calls.is_some_and(|calls| !calls.includes(own_operation));
        let same_calls = others.is_empty() || can_divide && successes(&alike) >= least;
        if same_calls {
            members = alike;
        }
        let wider = match operation.route {
            Route::Pattern(_) | Route::Unknown => Group::of(namesakes),
            _ => Group::of(&same_callers),
        };
        let variants = || members.iter().map(variant_of);
        Self {
            operation: operation.clone(),
            group: Group::of(&members),
            wider_median_ns: wider.median_ns,
            same_callers: variants().all(|other| other.callers == own.callers),
            same_values: variants().all(|other| other.values == own.values),
            same_calls,
            values: own.values.clone(),
            other_calls: others.iter().filter_map(|(other, _)| other.calls).collect(),
            is_lifetime: false,
            key_value: None,
            are_other_keys: false,
            baseline: None,
        }
    }

    /// Takes the count and the median from `sums`, unless the rings have as many instances, or
    /// these peers are of a narrower kind with a duration of its own.
    fn prefer_lifetime(&mut self, sums: &Sums, is_narrower: bool) {
        let (median_ns, own) = (sums.quantile(0.5), &mut self.group);
        let differs = is_outlier(own.median_ns, median_ns) || is_outlier(median_ns, own.median_ns);
        if sums.count > own.count && !(is_narrower && own.count >= ENOUGH_PEERS && differs) {
            (own.count, own.median_ns, self.is_lifetime) = (sums.count, median_ns, true);
            (self.same_callers, self.same_values, self.same_calls) = (false, false, false);
        }
    }

    pub fn is_set_apart_by_fields(&self) -> bool {
        self.same_values && !self.values.is_empty()
    }

    /// Whether all have the instance's value of the field of `--by`.
    pub fn has_own_value(&self) -> bool {
        self.baseline.as_ref().is_some_and(|baseline| baseline.is_one_value)
    }

    /// The typical peer among those that take about `ns`.
    pub fn typical(&self, ns: u64) -> Typical {
        self.group.classes.taking(ns)
    }

    /// What the peers of an instance of `kind` have in common: `` `query` with table: users ``.
    pub fn describe(&self, kinds: &Kinds, kind: Kind) -> String {
        let own = kinds.variant(kind.variant);
        if self.are_other_keys {
            return format!("`{}` past the history's limit on keys", own.event.label());
        }
        let mut text = title(&own.event.label(), self.operation.route.pattern());
        match &self.operation.route {
            Route::SpawnSite(site) => text += &format!(" spawned at {site}"),
            Route::Unknown => text += " for an unknown route",
            Route::Pattern(_) | Route::None => {}
        }
        if self.is_lifetime {
            let with = self.key_value.as_ref().map(|value| format!(" with `{value}`"));
            let since = if self.group.count > 1 { " since the start" } else { "" };
            return text + &with.unwrap_or_default() + since;
        }
        let values = self.is_set_apart_by_fields().then(|| format!("`{}`", self.values));
        let shared = self.baseline.as_ref().and_then(|baseline| baseline.shared.clone());
        let is_among_values = |shared: &String| {
            values.is_some()
                && self.values.split(", ").any(|value| value == shared.trim_matches('`'))
        };
        let with = Vec::from_iter(
            shared.filter(|shared| !is_among_values(shared)).into_iter().chain(values),
        );
        if !with.is_empty() {
            text += &format!(" with {}", with.join(" and "));
        }
        let routed = kinds.callers(kind.variant).find(|&outer| kinds.variant(outer).has_route);
        if let Some(outer) =
            routed.or(kinds.callers(kind.variant).next()).filter(|_| self.same_callers)
        {
            let (name, route) = (kinds.variant(outer).event.label(), &kinds.operation(outer).route);
            text += &format!(" inside {}", title(&name, route.pattern()));
        }
        match self.own_calls(kinds, kind) {
            Some(names) if self.same_calls => text + &format!(" that call {names}"),
            None if self.same_calls && !self.other_calls.is_empty() => {
                text + " with the same child spans"
            }
            _ => text,
        }
    }

    /// What sets an instance of `kind` apart from its peers, if too few share that to be its peers.
    pub fn difference(&self, kinds: &Kinds, kind: Kind) -> Option<String> {
        let values = &self.values;
        match self.own_calls(kinds, kind) {
            _ if self.is_lifetime => None,
            _ if !self.same_values && !values.is_empty() => Some(format!("have `{values}`")),
            Some(names) if !self.same_calls => Some(format!("call {names}")),
            _ => None,
        }
    }

    /// The spans that `kind` calls, and some other kind of its variant does not.
    fn own_calls(&self, kinds: &Kinds, kind: Kind) -> Option<String> {
        let calls = kind.calls?;
        let mut names = Vec::new();
        for inner in kinds.inside(kind.variant).filter(|inner| calls.includes(inner.operation)) {
            let name = format!("`{}`", inner.event.label());
            let is_own = self.other_calls.iter().any(|other| !other.includes(inner.operation));
            if is_own && !names.contains(&name) && names.len() < MAX_NAMED_CALLS {
                names.push(name);
            }
        }
        (!names.is_empty()).then(|| names.join(" and "))
    }
}
