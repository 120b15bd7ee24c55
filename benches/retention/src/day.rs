//! Runs a day of requests, and looks for each planted incident later.
//!
//! A day has 432 million requests, so there are two shortcuts. `--every-request` takes neither.
//!
//! 1. No stream sends more than `MAX_RATE` requests a second. A stream has one route, path, cause,
//!    outcome and factor of two in delay, so every kind of request still arrives, and the rare ones
//!    all do. Retention counts the slices in which a kind occurs, not its instances.
//! 2. The baselines learn from one in `LEARN_FROM` of the requests that the streams stand for.
//!
//! A twin has fewer rivals in a thinned stream, so it would survive too often. Hence the streams
//! that are like a planted incident run at their full rate around its time.
//!
//! The requests run one at a time, so no offer is lost to a race.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::HOUR;
use crate::atomics::AtomicU64;
use crate::incidents::{Difference, Incident, Planter};
use crate::random::Random;
use crate::request::Request;
use crate::retention::Retention;
use crate::service::{SLOW_ROUTE, Service, Size, Stream};
use crate::storms::Storm;
use crate::writer::{Context, Origin, THREADS, Writer};

const DAY: f64 = 24.0 * HOUR;
/// How long after an incident the history is searched for it.
pub const AGES: [f64; 2] = [HOUR, 3.0 * HOUR];
const STORMS: usize = 36;
const INCIDENTS_PER_CLASS: usize = 60;
const MAX_RATE: f64 = 0.5;
const LEARN_FROM: f64 = 64.0;
/// Longer than a slice.
const FULL_RATE_MARGIN: f64 = 9.0;
/// The slow route should always have an example that is at most this old.
const RECENT: f64 = 600.0;

/// What the history is searched for.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Incident {
        difference: Difference,
        is_in_storm: bool,
    },
    /// Any one request of a storm.
    Storm,
    /// Any one request of the slow route, from a period of `RECENT`.
    SlowRoute,
}

pub struct Finding {
    pub subject: Subject,
    /// An index of `AGES`.
    pub age: usize,
    pub is_present: bool,
}

pub struct Outcome {
    pub findings: Vec<Finding>,
    pub stores_per_second: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrival(u32),
    Incident(u32),
    Search(u32),
}

/// A stream, as it is run.
struct Source {
    stream: Stream,
    origin: Origin,
    /// How many times the baselines learn from a request, on average.
    lessons: f64,
}

struct Search {
    time: f64,
    subject: Subject,
    age: usize,
    /// `Everyday` stands for the slow route.
    origin: Origin,
}

pub struct Day {
    service: Service,
    sources: Vec<Source>,
    incidents: Vec<Incident>,
    searches: Vec<Search>,
    random: Random,
}

