//! What `rte stats` and `rte top` make of stack samples.

use runtime_events::tools::{SampledCpu, Sampling, StackSample};
use serde_json::{Value, json};

use super::explain::{MS, READ, Recorded, part};
use crate::support::samples::{FULL_SAMPLING, Slice};
use crate::support::{Sandbox, number};

/// One job of 400 ms, of which the last 100 ms have no samples, and a thread that has no ring.
fn recorded() -> (Recorded, Vec<StackSample>) {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let helper = Slice { tid: 1, ..job.clone() };
    let samples = [
        part(job, 0, 200).running(&["regex::find", "app::validate"]),
        part(job, 200, 300).blocked(READ, &["app::load\x1b"]),
        part(&helper, 0, 50).running(&["app::compress"]),
        part(&helper, 50, 400).blocked(["futex", "", ""], &["app::await_work"]),
    ];
    (run, samples.concat())
}

fn rows(profile: &Value) -> Value {
    let row = |row: &Value| json!([row["span"], row["state"], row["function"], row["samples"]]);
    profile["functions"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn stats_divides_self_time_among_functions_and_says_what_has_no_samples() {
    let (run, samples) = recorded();
    let sampling = Sampling { cpu: SampledCpu::User, ..FULL_SAMPLING };
    let profile = run.rte(&["stats", "--json"], sampling, samples.clone()).json()["profile"].take();
    let expected = json!([
        ["job", "running", "app::validate", 200],
        ["job", "blocked", "app::load\x1b", 100],
        [null, "running", "app::compress", 50],
        [null, "blocked", "app::await_work", 350],
    ]);
    assert_eq!(rows(&profile), expected);
    assert_eq!(["self_ns", "unsampled_ns"].map(|key| number(&profile[key]) / MS), [459, 159]);

    let output = run.rte(&["stats"], sampling, samples);
    let text = Vec::from_iter(output.text().split_whitespace()).join(" ");
    for words in [
        "job running 200 ms 44% 200 app::validate regex::find",
        "read on a socket to 10.0.0.7:5432",
        "% of the spans' self time has no stack samples: it was in the kernel, or",
        "CAP_PERFMON",
    ] {
        assert!(text.contains(words) && !text.contains('\x1b'), "{}", output.text());
    }
}

#[test]
fn a_window_limits_both_the_samples_and_the_time_that_they_are_compared_with() {
    let (run, samples) = recorded();
    for command in ["stats", "top"] {
        let args = [command, "--json", "--from", "100ms", "--to", "180ms"];
        let profile = run.rte(&args, FULL_SAMPLING, samples.clone()).json()["profile"].take();
        let expected = json!([
            ["job", "running", "app::validate", 80],
            [null, "blocked", "app::await_work", 80]
        ]);
        assert_eq!(rows(&profile), expected, "{command}");
        assert!(number(&profile["unsampled_ns"]) < MS, "{command}: {profile:#}");
    }
}

#[test]
fn top_puts_samples_in_their_own_interval_although_the_thread_records_nothing() {
    let (run, samples) = recorded();
    let args = ["top", "--interval", "100ms", "--json"];
    let reports = run.rte(&args, FULL_SAMPLING, samples.clone()).json_lines();
    let heaviest = reports[..4].iter().map(|report| {
        let profile = &report["profile"];
        json!([
            profile["functions"][0]["function"],
            (number(&profile["unsampled_ns"]) + MS) / (10 * MS)
        ])
    });
    let expected = json!([
        ["app::validate", 0],
        ["app::validate", 0],
        ["app::load\x1b", 0],
        ["app::await_work", 10]
    ]);
    assert_eq!(heaviest.collect::<Value>(), expected);

    let output = run.rte(&args[..3], FULL_SAMPLING, samples);
    let text = output.text();
    assert!(text.contains("app::validate    regex::find") && !text.contains('\x1b'), "{text}");
    assert!(text.contains("100.0% of the spans' self time has no stack samples: it was"), "{text}");
}

#[test]
fn reports_have_no_profile_unless_stacks_were_sampled() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("some-jobs-compute 1 400");
    for command in ["stats", "top"] {
        assert_eq!(sandbox.rte(&[command, "--json", &file]).json().get("profile"), None);
        assert!(!sandbox.rte(&[command, &file]).text().contains("sample"));
    }
}
