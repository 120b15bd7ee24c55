//! The incidents that are planted. Most are a storm's fault with exactly one trait changed.

use crate::HOUR;
use crate::format::record::flag;
use crate::random::Random;
use crate::service::{CAUSES, Fault, SLOW_ROUTE, Service, Stream};
use crate::storms::Storm;

#[derive(Clone, Copy, PartialEq)]
pub enum Difference {
    Path,
    Cause,
    Outcome,
    Route,
    Magnitude,
    /// Like a storm's requests, during that storm.
    TwinInStorm,
    /// Like a storm's requests, at any time.
    TwinOfStorm,
    /// Like the requests of the route that is always slow.
    TwinOfSlowRoute,
    /// Unusually slow, in a way that everyday traffic is more than once an hour.
    TwinOfTail,
}

impl Difference {
    pub const ALL: [(Self, &str); 9] = [
        (Self::Path, "differs in path"),
        (Self::Cause, "differs in cause"),
        (Self::Outcome, "differs in outcome"),
        (Self::Route, "differs in route"),
        (Self::Magnitude, "differs in order of magnitude"),
        (Self::TwinInStorm, "twin of a storm, during it"),
        (Self::TwinOfStorm, "twin of a storm, at any time"),
        (Self::TwinOfSlowRoute, "twin of the slow route"),
        (Self::TwinOfTail, "twin of the everyday tail"),
    ];

    pub fn is_twin(self) -> bool {
        !matches!(self, Self::Path | Self::Cause | Self::Outcome | Self::Route | Self::Magnitude)
    }
}

#[derive(Clone, Copy)]
pub struct Incident {
    pub difference: Difference,
    pub time: f64,
    pub route: usize,
    pub fault: Fault,
    pub delay: f64,
}

pub struct Planter<'a> {
    pub service: &'a Service,
    pub everyday: &'a [Stream],
    pub storms: &'a [Storm],
    pub latest: f64,
}

impl Planter<'_> {
    /// This many incidents of each class.
    pub fn plant(&self, count: usize, random: &mut Random) -> Vec<Incident> {
        let mut planted = Vec::<Incident>::new();
        for (difference, _) in Difference::ALL.into_iter().flat_map(|class| vec![class; count]) {
            // An incident that was planted twice within an hour would not be rare.
            let is_repeat = |new: &Incident| {
                let is_near = |old: &&Incident| (old.time - new.time).abs() < HOUR;
                planted
                    .iter()
                    .filter(is_near)
                    .any(|old| (old.route, old.fault) == (new.route, new.fault))
            };
            let mut draws = (0..1_000_000).filter_map(|_| self.draw(difference, random));
            let found = draws.find(|new| difference.is_twin() || !is_repeat(new));
            planted.push(found.expect("the service has room for no more incidents of this class"));
        }
        planted
    }

    /// `None` if the draw does not belong to the class. Retention has no say in that.
    fn draw(&self, difference: Difference, random: &mut Random) -> Option<Incident> {
        let storm = &self.storms[random.index(self.storms.len())];
        let (mut route, mut fault) = random.pick(&storm.faults);
        let mut delay = storm.some_delay(random);
        // Half of the incidents that differ are hidden inside the storm that they resemble.
        let time = match (difference, random.index(2)) {
            (Difference::TwinInStorm, _) => random.between(storm.period.start, storm.period.end),
            (_, 0) if !difference.is_twin() => random.between(storm.period.start, storm.period.end),
            _ => random.between(0.0, self.latest),
        };
        match difference {
            Difference::Path => fault.site = random.pick(&self.service.sites(route)),
            // A span that fails at once has neither a cause nor a magnitude.
            Difference::Cause | Difference::Magnitude if delay == 0.0 => return None,
            Difference::Cause => fault.cause = random.index(CAUSES),
            Difference::Outcome if delay == 0.0 => fault.outcome = flag::PANICKED,
            Difference::Outcome => {
                fault.outcome = random.pick(&[0, flag::FAILED, flag::CANCELLED, flag::PANICKED]);
            }
            Difference::Route => route = random.index(self.service.routes.len()),
            Difference::Magnitude => {
                delay = random.pick(&[storm.longest * 10.0, storm.shortest() / 10.0]);
            }
            Difference::TwinInStorm | Difference::TwinOfStorm => {}
            Difference::TwinOfSlowRoute => {
                let sites = self.service.sites(SLOW_ROUTE);
                // The slow call is the route's last, and only the root follows it.
                let site = sites[sites.len() - 2];
                let cause = self.service.everyday_causes[self.service.span_name(site)][0];
                (route, fault) = (SLOW_ROUTE, Fault { site, cause, outcome: 0 });
                delay = random.between(0.05, 0.3);
            }
            Difference::TwinOfTail => {
                let stream = &self.everyday[random.index(self.everyday.len())];
                (route, fault) = (stream.route, stream.fault.filter(|_| stream.delay > 0.0)?);
                delay = stream.delay * random.between(1.0, 2.0);
            }
        }
        let incident = Incident { difference, time, route, fault, delay };
        // A success that takes about its usual time is no incident.
        let stands_out = fault.outcome != 0 || delay >= 2.0 * self.service.typical(route);
        let belongs = match difference {
            Difference::TwinOfSlowRoute => true,
            Difference::TwinInStorm | Difference::TwinOfStorm => stands_out,
            Difference::TwinOfTail => stands_out && !self.is_rare(&incident),
            _ => stands_out && self.is_rare(&incident) && !self.is_like_a_storm(&incident),
        };
        let exists = self.service.sites(route).contains(&fault.site);
        (belongs && exists && time < self.latest).then_some(incident)
    }

    /// Whether everyday traffic has this fault, at least about as badly, less than once an hour.
    fn is_rare(&self, incident: &Incident) -> bool {
        let alike = self.everyday.iter().filter(|stream| {
            (stream.route, stream.fault) == (incident.route, Some(incident.fault))
                && stream.delay * 2.0 >= incident.delay
        });
        alike.map(|stream| stream.rate).sum::<f64>() < 1.0 / HOUR
    }

    /// Whether any storm of the day has this fault, within an order of magnitude.
    fn is_like_a_storm(&self, &Incident { route, fault, delay, .. }: &Incident) -> bool {
        self.storms.iter().any(|storm| {
            (storm.shortest() / 9.9..=storm.longest * 9.9).contains(&delay)
                && storm.faults.contains(&(route, fault))
        })
    }
}
