//! Whether one span or counter meets a requirement. What cannot be shown to hold does not hold.

use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::diff::{EventFigures, SpanFigures, Statistic, Summary};
use serde::Serialize;

use super::grammar::{Limit, Requirement};
use crate::comparison::Relation;
use crate::statistic::shown;
use crate::term::units::{count, counted, duration, float};

/// The result for one name.
#[derive(Serialize)]
pub struct Match {
    pub name: String,
    pub holds: bool,
    pub value: Option<Number>,
    /// The figure in words, and what else decided or weakens the result.
    pub message: String,
}

impl Requirement {
    pub fn check_span(&self, span: &SpanFigures, run: &Summary) -> Match {
        let statistic = self.statistic;
        let Some(value) = span.value(statistic) else {
            let why = match statistic {
                Statistic::Last => "only a counter has a last value",
                _ if span.count == 0 => "no instance has ended",
                _ if run.is_lifetime() => "`--lifetime` does not have that figure",
                _ => "the program does not count allocations; see `sources::alloc`",
            };
            return self.result(&span.name, None, Err(format!("has no {statistic}: {why}")));
        };
        let number = |value: u64| match statistic.is_time() {
            true => Number::Nanoseconds(value.into()),
            false => Number::Int(value.into()),
        };
        let figure = match self.limit {
            Limit::Share(_) => format!("has {statistic} {} of {}", count(value), count(span.count)),
            Limit::Amount(_) => format!("has {statistic} {}", shown(statistic, value)),
        };
        let verdict = self.judge(number(value), span.count, figure, run).and_then(|figure| {
            match self
                .with_unfinished(span)
                .filter(|&(worst, ..)| self.holds(number(worst), span.count) != Some(true))
            {
                Some((_, open, age_ns)) => Err(format!(
                    "{figure}, but that leaves out {}, open for up to {}",
                    counted(open, "unfinished instance"),
                    duration(age_ns)
                )),
                None => Ok(figure + &self.weakness(span.count, run)),
            }
        });
        self.result(&span.name, Some(number(value)), verdict)
    }

    pub fn check_event(&self, event: &EventFigures, run: &Summary) -> Match {
        let (statistic, value) = (self.statistic, event.value(self.statistic));
        let verdict = match value {
            None => Err(format!("is not a span, and has no {statistic}")),
            Some(value) => {
                let figure = match value {
                    Number::Float(value) => format!("has {statistic} {}", float(value)),
                    _ => format!("has {statistic} {value}"),
                };
                let verdict = self.judge(value, event.count, figure, run);
                verdict.map(|figure| figure + &self.weakness(event.count, run))
            }
        };
        self.result(&event.name, value, verdict)
    }

    fn result(&self, name: &str, value: Option<Number>, verdict: Result<String, String>) -> Match {
        let holds = verdict.is_ok();
        let message = format!("`{name}` {}", verdict.unwrap_or_else(|failure| failure));
        Match { name: name.into(), holds, value, message }
    }

    /// `None` if only one of the figure and the limit is a duration.
    fn holds(&self, value: Number, instances: u64) -> Option<bool> {
        let ordering = match (self.limit, value) {
            (Limit::Share(share), _) => {
                (value.as_f64() / instances.max(1) as f64).partial_cmp(&share)
            }
            (Limit::Amount(Number::Int(0)), Number::Nanoseconds(ns)) => Some(ns.cmp(&0)),
            (Limit::Amount(limit), _) => value.compare(limit),
        };
        ordering.map(|ordering| self.relation.holds(ordering))
    }

    fn judge(
        &self,
        value: Number,
        instances: u64,
        figure: String,
        run: &Summary,
    ) -> Result<String, String> {
        match (self.holds(value, instances), value) {
            (None, Number::Nanoseconds(_)) => {
                Err(figure + ", so the limit needs a unit, as in 5ms")
            }
            (None, _) => Err(figure + ", which is not a duration"),
            (Some(false), _) if run.has_loss() => {
                Err(figure + " in the records that were not lost")
            }
            (Some(false), _) => Err(figure),
            (Some(true), _) if run.has_loss() && self.needs_every_record() => {
                let remedy = match run.is_lifetime() {
                    true => "",
                    false => "; raise RUNTIME_EVENTS_RING_SIZE, or use `--lifetime` or `--since`",
                };
                Err(format!("{figure}, but records were lost, which may break the limit{remedy}"))
            }
            (Some(true), _) => Ok(figure),
        }
    }

    /// Whether a single lost record could break the limit, or any number of them add up to that.
    fn needs_every_record(&self) -> bool {
        use Statistic::{Bytes, Cancelled, Count, Errors, Max, Min, SelfTime, Total};
        match (self.statistic, self.limit) {
            (_, Limit::Share(share)) => share == 0.0,
            (Count | Total | SelfTime | Bytes | Errors | Cancelled | Max, _) => {
                !matches!(self.relation, Relation::Above | Relation::AtLeast)
            }
            (Min, _) => !matches!(self.relation, Relation::Below | Relation::AtMost),
            _ => false,
        }
    }

    /// The figure if each unfinished instance took as long as the oldest has so far, their number,
    /// and that age. A hang must not pass by never ending.
    fn with_unfinished(&self, span: &SpanFigures) -> Option<(u64, u64, u64)> {
        let (open, age_ns) = span.still_open()?;
        let all = span.count.saturating_add(open);
        let more_ns = age_ns.saturating_mul(open);
        let worst_ns = match self.statistic {
            Statistic::Max => span.max_ns.max(age_ns),
            Statistic::Total => span.total_ns.saturating_add(more_ns),
            Statistic::Mean => span.total_ns.saturating_add(more_ns) / all,
            Statistic::Percentile(percent) => {
                let fraction = percent / 100.0 * all as f64 / span.count as f64;
                let ended = span.quantile(fraction).map_or(span.max_ns, |ns| ns as u64);
                if fraction > 1.0 { age_ns } else { ended.min(age_ns) }
                    .max(span.value(self.statistic)?)
            }
            _ => return None,
        };
        matches!(self.relation, Relation::Below | Relation::AtMost)
            .then_some((worst_ns, open, age_ns))
    }

    /// What makes a success less than it seems.
    fn weakness(&self, instances: u64, run: &Summary) -> String {
        let mut notes = String::new();
        if run.has_loss() {
            notes += " in the records that were not lost";
        }
        if matches!(self.statistic, Statistic::Percentile(_))
            && instances < self.statistic.instances_needed()
        {
            notes += &format!(", of only {}", counted(instances, "instance"));
        }
        notes
    }
}
