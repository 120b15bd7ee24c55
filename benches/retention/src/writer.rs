//! Ends spans as the library's `producer/writer/history/ending.rs` does, on its real retention and
//! baselines. An entry holds only the identity of its span.

use crate::atomics::AtomicU64;
use crate::baseline::Baseline;
use crate::format::history::{SLOW_NS, mix};
use crate::format::record::flag;
use crate::retention::{Class, Offer, Retention};

pub const THREADS: usize = 8;
const FAILURE_FLAGS: u64 = flag::FAILED | flag::PANICKED;

/// The request that a span is in.
#[derive(Clone, Copy)]
pub struct Context {
    pub origin: Origin,
    pub time_ns: u64,
    pub thread: usize,
    pub root_tally: usize,
    /// How many times the baselines learn from its spans.
    pub lessons: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Everyday,
    Storm(usize),
    Planted(usize),
}

#[derive(Clone, Copy)]
pub struct Span {
    pub tally: usize,
    /// `None` for a request's own span.
    pub caller: Option<usize>,
    pub flags: u64,
    pub duration_ns: u64,
    /// The shape of the child that explains it, or else its own cause.
    pub explanation: u64,
    /// Whether this span's entry would tell the request's whole story.
    pub tells_all: bool,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub request: Context,
    pub tells_all: bool,
}

struct Tally {
    baseline: Baseline,
    short_count: u64,
}

pub struct Writer<'a> {
    retention: Retention<'a>,
    tallies: Vec<Tally>,
    offered_failures: [[u64; 16]; THREADS],
    /// The shape of the short span that has failed by itself in this request.
    failure_source: Option<u64>,
    /// Only those that retention refers to, though a reader also finds the spare ones.
    pub entries: Vec<Entry>,
    pub stores: u64,
}

impl<'a> Writer<'a> {
    pub fn new(words: &'a [AtomicU64], tallies: usize) -> Self {
        // SAFETY: a baseline consists of atomics, and the library also starts it from zeros.
        let tally = |_| Tally { baseline: unsafe { std::mem::zeroed() }, short_count: 0 };
        Self {
            retention: Retention::new(words),
            tallies: (0..tallies).map(tally).collect(),
            offered_failures: Default::default(),
            failure_source: None,
            entries: Vec::new(),
            stores: 0,
        }
    }

    /// Returns the shape of the span's path.
    pub fn end(&mut self, request: &Context, span: Span) -> u64 {
        let shape = match span.duration_ns > SLOW_NS {
            true => self.end_slow(request, span),
            false => self.end_short(request, span),
        };
        self.failure_source = self.failure_source.filter(|_| span.caller.is_some());
        shape
    }

    fn end_short(&mut self, request: &Context, span: Span) -> u64 {
        self.tallies[span.tally].short_count += request.lessons;
        if span.flags & FAILURE_FLAGS != 0 {
            self.end_short_failure(request, span);
        }
        span.shape()
    }

    fn end_short_failure(&mut self, request: &Context, span: Span) {
        let around = span.caller.map_or(0, |caller| request.root_tally << 16 | caller);
        let shape = mix(mix(span.shape(), self.failure_source.unwrap_or(0)), around as u64);
        self.failure_source.get_or_insert(span.shape());
        let offer =
            Offer { shape, class: Class::Unusual, duration_ns: 0, time_ns: request.time_ns };
        let (tag, offered) = (offer.tag(), &mut self.offered_failures[request.thread]);
        if std::mem::replace(&mut offered[(tag >> 8) as usize % offered.len()], tag) != tag {
            self.offer(request, span, offer);
        }
    }

    fn end_slow(&mut self, request: &Context, span: Span) -> u64 {
        let (Tally { baseline, short_count }, ns) =
            (&mut self.tallies[span.tally], span.duration_ns);
        let is_unusual = baseline.typical_ns().is_none_or(|typical_ns| ns / 2 >= typical_ns);
        (0..request.lessons).for_each(|_| baseline.observe(std::mem::take(short_count), ns));
        let shape = mix(span.shape(), span.explanation);
        let is_unusual = is_unusual || span.flags & FAILURE_FLAGS != 0;
        if is_unusual || span.caller.is_none() {
            let class = if is_unusual { Class::Unusual } else { Class::Ordinary };
            let offer = Offer { shape, class, duration_ns: ns, time_ns: request.time_ns };
            self.offer(request, span, offer);
        }
        shape
    }

    fn offer(&mut self, request: &Context, span: Span, offer: Offer) {
        let worst = Offer { shape: span.shape(), class: Class::Worst, ..offer };
        let is_candidate = offer.class == Class::Unusual && offer.duration_ns > 0;
        for offer in [offer].into_iter().chain(is_candidate.then_some(worst)) {
            self.retention.offer(offer, |replaced| {
                let entry = Entry { request: *request, tells_all: span.tells_all };
                match replaced {
                    Some(index) => self.entries[index as usize] = entry,
                    None => self.entries.push(entry),
                }
                self.stores += 1;
                Some(replaced.unwrap_or(self.entries.len() as u32 - 1))
            });
        }
    }
}

impl Span {
    fn shape(&self) -> u64 {
        mix(1, (self.tally as u64) << 8 | self.flags & (FAILURE_FLAGS | flag::CANCELLED))
    }
}
