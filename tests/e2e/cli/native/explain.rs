//! What `rte explain` makes of stack samples.

use std::sync::Arc;

use runtime_events::tools::{NativeFrame, SampledCpu, Sampling, StackEnd, StackSample};
use serde_json::{Value, json};

use crate::support::samples::{FULL_SAMPLING, Slice, save_with_samples};
use crate::support::{Run, Sandbox, number};

pub const MS: u64 = 1_000_000;
pub const READ: [&str; 3] = ["read", "socket", "10.0.0.7:5432"];
const VALIDATE: &[&str] = &["memcpy", "regex::Regex::find", "app::validate", "app::main"];

/// A scenario that has been recorded, and that can be read with any samples.
pub struct Recorded {
    sandbox: Sandbox,
    file: String,
    /// The longest first.
    slices: Vec<Slice>,
}

impl Recorded {
    pub fn new(scenario: &str) -> Self {
        Self::in_sandbox(Sandbox::new(), scenario)
    }

    pub fn in_sandbox(sandbox: Sandbox, scenario: &str) -> Self {
        let sandbox = sandbox.with_simulated_clock();
        let file = sandbox.record(scenario);
        let mut slices = Slice::all_in(&file);
        slices.sort_by_key(|slice| slice.times.start.wrapping_sub(slice.times.end));
        Self { sandbox, file, slices }
    }

    /// The slices of a span, the longest first.
    pub fn slices(&self, name: &str) -> Vec<&Slice> {
        self.slices.iter().filter(|slice| slice.name == name).collect()
    }

    pub fn rte(&self, args: &[&str], sampling: Sampling, samples: Vec<StackSample>) -> Run {
        save_with_samples(&self.file, (sampling, samples), &self.sandbox.path("run.rte"));
        self.sandbox.rte(&[args, &["run.rte"]].concat())
    }

    fn findings(&self, samples: Vec<StackSample>) -> Vec<Value> {
        let report = self.rte(&["explain", "--json"], FULL_SAMPLING, samples).json();
        report["findings"].as_array().unwrap().clone()
    }

    pub fn worst(&self, sampling: Sampling, samples: Vec<StackSample>) -> Value {
        self.rte(&["explain", "--json"], sampling, samples).json()["findings"][0].take()
    }
}

/// The part of a slice between two of its milliseconds.
pub fn part(slice: &Slice, from_ms: u64, to_ms: u64) -> Slice {
    let start = slice.times.start;
    Slice { times: start + from_ms * MS..start + to_ms * MS, ..slice.clone() }
}

#[track_caller]
pub fn assert_ends(finding: &Value, end: &str) {
    assert!(finding["verdict"].as_str().unwrap().ends_with(end), "{}", finding["verdict"]);
}

#[track_caller]
pub fn assert_step(finding: &Value, words: &str) {
    assert!(finding["next_step"].as_str().unwrap_or("").contains(words), "{finding:#}");
}

#[test]
fn a_librarys_entry_points_count_together_under_the_programs_function() {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let samples = [
        part(job, 0, 200).running(VALIDATE),
        part(job, 200, 380).running(&["memchr::find", "regex::Regex::is_match", "app::validate"]),
        part(job, 380, 400).running(&["alloc::fmt::format", "app::log"]),
    ];
    let slow = run.worst(FULL_SAMPLING, samples.concat());
    assert_ends(&slow, "400 ms, 95% of it in `regex::Regex::…` called from `app::validate`.");
    let first = &slow["samples"]["functions"][0];
    assert_eq!(
        json!([slow["samples"]["samples"], first["samples"], first["share"]]),
        json!([400, 380, 0.95])
    );
    assert_eq!(slow["samples"]["stack"][2]["code"], "own");
    assert_eq!(slow["next_step"], Value::Null);
}

