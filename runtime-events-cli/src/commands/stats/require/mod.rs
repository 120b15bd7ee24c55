//! `rte stats --require`: fixed limits on the figures of a report.

mod check;
mod grammar;

use runtime_events_analysis::diff::{Summary, matches_glob};
use serde::Serialize;

use self::check::Match;
pub use self::grammar::Requirement;
use crate::failure::{ExitCode, Result, first_failure, status_of_check};
use crate::input::Input;
use crate::term::units::count;
use crate::term::{near_names, notice};

/// The message of a requirement describes this many of its names.
const MAX_DESCRIBED: usize = 5;

/// The key that `--require` adds to the JSON.
#[derive(Default, Serialize)]
pub struct Checked {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requirements: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    requirement: String,
    holds: bool,
    message: String,
    matches: Vec<Match>,
}

/// `report` is that of `Stats` or of `Lifetime`.
pub fn check(requirements: &[Requirement], report: &impl Serialize) -> Checked {
    if requirements.is_empty() {
        return Checked::default();
    }
    let run = Summary::of(report);
    Checked { requirements: requirements.iter().map(|wanted| outcome(wanted, &run)).collect() }
}

fn outcome(wanted: &Requirement, run: &Summary) -> Outcome {
    let spans = run.spans.iter().filter(|span| span.is_selected_by(&wanted.glob));
    let mut matches = Vec::from_iter(spans.map(|span| wanted.check_span(span, run)));
    // A glob such as `db.*` is meant for spans, not for a counter that is recorded beside them.
    if matches.is_empty() {
        let events = run.all_events().filter(|event| matches_glob(&wanted.glob, &event.name));
        matches.extend(events.map(|event| wanted.check_event(event, run)));
    }
    let holds = !matches.is_empty() && matches.iter().all(|found| found.holds);
    let telling = Vec::from_iter(matches.iter().filter(|found| found.holds == holds));
    let mut parts =
        Vec::from_iter(telling.iter().take(MAX_DESCRIBED).map(|found| found.message.clone()));
    if let more @ 1.. = (telling.len() - parts.len()) as u64 {
        parts.push(format!("and {} more", count(more)));
    }
    let message =
        if parts.is_empty() { why_unmatched(&wanted.glob, run) } else { parts.join("; ") };
    Outcome { requirement: wanted.text.clone(), holds, message, matches }
}

fn why_unmatched(glob: &str, run: &Summary) -> String {
    let spans = run.spans.iter().map(|span| &*span.name);
    let near = near_names::suggest(glob, spans.chain(run.all_events().map(|event| &*event.name)));
    let advice = near.unwrap_or("`rte list` shows the names, and whether they are on".into());
    format!("nothing that was recorded matches `{glob}`; {advice}")
}

impl Checked {
    /// Like [`Input::finish`], and then gives the results. They go to standard error, so that a
    /// log has them wherever the report went. `written` is the result of printing the report.
    pub fn finish(&self, written: Result, input: Input) -> Result<ExitCode> {
        if self.requirements.is_empty() {
            return written.and_then(|()| input.finish());
        }
        let program_status = input.finish()?;
        for Outcome { requirement, holds, message, .. } in &self.requirements {
            match holds {
                true => notice::note(format_args!("`{requirement}` holds: {message}")),
                false => notice::error(format_args!("`{requirement}` does not hold: {message}")),
            }
        }
        let all_hold = self.requirements.iter().all(|outcome| outcome.holds);
        Ok(first_failure(program_status, status_of_check(written, all_hold)))
    }
}
