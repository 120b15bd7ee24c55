//! Native frames in folded stacks and the flame graph.

use std::collections::BTreeMap;
use std::fs;

use runtime_events::tools::{SampledCpu, Sampling, StackEnd, StackSample};

use super::{EXECUTOR, MS, Profiled, READ, unnamed, with_stack};
use crate::cli::export::recording_with_a_gap;
use crate::support::samples::{FULL_SAMPLING, Slice, save_with_samples};
use crate::support::{Sandbox, number};

const MATCHING: &str = "scenario;request;validate;app::handle;app::check;regex::find";
const READING: &str = "scenario;request;validate;app::handle;std::fs::read;(runtime);\
    blocked in `read` on the file /tmp/a\\u{3b}\\nb";
const WALKING: &str = "scenario;chore;(outer frames missing);app::walk;app::walk";
const WAITING: &str = "scenario;(no span);app::main;blocked in `futex`";
const POLLING: &str = "scenario;tokio.park;(runtime)";

fn spinning() -> String {
    format!("scenario;(no span);app::spin;{}", unnamed())
}

fn in_ms<const N: usize>(stacks: [(&str, u64); N]) -> BTreeMap<String, u64> {
    stacks.into_iter().map(|(stack, ms)| (stack.into(), ms * MS)).collect()
}

#[test]
fn native_frames_take_their_time_from_their_span() {
    let run = Profiled::with_usual_samples();
    let mut expected = run.folded(&[&run.ring_file]);
    *expected.get_mut("scenario;request;validate").unwrap() -= 17 * MS;
    *expected.get_mut("scenario;chore").unwrap() -= 3 * MS;
    expected.extend(in_ms([(MATCHING, 12), (READING, 5), (WALKING, 3), (&spinning(), 4)]));
    assert_eq!(run.folded(&["run.rte"]), expected);

    let notes = run.sandbox.rte(&["export", "run.rte", "-o", "a.svg"]).stderr;
    assert!(notes.contains("3.00 ms in which threads were blocked outside any span"), "{notes}");
    let with_idle = run.folded(&["run.rte", "--idle"]);
    assert_eq!([with_idle[WAITING], with_idle[POLLING]], [3 * MS, 5 * MS]);
}

#[test]
fn running_and_blocked_time_are_only_their_samples() {
    let run = Profiled::with_usual_samples();
    assert_eq!(
        run.folded(&["run.rte", "--time", "running"]),
        in_ms([(MATCHING, 12), (WALKING, 3), (&spinning(), 4), (POLLING, 5)])
    );
    assert_eq!(run.folded(&["run.rte", "--time", "blocked"]), in_ms([(READING, 5), (WAITING, 3)]));
}

#[test]
fn samples_that_outweigh_their_span_are_scaled_down_to_it() {
    let run = Profiled::new();
    let samples = [
        run.part("validate", 0, 3).running(&["app::most"]),
        run.part("validate", 3, 1).running(&["app::rest"]),
    ];
    let heavy = |sample| StackSample { weight_ns: 9 * MS, ..sample };
    run.save(FULL_SAMPLING, samples.concat().into_iter().map(heavy).collect());

    let own_ns = run.folded(&[&run.ring_file])["scenario;request;validate"];
    let stacks = run.folded(&["run.rte"]);
    let [most, rest] =
        ["most", "rest"].map(|name| format!("scenario;request;validate;app::{name}"));
    assert_eq!(stacks[&most] + stacks[&rest], own_ns);
    assert!(stacks[&rest].abs_diff(own_ns / 4) <= 1);
    assert!(!stacks.contains_key("scenario;request;validate"));
    assert_eq!(run.folded(&["run.rte", "--time=running"]), in_ms([(&most, 27), (&rest, 9)]));
}

#[test]
fn only_frames_that_are_sure_to_lead_to_the_span_are_left_out() {
    let run = Profiled::new();
    let task = [&["app::work::{{closure}}", "app::work"][..], &EXECUTOR].concat();
    let ending = |end, samples| with_stack(samples, |stack| stack.end = end);
    let samples = [
        ending(StackEnd::Broken, run.part("request", 0, 1).running(&task)),
        ending(
            StackEnd::Broken,
            run.part("request", 1, 2).running(&["app::work", "core::a", "core::b"]),
        ),
        ending(StackEnd::Unreadable, run.part("request", 3, 3).blocked(["", "", ""], &[])),
        // The executor runs inside this sync span.
        run.part("chore", 0, 4).running(&task),
    ];
    run.save(FULL_SAMPLING, samples.concat());
    let expected = [
        ("scenario;request;app::work", 1),
        ("scenario;request;(outer frames missing);(runtime);app::work", 2),
        ("scenario;chore;app::main;(runtime);app::work", 4),
    ];
    assert_eq!(run.folded(&["run.rte", "--time=running"]), in_ms(expected));
    let expected = [("scenario;request;(stack not readable);blocked", 3)];
    assert_eq!(run.folded(&["run.rte", "--time=blocked"]), in_ms(expected));
}

