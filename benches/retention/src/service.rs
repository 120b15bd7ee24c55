//! A simulated service: its routes, the spans that they call, and its everyday traffic.
//!
//! All times are in seconds. Every request has the same span name, with its route as the key.

use std::ops::Range;

use crate::format::record::flag;
use crate::random::Random;

const REQUESTS_PER_SECOND: f64 = 5000.0;
/// The route that is always slow.
pub const SLOW_ROUTE: usize = 4;
/// The causes that the writer tells apart: running, blocked, preempted, suspended and runnable,
/// many short calls, and waiting for each of a few culprits.
pub const CAUSES: usize = 12;
/// How many of those occur in one span every day.
const EVERYDAY_CAUSES: usize = 3;
/// This share of requests is delayed, by 1 ms to 16 s, with a Pareto distribution. That adds 7 ms
/// at the 99th percentile and 46 ms at the 99.9th, and over a second to 440 requests an hour.
const DELAYED_SHARE: f64 = 0.1;
const PARETO_INDEX: f64 = 1.2;
const DELAY_OCTAVES: i32 = 14;
/// Of the delayed requests, in the spans that can fail.
const FAILED_SHARE: f64 = 0.02;
/// Of all requests.
const QUICK_FAILURE_SHARE: f64 = 0.005;

#[derive(Clone, Copy)]
pub struct Size {
    pub routes: usize,
    pub calls: usize,
    pub span_names: usize,
}

/// Nested spans, outermost first. Several routes make the same call, and calls share span names.
pub struct Call {
    pub spans: Vec<usize>,
    /// The time in the innermost span.
    pub typical: f64,
}

pub struct Route {
    pub rate: f64,
    pub calls: Vec<usize>,
    /// The time outside the calls.
    pub own_time: f64,
}

/// A span within a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Root,
    Inside { call: usize, depth: usize },
}

/// What goes wrong in a request.
#[derive(Clone, Copy, PartialEq)]
pub struct Fault {
    pub site: Site,
    pub cause: usize,
    /// The flags with which that span ends, as do those around it.
    pub outcome: u64,
}

/// Requests that are alike, and arrive at random.
#[derive(Clone)]
pub struct Stream {
    pub route: usize,
    pub fault: Option<Fault>,
    /// The fault adds from this much time to twice as much. With 0, its span fails at once.
    pub delay: f64,
    pub rate: f64,
    pub period: Range<f64>,
}

pub struct Service {
    pub size: Size,
    pub calls: Vec<Call>,
    pub routes: Vec<Route>,
    /// By span name. The last is the request's own span.
    pub everyday_causes: Vec<Vec<usize>>,
}

impl Service {
    pub fn new(size: Size, random: &mut Random) -> Self {
        let mut calls = Vec::from_iter((0..size.calls).map(|_| {
            let depth = 1 + random.index(3);
            let spans = random.distinct(depth, size.span_names);
            Call { spans, typical: random.log_between(100e-6, 5e-3) }
        }));
        // The popularity of routes follows Zipf's law.
        let popularity: f64 = (1..=size.routes).map(|rank| 1.0 / rank as f64).sum();
        let mut routes = Vec::from_iter((1..=size.routes).map(|rank| {
            let count = 2 + random.index(4);
            Route {
                rate: REQUESTS_PER_SECOND / rank as f64 / popularity,
                calls: random.distinct(count, size.calls),
                own_time: random.log_between(100e-6, 2e-3),
            }
        }));
        routes[SLOW_ROUTE].calls.push(calls.len());
        calls.push(Call { spans: random.distinct(2, size.span_names), typical: 0.8 });
        let causes = (0..=size.span_names).map(|_| random.distinct(EVERYDAY_CAUSES, CAUSES));
        Self { size, calls, routes, everyday_causes: causes.collect() }
    }

    pub fn sites(&self, route: usize) -> Vec<Site> {
        let inside = self.routes[route].calls.iter().flat_map(|&call| {
            (0..self.calls[call].spans.len()).map(move |depth| Site::Inside { call, depth })
        });
        inside.chain([Site::Root]).collect()
    }

    pub fn span_name(&self, site: Site) -> usize {
        match site {
            Site::Root => self.size.span_names,
            Site::Inside { call, depth } => self.calls[call].spans[depth],
        }
    }

    pub fn typical(&self, route: usize) -> f64 {
        let Route { calls, own_time, .. } = &self.routes[route];
        own_time + calls.iter().map(|&call| self.calls[call].typical).sum::<f64>()
    }

    /// The traffic outside storms.
    pub fn everyday_streams(&self) -> Vec<Stream> {
        let mut streams = Vec::new();
        for (route, &Route { rate, .. }) in self.routes.iter().enumerate() {
            let mut add = |fault, delay, share: f64| {
                let period = 0.0..f64::INFINITY;
                streams.push(Stream { route, fault, delay, rate: rate * share, period });
            };
            add(None, 0.0, 1.0 - DELAYED_SHARE - QUICK_FAILURE_SHARE);
            let sites = self.sites(route);
            let can_fail =
                |site: Site| site == Site::Root || self.span_name(site).is_multiple_of(3);
            let fallible = sites.iter().filter(|&&site| can_fail(site)).count();
            for &site in &sites {
                let failure = Fault { site, cause: 0, outcome: flag::FAILED };
                if can_fail(site) {
                    add(Some(failure), 0.0, QUICK_FAILURE_SHARE / fallible as f64);
                }
                let causes = self.everyday_causes[self.span_name(site)].iter();
                for (&cause, cause_share) in causes.zip([0.8, 0.15, 0.05]) {
                    for octave in 0..DELAY_OCTAVES {
                        let beyond = |octave| 2_f64.powi(octave).powf(-PARETO_INDEX);
                        let share = DELAYED_SHARE * (beyond(octave) - beyond(octave + 1));
                        let share = share * cause_share / sites.len() as f64;
                        let delay = 1e-3 * 2_f64.powi(octave);
                        let failed = if can_fail(site) { share * FAILED_SHARE } else { 0.0 };
                        add(Some(Fault { site, cause, outcome: 0 }), delay, share - failed);
                        add(Some(Fault { cause, ..failure }), delay, failed);
                    }
                }
            }
        }
        streams.retain(|stream| stream.rate > 0.0);
        streams
    }
}
