//! Distinguishing a clean exit of an OCaml program from a kill or a crash.

use super::compiler::start_producer;
use super::fixture::SKIPPED;
use crate::support::{OcamlFixture, Sandbox};

const RING_STOP: (u64, u64) = (1, 1);

/// Asserts that `ps`, `stack` and `watch` report `state` for a ring file and for its recording.
fn assert_ending(sandbox: &Sandbox, file: &str, state: &str) {
    assert_eq!(sandbox.rte(&["ps", "--json", file]).json()["processes"][0]["state"], state);
    sandbox.rte(&["snapshot", "-o", "saved.rte", file]).text();
    for input in [file, "saved.rte"] {
        let stack = sandbox.rte(&["stack", "--json", input]).json();
        assert_eq!(stack["processes"][0]["state"], state);
        let saved = |when| {
            sandbox.rte(&["watch", input, "--json", "--when", when, "-o", when]).json_lines().len()
        };
        assert_eq!((saved("exits"), saved("dies")), (1, usize::from(state == "dead")), "{input}");
    }
}

#[test]
fn a_file_that_ends_in_ring_stop_means_a_clean_exit() {
    let sandbox = Sandbox::new();
    assert_ending(&sandbox, &OcamlFixture::load().save(&sandbox), "exited");
}

#[test]
fn a_file_without_ring_stop_means_the_process_died() {
    let sandbox = Sandbox::new();
    let cut_off =
        OcamlFixture::load().relabelled(|label| if label == RING_STOP { SKIPPED } else { label });
    assert_ending(&sandbox, &cut_off.save(&sandbox), "dead");
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_real_exit_and_a_real_kill_are_distinguished_after_wrap_around() {
    for state in ["exited", "dead"] {
        let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", "e=12");
        let mut producer = start_producer(&sandbox, 30_000);
        let file = format!("{}.events", producer.pid());
        match state {
            "dead" => producer.kill(),
            _ => drop(producer.finish()),
        }
        assert_ending(&sandbox, &file, state);
    }
}
