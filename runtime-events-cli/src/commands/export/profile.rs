//! The formats that add up time: flame graphs, folded stacks and pprof.

use runtime_events_analysis::call_tree::{CallTree, NodeKind, Time};
use runtime_events_analysis::window::TimeWindow;

use super::Format;
use super::sampled::Sampled;
use crate::export::{flame, pprof};
use crate::failure::Result;
use crate::input::Input;
use crate::term::units::duration;
use crate::term::{Output, notice};

#[derive(Clone, Copy)]
pub struct Request {
    pub format: Format,
    pub time: Time,
    pub includes_idle: bool,
}

/// Returns whether there was any time to write.
pub fn write(
    input: &mut Input,
    window: &mut TimeWindow,
    request: Request,
    out: &mut Output,
) -> Result<bool> {
    let Request { format, time, includes_idle } = request;
    let mut tree = CallTree::new(window, includes_idle);
    if format == Format::Pprof {
        tree = tree.by_thread();
    }
    input.read(&mut tree)?;
    let sampled = Sampled::of(input);
    if time != Time::Wall && !sampled.is_sampled() {
        return Ok(false);
    }

    // Wall time shows the time without samples as the spans' own.
    let shortfall = if time == Time::Wall { None } else { shortfall(&tree) };
    if format == Format::Pprof {
        // A profile has every kind of time, whichever it opens with.
        let mut comments = notes(&tree, &sampled, Request { time: Time::Wall, ..request });
        comments.extend(shortfall);
        comments.iter().for_each(notice::note);
        let options = pprof::Options { default: time, period_ns: sampled.period_ns(), comments };
        return Ok(pprof::write(out, &tree, &options)?);
    }
    let frames = tree.take_flame_graph(time);
    notes(&tree, &sampled, request).iter().chain(&shortfall).for_each(notice::note);
    if frames.iter().all(|frame| frame.self_ns == 0) {
        return Ok(false);
    }
    match format {
        Format::Svg => flame::write_svg(out, frames, (!tree.samples.is_empty()).then_some(time))?,
        _ => flame::write_folded(out, &frames)?,
    }
    Ok(true)
}

/// Says how much of the spans' time the samples stand for, if they miss a quarter of it.
fn shortfall(tree: &CallTree<'_>) -> Option<String> {
    let mut shares = tree.shares();
    shares.retain(|share| matches!(tree.nodes[share.spot.node].kind, NodeKind::Span(_)));
    let [wall_ns, running_ns, blocked_ns] = [Time::Wall, Time::Running, Time::Blocked]
        .map(|time| shares.iter().map(|share| share.ns(time)).fold(0, u64::saturating_add));
    (running_ns.saturating_add(blocked_ns) < wall_ns / 4 * 3).then(|| {
        let [wall, running, blocked] = [wall_ns, running_ns, blocked_ns].map(duration);
        format!(
            "of the {wall} in spans, the samples stand for only {running} running and {blocked} \
             blocked; `--time all` shows the rest"
        )
    })
}

/// What the profile leaves out.
pub fn notes(tree: &CallTree<'_>, sampled: &Sampled, request: Request) -> Vec<String> {
    let mut notes = Vec::new();
    if tree.is_truncated {
        notes.push(
            "some stacks were too deep or too many, so their time is added to an outer span; \
             `--filter` can leave out the spans that recurse"
                .into(),
        );
    }
    if tree.samples.is_truncated {
        notes.push(
            "there were too many different native stacks, so some time is under \
             `(too many stacks)`; a shorter window (`--from`, `--to`) has fewer"
                .into(),
        );
    }
    if request.time == Time::Wall {
        if tree.omitted_idle_ns > 0 {
            notes.push(format!(
                "left out {} in which threads were idle; `--idle` includes it",
                duration(tree.omitted_idle_ns)
            ));
        }
        if tree.blocked_outside_ns > 0 && !request.includes_idle {
            notes.push(format!(
                "left out {} in which threads were blocked outside any span; `--idle` or \
                 `--time blocked` includes it",
                duration(tree.blocked_outside_ns)
            ));
        }
        if tree.precedes_sampling && !tree.samples.is_empty() {
            notes.push(
                "some of the spans' time is from before sampling began, and so has no native \
                 frames; `--since` or `--from` can leave it out"
                    .into(),
            );
        }
    }
    notes.extend(sampled.gaps(request.time));
    notes
}
