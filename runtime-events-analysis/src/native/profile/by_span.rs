//! Where the own time of each span went, by its samples: the table of `stats` and `top`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use runtime_events::tools::{Sampling, StackSample, Thread};
use serde::Serialize;

use super::hotspot::Hotspot;
use super::site::Site;
use super::tally::StackTally;
use super::unsampled::Unsampled;
use crate::collections::ByKey;
use crate::cpu::CpuState;
use crate::periods::ProcessWindows;
use crate::records::{is_default, is_idle};
use crate::spans::{OpenSpans, Span, SpanEvent};
use crate::units::percent;

/// Later spans share the name [`OTHER`].
const MAX_SAMPLED_SPANS: usize = 512;
const MAX_ROWS: usize = 100;
const OTHER: &str = "(other)";
/// Stands for the span of a thread that had lost records.
const NOT_KNOWN: &str = "(not known)";

/// Where the time went, by the stack samples.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// How many samples there were.
    pub samples: u64,
    /// The time that they stand for.
    pub sampled_ns: u64,
    /// The self time of all spans but the idle ones, from the start of sampling on.
    pub self_ns: u64,
    /// The part of `self_ns` that no sample stands for.
    pub unsampled_ns: u64,
    /// The ways in which time can have gone without samples.
    pub unsampled_reasons: Vec<Unsampled>,
    /// How many threads ended within their first few samples, if so many did that the shares of
    /// running time may be wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub brief_threads: u64,
    /// Up to 100, the most time first. Threads that were blocked outside any span come last, as
    /// they are often idle.
    pub functions: Vec<ProfileRow>,
}

/// A part of one span's self time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The innermost span. `None` for the time outside any span.
    pub span: Option<String>,
    /// Its `share` is of the span's self time, or outside any span, of the time in its state.
    #[serde(flatten)]
    pub hotspot: Hotspot,
    /// Whether the thread was blocked outside any span, and so may have had nothing to do.
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_idle: bool,
}

#[doc(hidden)]
impl Profile {
    /// The first `count` rows, and then the first `idle_count` of those that may be idle.
    pub fn heaviest(&self, count: usize, idle_count: usize) -> Vec<&ProfileRow> {
        let rows = |is_idle| self.functions.iter().filter(move |row| row.may_be_idle == is_idle);
        rows(false).take(count).chain(rows(true).take(idle_count)).collect()
    }

    /// A sentence on brief threads, if they may skew the shares.
    pub fn skew(&self) -> Option<String> {
        let remedy = Unsampled::BriefThreads.remedy()?;
        Some(format!("{}; {remedy}", Unsampled::skew(self.brief_threads)?))
    }

    /// A sentence on the time that has no samples, if there is any.
    pub fn unsampled(&self) -> Option<String> {
        let why = match &self.unsampled_reasons[..] {
            [] => String::new(),
            reasons => format!(": {}", Unsampled::explain(reasons)),
        };
        let share = percent(self.unsampled_ns, self.self_ns);
        (self.unsampled_ns > 0)
            .then(|| format!("{share} of the spans' self time has no stack samples{why}"))
    }
}

impl ProfileRow {
    #[doc(hidden)]
    pub fn span_label(&self) -> &str {
        self.span.as_deref().unwrap_or("(no span)")
    }
}

#[derive(Clone, Default)]
struct SpanSamples {
    self_ns: u64,
    tally: StackTally,
}

/// The samples of some period, by the name of their span.
#[derive(Clone, Default)]
pub struct SpanTallies {
    spans: BTreeMap<Option<String>, SpanSamples>,
    /// Empty if nothing was sampled.
    reasons: BTreeSet<Unsampled>,
    /// The most self time that `rte` can have missed by being late.
    late_ns: u64,
    brief_threads: u64,
}

impl SpanTallies {
    pub fn merge(&mut self, other: &Self) {
        other.spans.iter().for_each(|(name, more)| self.add(name.clone(), more));
        self.reasons.extend(&other.reasons);
        // Both are totals since sampling began.
        self.late_ns = self.late_ns.max(other.late_ns);
        self.brief_threads = self.brief_threads.max(other.brief_threads);
    }

