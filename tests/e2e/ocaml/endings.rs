//! A clean exit of an OCaml program, told from its death.

use super::compiler::start_producer;
use super::fixture::PASSED_OVER;
use crate::support::{OcamlFixture, Sandbox};

const RING_STOP: (u64, u64) = (1, 1);

/// What `ps`, `stack` and `watch` make of a ring file, and of a recording of it.
fn assert_ending(sandbox: &Sandbox, file: &str, state: &str) {
    assert_eq!(sandbox.rte(&["ps", "--json", file]).json()["processes"][0]["state"], state);
    sandbox.rte(&["snapshot", "-o", "saved.rte", file]).text();
    for source in [file, "saved.rte"] {
        let stack = sandbox.rte(&["stack", "--json", source]).json();
        assert_eq!(stack["processes"][0]["state"], state);
        let saved = |when| {
            sandbox.rte(&["watch", source, "--json", "--when", when, "-o", when]).json_lines().len()
        };
        assert_eq!((saved("exits"), saved("dies")), (1, usize::from(state == "dead")), "{source}");
    }
}

#[test]
fn a_file_that_ends_in_ring_stop_is_of_a_clean_exit() {
    let sandbox = Sandbox::new();
    assert_ending(&sandbox, &OcamlFixture::load().save(&sandbox), "exited");
}

#[test]
fn a_file_without_ring_stop_is_of_a_death() {
    let sandbox = Sandbox::new();
    let cut_off =
        OcamlFixture::load().relabelled(|it| if it == RING_STOP { PASSED_OVER } else { it });
    assert_ending(&sandbox, &cut_off.save(&sandbox), "dead");
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_real_exit_with_a_wrapped_ring_is_told_from_a_real_kill() {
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
