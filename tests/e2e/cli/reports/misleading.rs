//! Programs and timings that could mislead an analysis.

use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Sandbox, named, rte_program};

fn findings(scenario: &str, flags: &[&str]) -> Vec<Value> {
    let sandbox = Sandbox::new().with_simulated_clock();
    let run = sandbox.rte(&[&["explain", "--json", &sandbox.record(scenario)], flags].concat());
    run.json()["findings"].as_array().unwrap().clone()
}

#[test]
fn a_recursion_that_branches_is_not_blamed_on_one_leaf() {
    let cause = &findings("branches", &[])[0]["cause"];
    assert!(cause["kind"] == "calls" && cause["ns"].as_u64() >= Some(130_000_000), "{cause}");
}

#[test]
fn threads_that_stall_in_the_same_span_are_not_blamed_on_each_other() {
    let [finding] = &findings("stall-together", &[])[..] else { panic!("not one finding") };
    assert_eq!(finding["cause"]["kind"], "blocked", "{finding:#}");
}

#[test]
fn the_span_flag_accepts_exclusions_like_filter() {
    assert_eq!(findings("stall-together", &["--span", "-job"])[0]["name"], "query");
    Sandbox::new().rte(&["explain", "1", "--span", "--json"]).assert_error(2, &["write globs"]);
}

#[test]
fn the_last_record_of_a_killed_process_is_not_reported_as_its_time_of_death() {
    let sandbox = Sandbox::new();
    let mut hung = sandbox.start("scripted hang checkpoint");
    hung.kill();
    let run = sandbox.rte(&["stack", &sandbox.ring_file(&hung)]);
    for phrase in [
        "ended without recording an exit status some time after",
        "last record 0 ns before that time",
    ] {
        assert!(run.text().contains(phrase), "{run:#?}");
    }
}

#[test]
fn time_that_rte_spends_blocked_is_not_added_to_an_open_span() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("scripted ticks=15000 hang checkpoint release checkpoint");
    let mut rte = sandbox.command(rte_program());
    rte.args(["export", &live.pid(), "--format", "json", "-o", "-"]).stdout(Stdio::piped());
    let mut rte = rte.spawn().unwrap();
    let (mut pipe, mut trace) = (rte.stdout.take().unwrap(), vec![0]);
    // `rte` has now copied the ring, and blocks because its output does not fit in the pipe.
    pipe.read_exact(&mut trace).unwrap();
    live.step();
    pipe.read_to_end(&mut trace).unwrap();
    assert!(rte.wait().unwrap().success());
    let trace: Value = serde_json::from_slice(&trace).unwrap();
    let span = named(&trace["traceEvents"], "lock.wait (unfinished)");
    assert_eq!(span["dur"].as_f64(), Some(0.0), "{span}");
}
