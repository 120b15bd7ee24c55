//! The lines of a finding that show its stack samples.

use runtime_events::tools::{Code, NativeFrame};
use runtime_events_analysis::explain::Samples;
use runtime_events_analysis::explain::phrases::state;
use runtime_events_analysis::native::{Folded, Unsampled, fold, short_name};

use crate::term::units::{count, counted, duration};

/// Of a longer stack, the innermost lines are shown, and those around the program's own frame.
const MAX_LINES: usize = 12;
const INNERMOST_LINES: usize = 4;

/// How many samples there were, and where, unless all were in the place that the verdict names.
pub fn functions(samples: &Samples) -> Vec<String> {
    if samples.samples == 0 {
        return Vec::new();
    }
    let (how, measured) = (state(samples.state), duration(samples.measured_ns));
    let mut lines = vec![match samples.sampled_ns {
        0 => format!("{} {how}, from a snapshot", count(samples.samples)),
        ns => {
            format!(
                "{} {how}, standing for {}; {measured} was measured",
                count(samples.samples),
                duration(ns)
            )
        }
    }];
    let several = samples.functions.iter().filter(|hotspot| hotspot.samples < samples.samples);
    let several = several.filter(|_| !samples.sparse);
    lines.extend(several.map(|hotspot| {
        format!("{} ({}) {}", count(hotspot.samples), duration(hotspot.ns), hotspot.phrase())
    }));
    lines.extend(Unsampled::skew(samples.brief_threads));
    lines
}

/// The stack, outermost frame first as in `rte stack`, with the runtime's frames folded.
pub fn stack(samples: &Samples) -> Vec<String> {
    let frames = &samples.native.frames;
    let folded = fold(frames);
    let is_own = |line: &Folded| matches!(line, Folded::Frame(at) if frames[*at].code == Code::Own);
    // The library's entry point stays above the program's frame.
    let resumed = folded.iter().position(is_own).unwrap_or(0).saturating_sub(1);
    let is_long = folded.len() > MAX_LINES && resumed > INNERMOST_LINES + 1;
    let (inner, skipped, outer) = match is_long {
        true => (&folded[..INNERMOST_LINES], &folded[INNERMOST_LINES..resumed], &folded[resumed..]),
        false => (&folded[..0], &folded[..0], &folded[..]),
    };
    let room = MAX_LINES - inner.len();
    let (outer, cut) = outer.split_at(if outer.len() > room + 1 { room } else { outer.len() });

    let line = |line: &Folded| match line {
        Folded::Frame(index) => frame(&frames[*index]),
        Folded::Runtime(run) => format!("({} of the runtime)", counted(run.len() as u64, "frame")),
    };
    let left_out = |lines: &[Folded]| {
        let lengths = lines.iter().map(|line| match line {
            Folded::Frame(_) => 1,
            Folded::Runtime(run) => run.len() as u64,
        });
        (!lines.is_empty()).then(|| format!("({})", counted(lengths.sum(), "more frame")))
    };
    let is_incomplete = samples.samples > 0 && !samples.sparse && !samples.stack_complete;
    let lines = inner.iter().map(line).chain(left_out(skipped)).chain(outer.iter().map(line));
    let end = is_incomplete.then(|| "(incomplete: the outer frames are not known)".into());
    lines.chain(left_out(cut)).chain(end).rev().collect()
}

fn frame(frame: &NativeFrame) -> String {
    match frame.file.as_ref().zip(frame.line).filter(|_| frame.code == Code::Own) {
        Some((file, line)) => format!("{} at {file}:{line}", short_name(frame)),
        None => short_name(frame),
    }
}