    fn add(&mut self, name: Option<String>, more: &SpanSamples) {
        let known = self.spans.entry(name).or_default();
        known.self_ns = known.self_ns.saturating_add(more.self_ns);
        known.tally.merge(&more.tally);
    }

    pub fn bytes(&self) -> usize {
        self.spans.values().map(|span| span.tally.bytes()).sum()
    }

    /// `None` unless stacks were being sampled.
    pub fn report(&self) -> Option<Profile> {
        if self.reasons.is_empty() && self.spans.is_empty() {
            return None;
        }
        let mut functions = Vec::new();
        for (span, SpanSamples { self_ns, tally }) in &self.spans {
            // Idle threads would dwarf the running time outside any span.
            let whole_ns = |is_blocked| match span {
                Some(_) => tally.sampled_ns().max(*self_ns),
                None => tally.total(is_blocked).ns,
            };
            for hotspot in [false, true].into_iter().flat_map(|is| tally.hotspots(is, whole_ns(is)))
            {
                let may_be_idle = span.is_none() && hotspot.state == CpuState::Blocked;
                functions.push(ProfileRow { span: span.clone(), hotspot, may_be_idle });
            }
        }
        functions.sort_by_key(|row| (row.may_be_idle, Reverse(row.hotspot.ns)));
        functions.truncate(MAX_ROWS);
        let sum = |part: fn(&SpanSamples) -> u64| {
            self.spans.values().map(part).fold(0, u64::saturating_add)
        };
        // Summed before they are compared, since by chance a short span may have too many samples.
        let in_spans_ns = sum(|span| if span.self_ns > 0 { span.tally.sampled_ns() } else { 0 });
        let self_ns = sum(|span| span.self_ns);
        let unsampled_ns = self_ns.saturating_sub(in_spans_ns);
        let mut reasons = self.reasons.clone();
        reasons.extend(Unsampled::late(self.late_ns, unsampled_ns));
        reasons.extend((self.brief_threads > 0).then_some(Unsampled::BriefThreads));
        Some(Profile {
            samples: sum(|span| span.tally.total(false).samples + span.tally.total(true).samples),
            sampled_ns: sum(|span| span.tally.sampled_ns()),
            self_ns,
            unsampled_ns,
            unsampled_reasons: reasons.into_iter().collect(),
            brief_threads: self.brief_threads,
            functions,
        })
    }
}

/// Gathers [`SpanTallies`] for a sink. Unless stacks are sampled, it costs a record one comparison.
#[derive(Default)]
pub struct SpanProfiler {
    /// By process, when its sampling began. Self time counts from then.
    since_ns: ByKey<u64>,
    /// The earliest of those times.
    earliest_ns: Option<u64>,
    /// For how long `rte` was late.
    late_ns: u64,
    /// The time of the last [`cut`](Self::cut).
    cut_ns: u64,
    /// By row.
    spans: ByKey<(SpanEvent, bool, SpanSamples)>,
    sampled_spans: usize,
    rest: SpanTallies,
    /// By ring, the time up to which self time has been counted.
    counted_ns: ByKey<u64>,
}

impl SpanProfiler {
    pub fn earliest_ns(&self) -> Option<u64> {
        self.earliest_ns
    }

    pub fn note_sampling(&mut self, process: usize, sampling: Option<Sampling>) {
        // A process may have the index of an earlier one.
        self.since_ns.remove(process);
        if let Some(sampling) = sampling {
            self.start(process, sampling.since_ns);
            self.note_gaps(&sampling);
        }
    }

    /// Notes what sampling has missed so far.
    pub fn note_gaps(&mut self, sampling: &Sampling) {
        let missed = [false, true].map(|is_blocked| Unsampled::of(sampling, is_blocked));
        self.rest.reasons.extend(missed.into_iter().flatten().chain([Unsampled::Preempted]));
        self.rest.brief_threads = self.rest.brief_threads.max(Unsampled::brief_threads(sampling));
        self.late_ns = self.late_ns.max(sampling.late_ns);
    }

    fn start(&mut self, process: usize, time_ns: u64) {
        let since_ns = *self.since_ns.get_or_insert_with(process, || time_ns);
        self.earliest_ns = Some(self.earliest_ns.map_or(since_ns, |ns| ns.min(since_ns)));
    }

