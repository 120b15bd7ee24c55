//! Runs one request: gives each of its spans a duration and a path, and ends them, innermost first.

use crate::format::history::SLOW_NS;
use crate::random::Random;
use crate::service::{Fault, Service, Site};
use crate::writer::{Context, Span, Writer};

/// The time of a span that only wraps another, or that fails at once.
const BRIEF: f64 = 30e-6;

pub struct Request<'a> {
    pub service: &'a Service,
    pub context: Context,
    pub route: usize,
    pub fault: Option<Fault>,
    pub delay: f64,
}

/// The spans that have ended inside a span.
#[derive(Clone, Copy, Default)]
struct Children {
    time: f64,
    flags: u64,
    /// Of the slow child that is furthest beyond its typical time: that excess, and its shape.
    chosen: (f64, u64),
}

/// As in the library, an eighth of the typical time still counts.
fn excess(time: f64, typical: f64) -> f64 {
    time - typical * 0.875
}

impl Request<'_> {
    pub fn run(&self, writer: &mut Writer<'_>, random: &mut Random) {
        let (route, mut children) = (&self.service.routes[self.route], Children::default());
        let is_rejected = self.delay == 0.0 && self.fault_at(Site::Root).is_some();
        for &call in route.calls.iter().filter(|_| !is_rejected) {
            let (spans, typical) =
                (&self.service.calls[call].spans, self.service.calls[call].typical);
            let quick_failure = (0..spans.len()).find(|&depth| {
                self.delay == 0.0 && self.fault_at(Site::Inside { call, depth }).is_some()
            });
            let mut inner = Children::default();
            for depth in (0..=quick_failure.unwrap_or(spans.len() - 1)).rev() {
                let own_typical = if depth + 1 == spans.len() { typical } else { BRIEF };
                let site = Site::Inside { call, depth };
                inner = self.end(site, (own_typical, typical), inner, writer, random);
            }
            children.time += inner.time;
            children.flags = inner.flags;
            if inner.chosen.0 > children.chosen.0 {
                children.chosen = inner.chosen;
            }
            if inner.flags != 0 {
                break;
            }
        }
        self.end(Site::Root, (route.own_time, 0.0), children, writer, random);
    }

    fn fault_at(&self, site: Site) -> Option<Fault> {
        self.fault.filter(|fault| fault.site == site)
    }

    /// Ends a span, and returns it as its parent's child.
    fn end(
        &self,
        site: Site,
        (own_typical, typical): (f64, f64),
        children: Children,
        writer: &mut Writer<'_>,
        random: &mut Random,
    ) -> Children {
        let (name, fault) = (self.service.span_name(site), self.fault_at(site));
        let usual_time = own_typical * random.between(0.6, 1.4);
        let own_time = match fault {
            None => usual_time,
            Some(_) if self.delay == 0.0 => BRIEF,
            Some(_) => usual_time + self.delay,
        };
        let cause = fault.map_or(self.service.everyday_causes[name][0], |fault| fault.cause);
        let (child_excess, child_shape) = children.chosen;
        let follows_child = child_excess > excess(own_time, own_typical).max(0.0);
        let (time, root_tally) = (own_time + children.time, self.context.root_tally);
        let (tally, caller) = match site {
            Site::Root => (root_tally, None),
            Site::Inside { depth: 0, .. } => (name, Some(self.service.span_name(Site::Root))),
            Site::Inside { call, depth } => (name, Some(self.service.calls[call].spans[depth - 1])),
        };
        let span = Span {
            tally,
            caller,
            flags: fault.map_or(children.flags, |fault| fault.outcome),
            duration_ns: (time * 1e9) as u64,
            explanation: if follows_child { child_shape } else { (cause as u64) << 32 },
            // A quick failure is on no path, but its own entry has the spans around it.
            tells_all: if self.fault.is_some() && self.delay == 0.0 {
                fault.is_some()
            } else {
                site == Site::Root
            },
        };
        let shape = writer.end(&self.context, span);
        let excess = if span.duration_ns > SLOW_NS { excess(time, typical) } else { 0.0 };
        Children { time, flags: span.flags, chosen: (excess, shape) }
    }
}
