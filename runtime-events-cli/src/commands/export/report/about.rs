//! What the report covers, and what it lacks.

use runtime_events::tools::{self, Reader};
use runtime_events_analysis::stack::ProcessState;

use super::Room;
use crate::export::html::data::{About, Process, Report};
use crate::input::Input;
use crate::term::advice::HIDDEN_SPANS;
use crate::term::units::count;

const PROCESSES_BYTES: usize = 100_000;
const FROM_HISTORY: &str =
    "They are among the findings and the trees, but not in the figures or the charts.";
const NO_PROCESS: &str = "No recorded process was found. Run the program with \
    `RUNTIME_EVENTS_START=1`, or launch it with `rte export -o report.html -- COMMAND`.";
const NO_RECORDS: &str = "No span or event was read. The program may have reached none yet, \
    or they may be switched off or filtered out: `rte list` shows the events and whether they are on.";

/// Makes a sentence of a message that was written to follow "warning:".
pub fn sentence(message: &str) -> String {
    let mut rest = message.chars();
    let first = String::from_iter(rest.next().into_iter().flat_map(char::to_uppercase));
    format!("{first}{}{}", rest.as_str(), if message.ends_with('.') { "" } else { "." })
}

pub fn process(process: &tools::Process) -> Process {
    let (info, state) = (process.info(), ProcessState::of(&process.status()));
    Process { program: info.program.clone(), pid: info.pid, state: state.name() }
}

pub fn processes(reader: &Reader, left_out: &mut Vec<String>) -> Vec<Process> {
    let (all, mut room) = (reader.processes(), Room(PROCESSES_BYTES));
    let listed = Vec::from_iter(all.iter().map(process).take_while(|row| room.takes(row)));
    if listed.len() < all.len() {
        let all = count(all.len() as u64);
        left_out
            .push(format!("Not all of the {all} processes are listed, but the figures count all"));
    }
    listed
}

pub fn about(input: &mut Input, report: &Report, left_out: Vec<String>) -> About {
    let sentences = |messages: Vec<String>| messages.iter().map(|text| sentence(text)).collect();
    let is_empty = report.findings.is_empty()
        && report.trees.is_empty()
        && report.spans.is_empty()
        && report.counters.is_empty()
        && report.events.is_empty();
    let empty = match () {
        () if !is_empty => Vec::new(),
        () if report.processes.is_empty() => vec![NO_PROCESS.into()],
        () => match input.explain_empty_window("records") {
            Some(reason) => vec![reason, "Choose a time window inside that period".into()],
            None => vec![NO_RECORDS.into(), HIDDEN_SPANS.into()],
        },
    };
    About {
        covered: input.describe_selection(FROM_HISTORY),
        lost: sentences(input.describe_loss()),
        left_out: sentences(left_out),
        empty: sentences(empty),
    }
}