#[test]
fn a_block_is_named_with_its_call_its_line_and_its_folded_stack() {
    let run = Recorded::new("some-jobs-sleep 1 400");
    let stack = ["read", "std::sys::read", "std::net::read", "app::load\x1b", "std::a", "std::b"];
    let mut samples = part(run.slices("job")[0], 4, 350).blocked(READ, &stack);
    for sample in &mut samples {
        let own = Arc::make_mut(&mut Arc::make_mut(&mut sample.stack).frames[3]);
        (own.file, own.line) = (Some("/srv/src/db.rs".into()), Some(12));
    }
    let output = run.rte(&["explain"], FULL_SAMPLING, samples);
    let text = output.text();
    let verdict = "was blocked for 400 ms in `read` on a socket to 10.0.0.7:5432, from `app::load";
    assert!(text.contains(verdict) && text.contains("` (src/db.rs:12).\n"), "{text}");
    assert!(!text.contains('\x1b') && !text.contains("next step"), "{text}");
    let lines = text.lines().skip_while(|line| !line.starts_with("  stack")).take(4);
    let lines = Vec::from_iter(lines.map(|line| &line[13..]));
    assert_eq!(lines[2..], ["std::net::read", "(2 frames of the runtime)"]);
    assert!(lines[1].ends_with(" at /srv/src/db.rs:12"), "{text}");
}

#[test]
fn a_call_or_a_target_stands_for_the_whole_block_only_if_it_had_all_the_samples() {
    let run = Recorded::new("some-jobs-sleep 1 400");
    let job = run.slices("job")[0];
    let with_last = |from_ms, call, function| {
        let first = part(job, 0, from_ms).blocked(READ, &["app::load"]);
        let last = part(job, from_ms, 400).blocked(call, &[function]);
        run.worst(FULL_SAMPLING, [first, last].concat())
    };
    let other_peer = ["read", "socket", "10.0.0.8:5432"];
    let slow = with_last(370, other_peer, "app::load");
    assert_ends(&slow, "to 10.0.0.7:5432 (at least 370 ms) and others, from `app::load`.");
    assert_eq!(slow["samples"]["functions"][0]["target_ns"], 370 * MS);
    assert_ends(&with_last(200, other_peer, "app::load"), "on a socket, from `app::load`.");
    assert_ends(
        &with_last(370, READ, "app::store"),
        "400 ms, at least 370 ms of it in `read` on a socket to 10.0.0.7:5432, from `app::load`.",
    );
}

#[test]
fn a_span_that_both_runs_and_blocks_has_both_functions_named() {
    let worst = |scenario, running_ms| {
        let run = Recorded::new(scenario);
        let job = run.slices("job")[0];
        let running = part(job, 0, running_ms).running(&["app::burn"]);
        let blocked = part(job, running_ms, 400).blocked(["nanosleep", "", ""], &["app::nap"]);
        run.worst(FULL_SAMPLING, [running, blocked].concat())
    };
    assert_ends(
        &worst("some-jobs-compute 1 400", 220),
        "; the thread was also blocked for at least 180 ms in `nanosleep`, from `app::nap`.",
    );
    assert_ends(
        &worst("some-jobs-sleep 1 400", 100),
        "; the thread also ran for about 100 ms in `app::burn`.",
    );
    assert_eq!(worst("some-jobs-sleep 1 400", 30)["samples"].get("other_state"), None);
}

#[test]
fn only_the_instances_own_samples_count_over_all_its_polls() {
    let run = Recorded::new("job-computes-in-two-polls");
    let (polls, child) = (run.slices("job"), run.slices("child")[0]);
    let samples = [
        part(polls[0], 0, 100).running(VALIDATE),
        polls[1].running(VALIDATE),
        polls[2].running(&["app::other_instance"]),
        child.running(&["app::child"]),
    ];
    assert_ne!(polls[0].tid, polls[1].tid);
    let slow = run.worst(FULL_SAMPLING, samples.concat());
    assert_eq!(json!([slow["fields"]["id"], slow["samples"]["samples"]]), json!([6, 200]));
    assert_ends(&slow, "nearly all of it in `regex::Regex::find` called from `app::validate`.");
}

