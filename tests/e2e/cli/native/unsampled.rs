//! What the commands say of time that has no stack samples.

use runtime_events::tools::{SampledCpu, Sampling, StackSample};
use serde_json::json;

use super::explain::{MS, READ, Recorded, assert_ends, assert_step, part};
use crate::support::samples::{FULL_SAMPLING, Slice};
use crate::support::{Sandbox, number};

const WITHOUT_KERNEL: Sampling = Sampling { cpu: SampledCpu::User, ..FULL_SAMPLING };

#[test]
fn a_profile_counts_from_the_start_of_sampling_and_not_from_the_first_sample() {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let sampling = Sampling { since_ns: job.times.start + 100 * MS, ..WITHOUT_KERNEL };
    for command in ["stats", "top"] {
        let samples = part(job, 364, 400).running(&["app::burn"]);
        let profile = run.rte(&[command, "--json"], sampling, samples).json()["profile"].take();
        let times = ["self_ns", "unsampled_ns"].map(|key| number(&profile[key]) / MS);
        assert_eq!(times, [359, 323], "{command}");
        assert!(profile["functions"][0]["share"].as_f64().unwrap() < 0.11, "{command}");
    }
    let stats = run.rte(&["stats"], sampling, Vec::new());
    for words in ["the 100 ms before sampling began", "100.0% of the spans' self time has no"] {
        assert!(stats.text().contains(words), "{}", stats.text());
    }
}

#[test]
fn a_few_stray_samples_are_not_given_as_the_cause() {
    let run = Recorded::new("some-jobs-compute 1 400");
    let job = run.slices("job")[0];
    let samples = part(job, 380, 400).running(&["app::innocent"]);
    let explain = run.rte(&["explain"], WITHOUT_KERNEL, samples.clone());
    let text = explain.text();
    let verdict = "400 ms; 380 ms of it has no stack samples: it was probably in the kernel; ";
    assert!(text.contains(verdict) && !text.contains("innocent"), "{text}");
    assert!(!text.contains("\n  stack"), "{text}");

    let args = ["export", "--time=running", "--format=folded", "-o-"];
    let export = run.rte(&args, WITHOUT_KERNEL, samples.clone());
    let note = "of the 459 ms in spans, the samples stand for only 20.0 ms running";
    assert!(export.stderr.contains(note), "{export:?}");

    // These are no strays: they cover all the time that could be sampled.
    let late = Sampling { since_ns: job.times.start + 380 * MS, ..FULL_SAMPLING };
    let end = "before sampling began; after that it was mostly in `app::innocent`.";
    assert_ends(&run.worst(late, samples), end);
}

#[test]
fn a_holder_without_a_ring_is_the_reason_and_not_the_kernel() {
    let run = Recorded::new("job-waits-for-a-silent-holder");
    let worst = |samples| {
        let report = run.rte(&["explain", "--json", "--span", "job"], WITHOUT_KERNEL, samples);
        report.json()["findings"][0].take()
    };
    let tid = number(&worst(Vec::new())["cause"]["by"]["tid"]) as u32;
    let holder = Slice { tid, ..run.slices("sync.wait")[0].clone() };
    let slow = worst(part(&holder, 0, 9).running(&["app::innocent"]));
    assert_eq!(slow["samples"]["unsampled_reasons"], json!(["no_ring"]), "{slow:#}");
    assert!(!slow["verdict"].to_string().contains("innocent"), "{slow:#}");
    assert_eq!(slow["next_step"], "a span on that thread would get its blocked time sampled too");
}

#[test]
fn lateness_is_a_reason_only_if_it_could_be_a_good_part_of_the_gap() {
    let run = Recorded::new("some-jobs-sleep 1 400");
    let samples = part(run.slices("job")[0], 0, 150).blocked(READ, &["app::load"]);
    for (late_ms, is_reason) in [(240, true), (20, false)] {
        let sampling = Sampling { late_ns: late_ms * MS, ..FULL_SAMPLING };
        for args in [&["explain"][..], &["stats"], &["top"], &["export", "-o", "a.svg"]] {
            let output = run.rte(args, sampling, samples.clone());
            let text = format!("{}{}", output.text(), output.stderr);
            assert_eq!(text.contains("rte was held up"), is_reason, "{args:?}: {text}");
        }
    }
}

#[test]
fn every_command_warns_of_many_brief_threads_unless_the_period_is_short() {
    let run = Recorded::new("some-jobs-compute 1 10");
    let sample = run.slices("job")[0].running(&["app::reply"]).remove(9);
    let sample = StackSample { weight_ns: 9 * MS, ..sample };
    for (brief_threads, period_ms, is_skewed) in [(20, 9, true), (19, 9, false), (20, 1, false)] {
        let sampling = Sampling { brief_threads, period_ns: period_ms * MS, ..WITHOUT_KERNEL };
        let exports = ["a.svg", "a.pprof", "a.pftrace"].map(|file| vec!["export", "-o", file]);
        for args in ["explain", "stats", "top"].map(|name| vec![name]).iter().chain(&exports) {
            let output = run.rte(args, sampling, vec![sample.clone()]);
            let text = format!("{}{}", output.text(), output.stderr);
            for words in ["shares of running time may be wrong", "`--stack-period 1ms`"] {
                assert_eq!(text.contains(words), is_skewed, "{args:?}: {text}");
            }
        }
    }
    let sampling = Sampling { brief_threads: 400, period_ns: 9 * MS, ..WITHOUT_KERNEL };
    let stats = run.rte(&["stats"], sampling, Vec::new());
    let text = stats.text();
    assert!(
        text.contains(": it was on a thread too brief") && !text.contains("CAP_PERFMON"),
        "{text}"
    );
    let reasons = run.worst(sampling, Vec::new())["samples"]["unsampled_reasons"].take();
    assert_eq!(reasons[0], "brief_threads");
}

#[test]
fn a_span_from_the_history_gets_its_threads_samples() {
    let small_rings = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let scenario = format!("history {}slow=400 wrap", "slow=1 ".repeat(30));
    let run = Recorded::in_sandbox(small_rings, &scenario);
    let bare = run.worst(FULL_SAMPLING, Vec::new());
    assert_eq!(
        json!([bare["kept"], bare["samples"]["unsampled_reasons"]]),
        json!([true, ["history"]])
    );
    assert_step(&bare, "RUNTIME_EVENTS_RING_SIZE");
    assert!(!bare["next_step"].to_string().contains("--stacks"), "{bare:#}");

    let [tid, begin_ns] = ["tid", "begin_ns"].map(|key| number(&bare[key]));
    let (name, thread_name) = Default::default();
    let query = Slice { name, tid: tid as u32, thread_name, times: begin_ns..begin_ns + 400 * MS };
    let slow = run.worst(FULL_SAMPLING, query.blocked(READ, &["app::load"]));
    assert_ends(&slow, "in `read` on a socket to 10.0.0.7:5432, from `app::load`.");
}
