//! Stack samples in each format of `rte export`.

mod flame;
mod perfetto;
mod pprof;

use std::collections::BTreeMap;
use std::sync::Arc;

use runtime_events::tools::{NativeFrame, NativeStack, Sampling, StackEnd, StackSample};

use crate::support::Sandbox;
use crate::support::samples::{FULL_SAMPLING, Slice, native_stack, save_with_samples};

const MS: u64 = 1_000_000;
const THREAD_START: [&str; 2] = ["std::rt::lang_start", "_start"];
const EXECUTOR: [&str; 3] =
    ["tokio::runtime::task::raw::poll", "tokio::runtime::Runtime::block_on", "app::main"];
const READ: [&str; 3] = ["read", "file", "/tmp/a;\nb"];

/// The scenario `profiled`, to which a test adds samples.
struct Profiled {
    sandbox: Sandbox,
    ring_file: String,
}

impl Profiled {
    fn new() -> Self {
        let sandbox = Sandbox::new().with_simulated_clock();
        Self { ring_file: sandbox.record("profiled"), sandbox }
    }

    /// `length` milliseconds, from `from` milliseconds after the first span of this name began.
    fn part(&self, name: &str, from: u64, length: u64) -> Slice {
        let slice = Slice::all_in(&self.ring_file).into_iter().find(|slice| slice.name == name);
        let slice = slice.unwrap();
        let from_ns = slice.times.start + from * MS;
        Slice { times: from_ns..from_ns + length * MS, ..slice }
    }

    fn save(&self, sampling: Sampling, samples: Vec<StackSample>) {
        save_with_samples(&self.ring_file, (sampling, samples), &self.sandbox.path("run.rte"));
    }

    /// Saves `run.rte` with 32 samples, of which 8 are blocked.
    fn with_usual_samples() -> Self {
        let run = Self::new();
        let in_task = |inner: &[&'static str]| [inner, &EXECUTOR, &THREAD_START].concat();
        let on_thread = |inner: &[&'static str]| [inner, &THREAD_START].concat();
        let matching = in_task(&["regex::find", "app::check", "app::handle"]);
        let matching = with_stack(run.part("validate", 0, 12).running(&matching), |stack| {
            // `check` is inlined into `handle`.
            let address = stack.frames[2].address + 1;
            for (at, line) in [(1, 7), (2, 42)] {
                let frame = Arc::make_mut(&mut stack.frames[at]);
                (frame.file, frame.line) = (Some("src/app.rs".into()), Some(line));
                (frame.address, frame.is_inlined) = (address, at == 1);
            }
        });
        let reading = in_task(&["read", "std::sys::read", "std::fs::read", "app::handle"]);
        let cut_short = run.part("chore", 0, 3).running(&["app::walk", "app::walk"]);
        let spinning =
            Slice { tid: 4_000_000, thread_name: "ringless".into(), ..run.part("request", 0, 4) };
        let samples = [
            matching,
            run.part("validate", 13, 5).blocked(READ, &reading),
            with_stack(cut_short, |stack| stack.end = StackEnd::TooDeep),
            spinning.running(&on_thread(&[NativeFrame::UNKNOWN, "app::spin"])),
            run.part("request", 40, 3).blocked(["futex", "", ""], &on_thread(&["app::main"])),
            run.part("tokio.park", 0, 5).running(&on_thread(&["mio::poll"])),
        ];
        run.save(FULL_SAMPLING, samples.concat());
        run
    }

    fn folded(&self, args: &[&str]) -> BTreeMap<String, u64> {
        let run = self.sandbox.rte(&[&["export", "-o-", "--format=folded"], args].concat());
        let lines = run.text().lines().map(|line| line.rsplit_once(' ').unwrap());
        lines.map(|(stack, ns)| (stack.into(), ns.parse().unwrap())).collect()
    }
}

/// Changes the stack that the samples share.
fn with_stack(samples: Vec<StackSample>, change: impl Fn(&mut NativeStack)) -> Vec<StackSample> {
    let mut stack = Arc::clone(&samples[0].stack);
    change(Arc::make_mut(&mut stack));
    samples.into_iter().map(|sample| StackSample { stack: Arc::clone(&stack), ..sample }).collect()
}

/// The name that a frame without a symbol gets.
fn unnamed() -> String {
    format!("app+{:#x}", native_stack(&[NativeFrame::UNKNOWN]).frames[0].address)
}

#[test]
fn formats_without_samples_are_unchanged_by_them() {
    let run = Profiled::with_usual_samples();
    save_with_samples(&run.ring_file, (FULL_SAMPLING, Vec::new()), &run.sandbox.path("bare.rte"));
    for command in [
        &["dump"][..],
        &["dump", "--json"],
        &["export", "-o-", "--format=json"],
        &["export", "-o-", "--format=parquet"],
    ] {
        let [with, without] =
            ["run.rte", "bare.rte"].map(|file| run.sandbox.rte(&[command, &[file]].concat()));
        assert_eq!(with.text(), without.text(), "{command:?}");
        let has_note = with.stderr.contains("left out 32 stack samples");
        assert_eq!(has_note, command.contains(&"--format=json"), "{with:?}");
    }
}

#[test]
fn running_or_blocked_time_needs_samples_and_a_format_for_them() {
    let run = Profiled::new();
    let export =
        |output, time| run.sandbox.rte(&["export", &run.ring_file, "-o", output, "--time", time]);
    for output in ["a.svg", "a.folded", "a.pprof", "a.pftrace"] {
        for time in ["running", "blocked"] {
            export(output, time).assert_error(1, &["no stack samples", "`--stacks`"]);
        }
        assert!(!run.sandbox.path(output).exists());
    }
    let launched = run.sandbox.launch(&["export", "-o", "a.svg", "--time=running"], "profiled");
    launched.assert_error(1, &["no stack samples", "`--stacks`"]);
    export("a.json", "running").assert_error(2, &["`--time`", ".pftrace"]);
}
