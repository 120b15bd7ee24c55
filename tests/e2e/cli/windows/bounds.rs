//! What the bounds count from, and their errors.

use super::{recorded, ticks};
use crate::support::Sandbox;

#[test]
fn from_and_to_count_from_the_first_and_last_records() {
    let (sandbox, file) = recorded();
    assert_eq!(ticks(&sandbox, &[&file, "--from", "1s", "--to", "4.5s"]), [1, 2]);
    assert_eq!(ticks(&sandbox, &[&file, "--from", "-5.5s", "--filter", "tick"]), [3, 4]);
}

#[test]
fn since_counts_back_from_the_end_of_an_input_that_has_ended() {
    let (sandbox, file) = recorded();
    sandbox.rte(&["snapshot", &file, "-o", "all.rte"]).text();
    for since in ["5.5s", "-5.5s", "5 sec 500 ms ago"] {
        assert_eq!(ticks(&sandbox, &[&file, "--since", since]), [3, 4]);
        assert_eq!(ticks(&sandbox, &["all.rte", "--since", since]), [3, 4]);
    }
    let dump = sandbox.rte(&["dump", &file, "--filter", "tick"]);
    let time = &dump.text().lines().nth(2).unwrap()[.."14:03:07.000000".len()];
    assert_eq!(ticks(&sandbox, &[&file, "--since", time]), [2, 3, 4]);
}

#[test]
fn since_counts_back_from_now_while_a_process_runs() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("scripted ticks=2 checkpoint");
    assert_eq!(ticks(&sandbox, &[&live.pid(), "--since", "1h"]), [0, 1]);
    assert_eq!(ticks(&sandbox, &[&live.pid(), "--since", "0"]), [0; 0]);
    assert!(sandbox.launch(&["dump", "--since", "0"], "scripted ticks=1").text().contains("tick"));
}

#[test]
fn following_stops_once_the_end_has_passed() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("scripted ticks=2 checkpoint");
    assert_eq!(ticks(&sandbox, &[&live.pid(), "--follow", "--to", "0"]), [0; 0]);
    for command in [
        &["top"][..],
        &["record", "-o", "a.rte"],
        &["watch", "--when", "dies", "-o", "saved"],
        &["serve", "--listen", "0"],
    ] {
        sandbox.rte(&[command, &[&live.pid(), "--to", "1ms"]].concat()).text();
    }
    let empty = Sandbox::new();
    empty.rte(&["dump", empty.rings(), "--follow", "--to", "2001-01-01 00:00"]).text();
}

#[test]
fn an_empty_window_says_what_the_input_covers() {
    let (sandbox, file) = recorded();
    for command in [
        &["dump"][..],
        &["stats"],
        &["explain"],
        &["stack"],
        &["top"],
        &["gc-stats"],
        &["record", "-o", "a.rte"],
        &["snapshot", "-o", "b.rte"],
        &["watch", "--when", "exits", "-o", "saved"],
        &["export", "-o", "a.json"],
        &["serve", "--listen", "0"],
    ] {
        let run = sandbox.rte(&[command, &[&file, "--from", "1h"]].concat());
        assert_eq!(run.stderr.matches("the input covers 10.0 s from ").count(), 1, "{run:#?}");
        assert!(!format!("{}{}", run.text(), run.stderr).contains("tracing"), "{run:#?}");
    }
}

#[test]
fn an_invalid_window_is_a_usage_error() {
    let (sandbox, file) = recorded();
    let stats = |args: &[&str]| sandbox.rte(&[&["stats", &file], args].concat());
    stats(&["--since", "1s", "--from", "1s"]).assert_error(2, &["--since", "--from"]);
    stats(&["--since", "10"]).assert_error(2, &["such as 90s"]);
    stats(&["--since", "1s", "--to", "1s"]).assert_error(2, &["later than `--to`"]);
    stats(&["--to", "-1s", "--follow"]).assert_error(2, &["`--since`"]);
    sandbox.rte(&["list", &file, "--since", "1s"]).assert_error(2, &["`rte stats`"]);
}
