//! Deadlocks, and spans that are stuck, as findings.

use runtime_events_analysis::native::describe_call;
use runtime_events_analysis::overview::{Forest, Reports, Stuck};
use runtime_events_analysis::stack::{LockCycle, ProcessStacks, ThreadStack};

use super::about::sentence;
use super::crashes::open_spans;
use super::findings::{Found, Times, fact, frames};
use crate::commands::stack::{describe_cycle, describe_waits, thread_title};
use crate::export::html::data::{Finding, FindingKind, Frame};
use crate::term::process_title;
use crate::term::units::{count, duration};

const MAX_WAITS: usize = 16;

pub fn all(Reports { stacks, forest, .. }: &Reports, times: &Times<'_>) -> Vec<Found> {
    let mut found = Vec::new();
    for process in &stacks.processes {
        found.extend(
            process.lock_cycles.iter().map(|cycle| deadlock(cycle, process, forest, times)),
        );
    }
    for stuck in forest.stuck() {
        let process = stacks.processes.iter().find(|process| process.pid == stuck.pid);
        let mut waits = process
            .iter()
            .flat_map(|process| &process.lock_cycles)
            .flat_map(|cycle| &cycle.threads);
        // At the end of a time window, the span may not have been stuck yet.
        if let Some(process) = process.filter(|process| !process.is_earlier)
            && !waits.any(|wait| Some(wait.tid) == stuck.tid)
        {
            found.push(stuck_span(stuck, process, times));
        }
    }
    found
}

fn thread(process: &ProcessStacks, tid: u32) -> Option<&ThreadStack> {
    process.threads.iter().find(|thread| thread.tid == tid)
}

fn sampled_frames(thread: Option<&ThreadStack>) -> Vec<Frame> {
    let sample = thread.and_then(|thread| thread.sample.as_ref());
    sample.map(|sample| frames(&sample.frames.stack, None)).unwrap_or_default()
}

fn deadlock(
    cycle: &LockCycle,
    process: &ProcessStacks,
    forest: &Forest,
    times: &Times<'_>,
) -> Found {
    let longest = &cycle.threads[0];
    let first = thread(process, longest.tid);
    let waits = cycle.threads.iter().zip(describe_waits(cycle)).take(MAX_WAITS).filter_map(
        |(wait, text)| {
            let mut spans = thread(process, wait.tid).and_then(open_spans)?;
            // The last span is the wait itself.
            *spans.lines.last_mut()? = format!("{text}, for {}", duration(wait.waited_ns));
            Some(spans)
        },
    );
    let doubts = fact("not certain", cycle.doubts.iter().map(ToString::to_string));
    let title = process_title(&process.program, process.pid);
    let finding = Finding {
        kind: FindingKind::Hang,
        verdict: sentence(&format!("{}, in {title}", describe_cycle(cycle))),
        name: longest.spans.last().cloned(),
        begin_ns: times.in_process(process, longest.begin_ns),
        duration_ns: Some(longest.waited_ns),
        facts: waits.chain(doubts).collect(),
        frames: sampled_frames(first),
        ..Finding::default()
    };
    (finding, first.and_then(|thread| forest.of_open_span(process.pid, thread.spans.last()?)))
}

fn stuck_span(stuck: Stuck, process: &ProcessStacks, times: &Times<'_>) -> Found {
    let Stuck { spot, path, .. } = &stuck;
    let [age, silence, longest] =
        [spot.duration_ns, stuck.silent_ns, stuck.longest_ns].map(duration);
    let place = path[1..].last().map(|innermost| format!(" in `{innermost}`")).unwrap_or_default();
    let others = match stuck.others {
        0 => String::new(),
        1 => " One more is stuck there.".into(),
        more => format!(" At least {} more are stuck there.", count(more)),
    };
    let verdict = format!(
        "`{}` is stuck{place}: it is unfinished after {age} and has recorded nothing for {silence}, \
         while the {} of its kind that ended took at most {longest}.{others}",
        path[0],
        count(stuck.ended)
    );
    let running = stuck.tid.and_then(|tid| thread(process, tid));
    let state =
        running.and_then(|thread| thread.sample.as_ref()).map(|sample| match &sample.blocked {
            Some(call) => {
                format!("blocked {}", describe_call(&call.name, &call.kind, &call.target))
            }
            None => "running".into(),
        });
    let title = process_title(&process.program, process.pid);
    let whereabouts = match running {
        Some(thread) => format!("on {} of {title}", thread_title(thread.tid, &thread.thread)),
        None => format!("between polls, in {title}"),
    };
    let lacks_frames = running.is_some_and(|thread| thread.sample.is_none());
    let facts = [
        fact("open", [path.join(" > "), whereabouts]),
        running.and_then(open_spans),
        fact("last sampled", state),
        fact(
            "next step",
            lacks_frames.then(|| "while it hangs, `rte stack PID` shows its native frames".into()),
        ),
    ];
    let finding = Finding {
        kind: FindingKind::Hang,
        verdict,
        name: Some(path[0].clone()),
        begin_ns: times.in_process(process, spot.begin_ns),
        duration_ns: Some(spot.duration_ns),
        facts: facts.into_iter().flatten().collect(),
        frames: sampled_frames(running),
        ..Finding::default()
    };
    (finding, Some(stuck.spot))
}