    pub fn sampled(
        &mut self,
        (thread, around): (&Thread, Option<&[Span]>),
        sample: &StackSample,
        windows: &ProcessWindows,
    ) {
        // A snapshot's samples stand for no time.
        if sample.weight_ns == 0 || !windows.contains(thread.process, sample.time_ns) {
            return;
        }
        let begin_ns = sample.time_ns.saturating_sub(sample.weight_ns);
        // A recording that is read as it grows may not have said yet when sampling began.
        self.start(thread.process, begin_ns);
        // A sample of a long block may stand for time before the window or the interval.
        let start_ns = windows.get(thread.process).map_or(0, |window| window.start_ns());
        let weight_ns = match sample.blocked {
            Some(_) => {
                sample.time_ns.saturating_sub(begin_ns.max(start_ns).max(self.cut_ns)).max(1)
            }
            None => sample.weight_ns,
        };
        let rest = |name: &str| Err(Some(name.to_owned()));
        let span = match around.map(<[Span]>::last) {
            Some(Some(span)) => {
                let is_new = self.row(&span.event).2.tally.sampled_ns() == 0;
                self.sampled_spans += usize::from(is_new);
                if is_new && self.sampled_spans > MAX_SAMPLED_SPANS {
                    rest(OTHER)
                } else {
                    Ok(span)
                }
            }
            Some(None) => Err(None),
            None => rest(NOT_KNOWN),
        };
        let samples = match span {
            Ok(span) => &mut self.row(&span.event).2,
            Err(name) => self.rest.spans.entry(name).or_default(),
        };
        samples.tally.add(&Site::of(sample), weight_ns);
    }

    fn row(&mut self, event: &SpanEvent) -> &mut (SpanEvent, bool, SpanSamples) {
        let new = || (event.clone(), is_idle(event), SpanSamples::default());
        self.spans.get_or_insert_with(event.key(), new)
    }

    #[inline(always)]
    pub fn elapsed(
        &mut self,
        (thread, around): (&Thread, &[Span]),
        period: (u64, u64),
        windows: &ProcessWindows,
    ) {
        if self.earliest_ns.is_some() {
            self.count(thread, around, period, windows);
        }
    }

    #[inline(never)]
    fn count(
        &mut self,
        thread: &Thread,
        around: &[Span],
        (from_ns, to_ns): (u64, u64),
        windows: &ProcessWindows,
    ) {
        let Some(&since_ns) = self.since_ns.get(thread.process) else { return };
        let from_ns = from_ns.max(since_ns).max(self.cut_ns);
        *self.counted_ns.get_or_insert_with(thread.ring, || 0) = to_ns;
        let window = windows.get(thread.process);
        let period = window.map_or(Some((from_ns, to_ns)), |window| window.clip(from_ns, to_ns));
        if let Some((span, (from_ns, to_ns))) = around.last().zip(period)
            && let (_, false, samples) = self.row(&span.event)
        {
            samples.self_ns = samples.self_ns.saturating_add(to_ns.saturating_sub(from_ns));
        }
    }

    /// Counts the open spans' time up to `time_ns`, and no earlier time from now on.
    pub fn cut(&mut self, time_ns: u64, open: &OpenSpans, windows: &ProcessWindows) {
        if self.earliest_ns.is_some() {
            for (thread, stack) in open.stacks() {
                let begin_ns = stack.last().map_or(0, |span| span.begin_ns);
                let from_ns = self.counted_ns.get(thread.ring).map_or(0, |&ns| ns).max(begin_ns);
                self.elapsed((thread, stack), (from_ns, time_ns), windows);
            }
        }
        self.cut_ns = time_ns;
    }

    /// Takes all that has been gathered since the last call.
    pub fn take(&mut self) -> SpanTallies {
        let spans = std::mem::take(&mut self.rest.spans);
        // While `rte` is late, it misses the time of every thread.
        let late_ns = self.late_ns.saturating_mul(self.counted_ns.values().count() as u64);
        let mut taken = SpanTallies { spans, late_ns, ..self.rest.clone() };
        for (event, _, samples) in self.spans.extract_if(|_, _| true) {
            taken.add(Some(event.label().into()), &samples);
        }
        self.sampled_spans = 0;
        taken
    }
}