#[test]
fn few_samples_give_counts_and_no_percentage() {
    let run = Recorded::new("some-jobs-compute 1 10");
    let job = run.slices("job")[0];
    let one = StackSample { weight_ns: 9 * MS, ..job.running(&["app::burn"]).remove(5) };
    let slow = run.worst(Sampling { period_ns: 9 * MS, ..FULL_SAMPLING }, vec![one]);
    assert_ends(&slow, " ms, with its one sample in `app::burn`.");
    let samples = [part(job, 0, 7).running(&["app::burn"]), part(job, 7, 10).running(&["app::b"])];
    assert_ends(&run.worst(FULL_SAMPLING, samples.concat()), "7 of its 10 samples in `app::burn`.");
}

#[test]
fn without_a_dominant_function_the_top_few_are_named() {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let spread = |stacks: [&[&str]; 3]| {
        let parts = [(0, 160), (160, 300), (300, 400)].into_iter().zip(stacks);
        let samples = parts.flat_map(|((from, to), stack)| part(job, from, to).running(stack));
        run.worst(FULL_SAMPLING, samples.collect())
    };
    assert_ends(
        &spread([&["app::a", "app::parse"], &["app::b", "app::parse"], &["app::parse"]]),
        "with no one function under `app::parse` dominating: 40% of it in `app::a`; \
         35% of it in `app::b`; 25% of it in `app::parse`.",
    );
    assert_ends(
        &spread([&["toml::a", "app::load"], &["zstd::b", "app::load"], &["app::other"]]),
        "75% of it in `app::load` and what it calls.",
    );
}

#[test]
fn time_without_samples_is_not_credited_to_the_samples_that_there_are() {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let late_ns = job.times.start + 280 * MS;
    for (sampling, reason, words) in [
        (Sampling { cpu: SampledCpu::User, ..FULL_SAMPLING }, "kernel", "probably in the kernel."),
        (Sampling { lost: 9, ..FULL_SAMPLING }, "lost", "some samples were lost."),
        (Sampling { since_ns: late_ns, ..FULL_SAMPLING }, "before_sampling", "sampling began."),
    ] {
        let slow = run.worst(sampling, part(job, 280, 400).running(&["app::burn"]));
        let said = "30% of it in `app::burn`; 280 ms of it has no stack samples: ";
        assert!(slow["verdict"].as_str().unwrap().contains(said), "{slow:#}");
        assert_ends(&slow, words);
        assert_eq!(slow["samples"]["unsampled_reasons"], json!([reason]));
        assert_eq!(slow["next_step"].to_string().contains("CAP_PERFMON"), reason == "kernel");
    }
    let slow = run.worst(Sampling { cpu: SampledCpu::None, ..FULL_SAMPLING }, Vec::new());
    assert_ends(&slow, "has no stack samples: rte lacked the right to sample running threads.");
    assert_step(&slow, "would grant the right");
}

#[test]
fn a_stack_without_the_programs_function_says_why() {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let mut broken = job.running(&["regex::find"]);
    broken.iter_mut().for_each(|sample| Arc::make_mut(&mut sample.stack).end = StackEnd::TooDeep);
    assert_ends(&run.worst(FULL_SAMPLING, broken), "that an incomplete stack does not show.");

    let mut stripped = job.running(&[NativeFrame::UNKNOWN]);
    for (address, sample) in (0x1000..).zip(&mut stripped) {
        Arc::make_mut(&mut Arc::make_mut(&mut sample.stack).frames[0]).address = address;
    }
    let slow = run.worst(FULL_SAMPLING, stripped);
    assert_ends(&slow, "nearly all of it in unnamed code, such as `app+0x1000`.");
    assert_step(&slow, "would give names");

    // `main` only runs the executor.
    let inlined = job.running(&["tokio::runtime::task::raw::poll", "app::main"]);
    let slow = run.worst(FULL_SAMPLING, inlined);
    assert_ends(&slow, "in code with no frame of the program's own.");
    assert_step(&slow, "line-tables-only");
}

fn functions(findings: &[Value]) -> Value {
    let pair =
        |slow: &Value| json!([slow["fields"]["id"], slow["samples"]["functions"][0]["function"]]);
    findings.iter().map(pair).collect()
}

