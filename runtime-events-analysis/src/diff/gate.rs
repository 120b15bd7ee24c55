//! `--fail-over`: whether any span has risen by more than a limit.

use runtime_events::tools::glob_matches;
use serde::Serialize;

use super::change::{Change, Verdict};
use super::statistic::Statistic;
use super::summary::SpanFigures;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gate {
    /// A glob for the spans' names. Without one, all spans.
    pub spans: Option<String>,
    pub statistic: Statistic,
    /// The largest rise that passes: 0.2 is 20%.
    pub limit: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub gate: Gate,
    /// False if a span failed, or if none could be judged.
    pub passed: bool,
    /// How many spans were judged.
    pub judged: usize,
    /// The spans that rose by more than the limit, even after allowing for noise.
    pub failed: Vec<Named>,
    /// Those that measured over the limit, which may be noise.
    pub unsure: Vec<Named>,
    pub not_judged: Vec<Named>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Named {
    pub name: String,
    #[serde(flatten)]
    pub change: Change,
}

impl SpanFigures {
    /// Whether a limit on `glob` is meant for this span. Case is ignored, and an idle span, whose
    /// length is no cost, must be named in full.
    pub fn is_selected_by(&self, glob: &str) -> bool {
        let mut names = [&self.name].into_iter().chain(&self.event);
        names.any(|name| name == glob || !self.idle && matches_glob(glob, name))
    }
}

pub fn matches_glob(glob: &str, name: &str) -> bool {
    glob_matches(&glob.to_lowercase(), &name.to_lowercase())
}

impl Gate {
    pub(super) fn covers(&self, span: &SpanFigures) -> bool {
        match &self.spans {
            Some(glob) => span.is_selected_by(glob),
            None => !span.follows_scheduler(),
        }
    }

    pub(super) fn is_failed_by(&self, change: &Change) -> bool {
        matches!(change.verdict, Verdict::Rose | Verdict::Stuck | Verdict::WithinNoise)
            && change.at_least.is_some_and(|least| least > self.limit)
    }

    /// `changes` are those of the spans that the gate covers.
    pub(super) fn apply(&self, changes: impl Iterator<Item = Named>) -> Outcome {
        let (mut judged, mut failed, mut unsure, mut not_judged) = (0, vec![], vec![], vec![]);
        for named in changes {
            judged += usize::from(named.change.is_judged());
            if !named.change.is_judged() {
                not_judged.push(named);
            } else if self.is_failed_by(&named.change) {
                failed.push(named);
            } else if named.change.change.is_some_and(|change| change > self.limit) {
                unsure.push(named);
            }
        }
        let passed = judged > 0 && failed.is_empty();
        Outcome { gate: self.clone(), passed, judged, failed, unsure, not_judged }
    }
}
