//! The findings of the page: crashes, hangs, and the findings and remarks of `rte explain`.

use runtime_events::tools::{NativeStack, ProcessInfo, Reader};
use runtime_events_analysis::explain::{self, Remark, RemarkKind, phrases};
use runtime_events_analysis::overview::{Axis, Detail, Reports, Spot, fields_of};
use runtime_events_analysis::stack::{Omitted, ProcessStacks};

use super::{Room, crashes, hangs};
use crate::commands::explain::{evidence, link_prefix};
use crate::commands::stack::{Line, folded_lines};
use crate::export::html::data::{Fact, Finding, FindingKind, Frame, Step};
use crate::input::Input;
use crate::term::units::counted;

/// For the crashes, for the hangs, and so on.
const BYTES_OF_EACH: usize = 200_000;
const MAX_OF_EACH: usize = 20;
const STEP_FIELDS: Detail = Detail { rows: 0, fields: 12, characters: 120 };
/// Of a longer path, the middle is left out.
const MAX_STEPS: usize = 24;
const MAX_FRAMES: usize = 100;

/// A finding, and where it is in the trees.
pub type Found = (Finding, Option<Spot>);

/// Places the times of a report, which names a process only by its pid and program.
pub struct Times<'a> {
    axis: &'a Axis,
    reader: &'a Reader,
}

impl Times<'_> {
    pub fn in_process(&self, process: &ProcessStacks, time_ns: u64) -> Option<i64> {
        self.of(|info| std::ptr::eq(info, &*process.info), time_ns)
    }

    fn of(&self, is_process: impl Fn(&ProcessInfo) -> bool, time_ns: u64) -> Option<i64> {
        let process = self.reader.processes().iter().position(|process| is_process(process.info()));
        Some(self.axis.since_start(process?, time_ns))
    }
}

pub fn all(
    reports: &Reports,
    input: &mut Input,
    left_out: &mut Vec<String>,
) -> (Vec<Finding>, Vec<Option<Spot>>) {
    let Reports { explain, stacks, forest, plots, .. } = reports;
    let has_crashed =
        |process: &&ProcessStacks| crashes::has_crashed(process, input.has_ended_program());
    let (crashed, others): (Vec<_>, Vec<_>) = stacks.processes.iter().partition(has_crashed);
    let times = Times { axis: &plots.axis, reader: input.reader() };
    let crashes = crashed.iter().map(|process| crashes::crash(process, forest, &times));
    let slow = explain.findings.iter().map(|found| (slow(found, &times), forest.of_finding(found)));
    let remarks = explain.remarks.iter().map(|text| remark(text, forest.of_remark(text), &times));
    let panicked = Vec::from_iter(others.iter().filter(|process| process.panic.is_some()));
    let panics = panicked.iter().map(|process| crashes::survived_panic(process, forest, &times));
    let parts = [
        first(crashes.map(Some), "crashed process", "stack", left_out),
        first(hangs::all(reports, &times).into_iter().map(Some), "hang", "stack", left_out),
        first(slow.map(Some), "finding", "explain", left_out),
        first(remarks.map(Some), "remark", "explain", left_out),
        first(panics, "panic", "stack", left_out),
    ];
    parts.into_iter().flatten().unzip()
}

/// As many as there is room for. `command` shows the others.
fn first(
    all: impl ExactSizeIterator<Item = Option<Found>>,
    noun: &str,
    command: &str,
    left_out: &mut Vec<String>,
) -> Vec<Found> {
    let (count, mut room) = (all.len(), Room(BYTES_OF_EACH));
    let found =
        Vec::from_iter(all.take(MAX_OF_EACH).flatten().filter(|(finding, _)| room.takes(finding)));
    if found.len() < count {
        let more = counted((count - found.len()) as u64, &format!("more {noun}"));
        left_out.push(format!("There was no room for {more}; see `rte {command}`"));
    }
    found
}

/// Nothing, if there are no lines.
pub fn fact(label: impl Into<String>, lines: impl IntoIterator<Item = String>) -> Option<Fact> {
    Some(Fact { label: label.into(), lines: lines.into_iter().collect() })
        .filter(|fact| !fact.lines.is_empty())
}

