//! Storms: periods in which many requests have the same fault.

use std::ops::Range;

use crate::format::record::flag;
use crate::random::Random;
use crate::service::{CAUSES, Fault, Service, Site, Stream};

/// The delays of a storm cover this many factors of two.
const OCTAVES: i32 = 3;

pub struct Storm {
    pub period: Range<f64>,
    /// Each route that it affects, with its fault there.
    pub faults: Vec<(usize, Fault)>,
    /// The longest delay, or 0 if spans fail at once.
    pub longest: f64,
    /// Of the requests that could have one of the faults.
    share: f64,
}

impl Storm {
    /// A storm of 10 seconds to 40 minutes. Storms may overlap.
    pub fn new(service: &Service, latest_begin: f64, random: &mut Random) -> Self {
        let some_route = random.index(service.routes.len());
        let some_site = random.pick(&service.sites(some_route));
        // Some routes use another instance of the dependency.
        let spared = random.distinct(service.routes.len() / 4, service.routes.len());
        let of_dependency = |route, site| {
            service.span_name(site) == service.span_name(some_site)
                && (route == some_route || !spared.contains(&route))
        };
        let (failed, cancelled) = (flag::FAILED, flag::CANCELLED);
        let delay = random.log_between(0.05, 4.0);
        let (is_affected, outcome, longest): (&dyn Fn(usize, Site) -> bool, _, _) =
            match random.index(8) {
                // A dependency is slow, fails slowly, times out, or refuses connections.
                0..=2 => (&of_dependency, 0, delay),
                3 => (&of_dependency, random.pick(&[failed, cancelled]), delay),
                4 => (&of_dependency, failed, 0.0),
                // One route has a bug.
                5 | 6 => (&|route, site| (route, site) == (some_route, some_site), 0, delay),
                // The whole process is starved, so that every path is slow.
                _ => (&|_, _| true, 0, delay),
            };
        let cause = if longest > 0.0 { random.index(CAUSES) } else { 0 };
        let faults = (0..service.routes.len()).flat_map(|route| {
            let sites = service.sites(route).into_iter();
            let affected = sites.filter(move |&site| is_affected(route, site));
            affected.map(move |site| (route, Fault { site, cause, outcome }))
        });
        let begin = random.between(0.0, latest_begin);
        Self {
            period: begin..begin + random.log_between(10.0, 2400.0),
            faults: faults.collect(),
            longest,
            share: random.log_between(0.05, 1.0),
        }
    }

    pub fn shortest(&self) -> f64 {
        self.longest / 2_f64.powi(OCTAVES)
    }

    pub fn some_delay(&self, random: &mut Random) -> f64 {
        self.shortest() * random.log_between(1.0, 2_f64.powi(OCTAVES))
    }

    /// These come on top of the everyday traffic, as retries would.
    pub fn streams(&self, service: &Service) -> Vec<Stream> {
        let streams = self.faults.iter().flat_map(|&(route, fault)| {
            let sites = self.faults.iter().filter(|(other, _)| *other == route).count();
            (0..OCTAVES).map(move |octave| Stream {
                route,
                fault: Some(fault),
                delay: self.shortest() * 2_f64.powi(octave),
                rate: service.routes[route].rate * self.share / sites as f64 / f64::from(OCTAVES),
                period: self.period.clone(),
            })
        });
        streams.collect()
    }
}