fn ns(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

impl Day {
    pub fn new(size: Size, seed: u64, has_every_request: bool) -> Self {
        let (mut random, latest) = (Random(seed), DAY - AGES[1]);
        let service = Service::new(size, &mut random);
        let everyday = service.everyday_streams();
        let storms =
            Vec::from_iter((0..STORMS).map(|_| Storm::new(&service, latest - HOUR, &mut random)));
        let planter = Planter { service: &service, everyday: &everyday, storms: &storms, latest };
        let incidents = planter.plant(INCIDENTS_PER_CLASS, &mut random);

        let stormy = storms.iter().enumerate().flat_map(|(index, storm)| {
            storm.streams(&service).into_iter().map(move |stream| (stream, Origin::Storm(index)))
        });
        let streams = everyday.into_iter().map(|stream| (stream, Origin::Everyday)).chain(stormy);
        let sources = match has_every_request {
            true => {
                streams.map(|(stream, origin)| Source { stream, origin, lessons: 1.0 }).collect()
            }
            false => {
                streams.flat_map(|(stream, origin)| thin(stream, origin, &incidents)).collect()
            }
        };
        let searches = searches(&incidents, &storms);
        Self { service, sources, incidents, searches, random }
    }

    pub fn run(self, entries: usize) -> Outcome {
        let Self { service, sources, incidents, searches, mut random } = self;
        let words = Vec::from_iter((0..Retention::words_for(entries)).map(|_| AtomicU64::new(0)));
        let mut writer = Writer::new(&words, root_tally(&service, service.routes.len()));
        let mut queue = BinaryHeap::new();
        let arrival = |index: u32, after: f64, random: &mut Random| {
            let Stream { rate, period, .. } = &sources[index as usize].stream;
            let time = after.max(period.start) + random.gap(*rate);
            Reverse((if time < period.end { ns(time) } else { u64::MAX }, Event::Arrival(index)))
        };
        queue.extend((0..sources.len() as u32).map(|index| arrival(index, 0.0, &mut random)));
        queue.extend(
            (0..)
                .zip(&incidents)
                .map(|(index, incident)| Reverse((ns(incident.time), Event::Incident(index)))),
        );
        queue.extend(
            (0..)
                .zip(&searches)
                .map(|(index, search)| Reverse((ns(search.time), Event::Search(index)))),
        );

        let mut findings = Vec::new();
        while let Some(mut next) = queue.peek_mut().filter(|next| next.0.0 <= ns(DAY)) {
            let Reverse((time_ns, event)) = *next;
            next.0.0 = u64::MAX;
            let (origin, route, fault, delay, lessons) = match event {
                Event::Arrival(index) => {
                    *next = arrival(index, time_ns as f64 / 1e9, &mut random);
                    let Source { stream, origin, lessons } = &sources[index as usize];
                    let delay = stream.delay * random.between(1.0, 2.0);
                    (*origin, stream.route, stream.fault, delay, (lessons + random.unit()) as u64)
                }
                Event::Incident(index) => {
                    let Incident { route, fault, delay, .. } = incidents[index as usize];
                    (Origin::Planted(index as usize), route, Some(fault), delay, 0)
                }
                Event::Search(index) => {
                    findings.push(searches[index as usize].run(&service, &writer));
                    continue;
                }
            };
            let (thread, root_tally) = (random.index(THREADS), root_tally(&service, route));
            let context = Context { origin, time_ns, thread, root_tally, lessons };
            Request { service: &service, context, route, fault, delay }
                .run(&mut writer, &mut random);
        }
        assert!(writer.entries.len() <= entries && findings.len() == searches.len());
        Outcome { findings, stores_per_second: writer.stores as f64 / DAY }
    }
}

/// Each route has a tally, after those of the span names.
fn root_tally(service: &Service, route: usize) -> usize {
    service.size.span_names + 1 + route
}

/// The thinned stream, and the rest of its requests around each incident that is like them.
fn thin(stream: Stream, origin: Origin, incidents: &[Incident]) -> Vec<Source> {
    let rate = stream.rate.min(MAX_RATE);
    let alike = incidents.iter().filter(|incident| {
        let has_same_path = incident.difference == Difference::TwinOfSlowRoute
            || stream.fault == Some(incident.fault);
        stream.rate > rate && stream.route == incident.route && has_same_path
    });
    let rivals = alike.map(|incident| {
        let Range { start, end } = stream.period;
        let period =
            start.max(incident.time - FULL_RATE_MARGIN)..end.min(incident.time + FULL_RATE_MARGIN);
        Source {
            stream: Stream { rate: stream.rate - rate, period, ..stream },
            origin,
            lessons: 0.0,
        }
    });
    let lessons = stream.rate / rate / LEARN_FROM;
    rivals.chain([Source { stream: Stream { rate, ..stream.clone() }, origin, lessons }]).collect()
}

fn searches(incidents: &[Incident], storms: &[Storm]) -> Vec<Search> {
    let planted =
        incidents.iter().enumerate().map(|(index, &Incident { difference, time, .. })| {
            let is_in_storm = storms.iter().any(|storm| storm.period.contains(&time));
            (time, Subject::Incident { difference, is_in_storm }, Origin::Planted(index))
        });
    let stormy = (0..)
        .zip(storms)
        .map(|(index, storm)| (storm.period.end, Subject::Storm, Origin::Storm(index)));
    let period_ends =
        (1..).map(|index| f64::from(index) * RECENT).take_while(|end| end + AGES[1] < DAY);
    let slow = period_ends.map(|end| (end, Subject::SlowRoute, Origin::Everyday));
    let at_each_age = planted.chain(stormy).chain(slow).flat_map(|(time, subject, origin)| {
        [0, 1].map(|age| Search { time: time + AGES[age], subject, age, origin })
    });
    at_each_age.collect()
}

impl Search {
    fn run(&self, service: &Service, writer: &Writer<'_>) -> Finding {
        let end = self.time - AGES[self.age];
        let is_wanted = |request: Context| match self.origin {
            Origin::Everyday => {
                request.root_tally == root_tally(service, SLOW_ROUTE)
                    && (ns(end - RECENT)..ns(end)).contains(&request.time_ns)
            }
            origin => request.origin == origin,
        };
        let is_present =
            writer.entries.iter().any(|entry| entry.tells_all && is_wanted(entry.request));
        Finding { subject: self.subject, age: self.age, is_present }
    }
}