/// Innermost first, with the runtime's frames and recursion folded.
pub fn frames(stack: &NativeStack, omitted: Option<Omitted>) -> Vec<Frame> {
    let note = |text| Frame { name: format!("({text})"), place: String::new(), is_own: false };
    let all = folded_lines(stack, omitted).into_iter().rev().map(|line| match line {
        Line::Frame { name, place, is_own } => Frame { name, place: short_place(&place), is_own },
        other => note(other.as_note("below")),
    });
    let mut frames = Vec::from_iter(all);
    if frames.len() > MAX_FRAMES {
        let more = counted((frames.len() - MAX_FRAMES) as u64, "more frame");
        frames.splice(MAX_FRAMES.., [note(more)]);
    }
    frames
}

/// An absolute path names the machine's folders, so only its end stays: `tokio-1.40/src/task.rs`.
fn short_place(place: &str) -> String {
    let parts = Vec::from_iter(place.split('/'));
    let package = parts.iter().rposition(|part| *part == "src").map(|src| src.saturating_sub(1));
    let first = package.unwrap_or(parts.len().saturating_sub(2));
    parts[if place.starts_with('/') { first } else { 0 }..].join("/")
}

fn slow(finding: &explain::Finding, times: &Times<'_>) -> Finding {
    let instance = &finding.instance;
    let mut path =
        Vec::from_iter(
            finding.path.iter().map(|step| Step {
                name: format!("{}{}", link_prefix(step), phrases::name(&step.label)),
                fields: fields_of(step.label.fields.as_slice(), STEP_FIELDS),
                calls: step.calls,
                total_ns: step.total_ns,
                typical_ns: (finding.slow && step.calls > 0 && !step.typical_unknown)
                    .then_some(step.typical_ns),
            }),
        );
    if path.len() > MAX_STEPS {
        path.drain(MAX_STEPS / 2..path.len() - MAX_STEPS / 2);
        path[MAX_STEPS / 2].name.insert_str(0, "… ");
    }
    let is_process =
        |info: &ProcessInfo| (info.pid, &info.program) == (instance.pid, &instance.program);
    // The frames take the place of that line.
    let facts = evidence(finding).into_iter().filter(|(label, _)| *label != "stack");
    let samples = finding.samples.as_ref().filter(|samples| !samples.stack.is_empty());
    Finding {
        kind: FindingKind::Slow,
        verdict: finding.verdict.clone(),
        name: Some(instance.label.name.clone()),
        begin_ns: times.of(is_process, instance.begin_ns),
        duration_ns: Some(instance.duration_ns),
        typical_ns: finding.typical_ns,
        kept: instance.kept,
        path,
        facts: facts.filter_map(|(label, lines)| fact(label, lines)).collect(),
        frames: samples.map(|samples| frames(&samples.native, None)).unwrap_or_default(),
        ..Finding::default()
    }
}

fn remark(remark: &Remark, spot: Option<Spot>, times: &Times<'_>) -> Found {
    let is_failure = remark.reason == RemarkKind::Failed;
    let finding = Finding {
        kind: if is_failure { FindingKind::Failure } else { FindingKind::Remark },
        verdict: remark.text.clone(),
        name: Some(remark.name.clone()),
        begin_ns: spot.as_ref().map(|spot| times.axis.since_start(spot.process, spot.begin_ns)),
        duration_ns: Some(remark.duration_ns),
        ..Finding::default()
    };
    (finding, spot)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_place_loses_the_folders_of_its_machine() {
        for (place, short) in [
            (
                "/home/ann/.cargo/registry/src/index/tokio-1.4/src/task/mod.rs:7",
                "tokio-1.4/src/task/mod.rs:7",
            ),
            ("/home/ann/shop/examples/http.rs:12", "examples/http.rs:12"),
            ("library/std/src/rt.rs:9", "library/std/src/rt.rs:9"),
            ("", ""),
        ] {
            assert_eq!(super::short_place(place), short);
        }
    }
}