#[test]
fn a_window_has_its_running_samples_and_its_part_of_a_block() {
    let run = Profiled::new();
    let block = run.part("validate", 10, 1).blocked(READ, &["app::load"]).remove(0);
    let mut samples = run.part("request", 0, 10).running(&["app::parse"]);
    let first_ns =
        number(&run.sandbox.rte(&["dump", "--json", &run.ring_file]).json_lines()[0]["time_ns"]);
    let [from, to] = [samples[6].time_ns - 1, block.time_ns - 2 * MS]
        .map(|time_ns| format!("{}ns", time_ns - first_ns));
    samples.push(StackSample { weight_ns: 8 * MS, ..block });
    run.save(FULL_SAMPLING, samples);
    for (time, ms) in [("running", 4), ("blocked", 6)] {
        let stacks = run.folded(&["run.rte", "--from", &from, "--to", &to, "--time", time]);
        assert_eq!(Vec::from_iter(stacks.into_values()), [ms * MS], "{time}");
    }
}

#[test]
fn a_sample_in_a_gap_is_under_no_span() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let recording = sandbox.path(recording_with_a_gap(&sandbox)).display().to_string();
    let records = sandbox.rte(&["dump", "--json", &recording]).json_lines();
    let last_read = &records[records.iter().position(|line| line["kind"] == "lost").unwrap() - 1];
    let (tid, time_ns) = (number(&last_read["tid"]) as u32, number(&last_read["time_ns"]) + 1);
    let slice = Slice { name: String::new(), tid, thread_name: String::new(), times: 0..MS };
    let sample = StackSample { time_ns, ..slice.running(&["app::work"]).remove(0) };
    save_with_samples(&recording, (FULL_SAMPLING, vec![sample]), &sandbox.path("run.rte"));
    let run = sandbox.rte(&["export", "run.rte", "-o-", "--format=folded", "--time=running"]);
    assert_eq!(run.text(), "scenario;(spans not known);app::work 1000000\n");
}

#[test]
fn colours_tell_spans_from_running_and_blocked_frames() {
    let run = Profiled::with_usual_samples();
    run.sandbox.rte(&["export", "run.rte", "-o", "a.svg"]).text();
    let svg = fs::read_to_string(run.sandbox.path("a.svg")).unwrap();
    assert!(!svg.contains(|letter: char| letter.is_control() && !letter.is_whitespace()));
    // The strongest channel of each frame that has this name.
    let hues = |name: &str| {
        let title = format!("<title>{name} (");
        let mut hues = Vec::from_iter(svg.split(&title).skip(1).map(|frame| {
            let color = frame.split_once("rgb(").unwrap().1.split_once(')').unwrap().0;
            let channels = color.split(',').map(|channel| channel.parse::<u8>().unwrap());
            channels.zip(["red", "green", "blue"]).max().unwrap().1
        }));
        hues.sort();
        hues
    };
    assert_eq!(hues("validate"), ["green"]);
    assert_eq!(hues("regex::find"), ["red"]);
    assert_eq!(hues("std::fs::read"), ["blue"]);
    assert_eq!(hues("app::handle"), ["blue", "red"]);
}

#[test]
fn notes_say_which_of_the_time_that_was_asked_for_has_no_samples() {
    let run = Profiled::new();
    let since_ns = run.part("request", 500, 0).times.start;
    for (sampling, note, times) in [
        (Sampling { cpu: SampledCpu::None, ..FULL_SAMPLING }, "running time has no", "all running"),
        (Sampling { cpu: SampledCpu::User, ..FULL_SAMPLING }, "in the kernel", "all running"),
        (Sampling { lost: 7, ..FULL_SAMPLING }, "lacks at least 7 samples", "all running"),
        (Sampling { has_blocked: false, ..FULL_SAMPLING }, "blocked time has no", "all blocked"),
        (Sampling { since_ns, ..FULL_SAMPLING }, "before sampling began", "all"),
    ] {
        run.save(sampling, run.part("validate", 0, 1).running(&["app::work"]));
        for time in ["all", "running", "blocked"] {
            let export = run.sandbox.rte(&["export", "run.rte", "-o", "a.folded", "--time", time]);
            export.text();
            assert_eq!(export.stderr.contains(note), times.contains(time), "{time}: {export:?}");
        }
    }
}