#[test]
fn instances_in_different_functions_are_different_findings() {
    let run = Recorded::new("some-jobs-compute 20 400");
    let jobs = run.slices("job").into_iter().take(20).enumerate();
    let samples =
        jobs.flat_map(|(id, job)| job.running(&[if id == 17 { "app::b" } else { "app::a" }]));
    let findings = run.findings(samples.collect());
    assert_eq!(functions(&findings)[0], json!([0, "app::a"]));
    assert!(
        functions(&findings).as_array().unwrap().contains(&json!([17, "app::b"])),
        "{findings:#?}"
    );
}

#[test]
fn a_stray_sample_neither_splits_a_finding_nor_leads_it() {
    let run = Recorded::new("some-jobs-compute 8 10");
    let jobs = run.slices("job").into_iter().take(8).enumerate();
    let samples = jobs.filter(|(id, _)| *id != 2).map(|(id, job)| {
        let stack: &[&str] = match id {
            0 => &["app::stray"],
            _ if id % 2 == 0 => &["regex::find", "app::a"],
            _ => &["app::a"],
        };
        StackSample { weight_ns: 9 * MS, ..job.running(stack).remove(5) }
    });
    assert_eq!(functions(&run.findings(samples.collect())), json!([[1, "app::a"]]));
}

#[test]
fn a_hog_a_busy_worker_and_a_holder_are_named() {
    let run = Recorded::new("job-is-suspended 500 0");
    let slow = run.worst(FULL_SAMPLING, run.slices("other")[0].blocked(READ, &["app::load"]));
    assert_ends(&slow, "worker, blocked in `read` on a socket to 10.0.0.7:5432, from `app::load`.");

    let run = Recorded::new("worker-is-held computing");
    let mut polls = run.slices("job");
    polls.sort_by_key(|poll| poll.times.start);
    let busy = Slice { times: polls[12].times.end..polls[13].times.start, ..polls[12].clone() };
    let slow = run.worst(FULL_SAMPLING, busy.running(&["app::burn"]));
    assert_ends(&slow, "outside any span for 400 ms, running, nearly all of it in `app::burn`.");

    let run = Recorded::new("job-queues-for-a-lock");
    let naps = run.slices("nap").into_iter().flat_map(|nap| nap.blocked(READ, &["app::load"]));
    let report = run.rte(&["explain", "--json", "--span", "job"], FULL_SAMPLING, naps.collect());
    let slow = &report.json()["findings"][0];
    assert_eq!(json!([slow["cause"]["kind"], slow["samples"]["samples"]]), json!(["lock", 500]));
    let held = "in `nap` for 500 ms, at least 500 ms of it blocked in `read` on a socket";
    assert!(slow["verdict"].as_str().unwrap().contains(held), "{slow:#}");
}

#[test]
fn samples_settle_the_state_of_an_unfinished_span() {
    let run = Recorded::new("job-stays-open");
    let start = run.slices("start")[0];
    let job = Slice { times: start.times.end + MS..start.times.end + 490 * MS, ..start.clone() };
    let explain = |samples| {
        let report = run.rte(&["explain", "--json", "--span", "job"], FULL_SAMPLING, samples);
        report.json()["findings"][0].take()
    };
    let slow = explain(job.blocked(READ, &["app::load"]));
    assert_eq!(json!([slow["outcome"], slow["cause"]["kind"]]), json!(["unfinished", "blocked"]));
    assert_ends(
        &slow,
        "10.0.0.7:5432, from `app::load`. There is no other of its kind to compare it with.",
    );

    let slow = explain(part(&job, 0, 100).blocked(READ, &["app::load"]));
    assert_eq!(slow["cause"]["kind"], "unsampled");
    assert_eq!(number(&slow["samples"]["unsampled_ns"]) / MS, 400);
}

#[test]
fn without_samples_the_next_step_is_to_take_them() {
    for scenario in [
        "some-jobs-compute 1 400",
        "some-jobs-sleep 1 400",
        "job-is-suspended 500 0",
        "worker-is-held blocked",
    ] {
        let run = Recorded::new(scenario);
        let slow = run.sandbox.rte(&["explain", "--json", &run.file]).json()["findings"][0].take();
        assert_step(&slow, "`--stacks` would name");
        assert_eq!(slow.get("samples"), None);
    }
}
