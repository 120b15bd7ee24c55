//! `rte COMMAND -- PROGRAM`

use std::path::Path;
use std::{env, fs};

use crate::support::{
    Run, Sandbox, interrupt, last_json, named, requests, rte_program, scenario_program,
    start_interruptible,
};

#[test]
fn a_launched_program_is_read_whole_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["stats", "--json"], "return");
    assert_eq!((run.status, requests(&last_json(&run))), (Some(0), 10), "{run:#?}");
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn the_exit_status_is_the_programs() {
    // The last has a low byte of zero on Windows, which must not pass for success.
    for status in [3, if cfg!(windows) { 0x1_0000 } else { 255 }] {
        let run = Sandbox::new().launch(&["stats"], &status.to_string());
        assert_eq!(run.status, Some(status), "{run:#?}");
    }
}

#[test]
fn a_crash_is_named_and_its_open_spans_are_shown() {
    let (status, name) = match cfg!(windows) {
        true => (0xC000_0409_u32 as i32, "STATUS_STACK_BUFFER_OVERRUN"),
        false => (128 + 6, "SIGABRT"),
    };
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["record", "-o", "crash.rte"], "abort");
    assert_eq!(run.status, Some(status), "{run:#?}");
    let stack = sandbox.rte(&["stack", "--json", "crash.rte"]).json();
    assert_eq!(stack["processes"][0]["signal"], name);
    named(&stack["processes"][0]["threads"][0]["spans"], "shutdown");
}

#[test]
fn a_program_is_found_on_the_path_without_its_extension() {
    let sandbox = Sandbox::new();
    let folder = Path::new(scenario_program()).parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths([folder].into_iter().chain(env::split_paths(&inherited))).unwrap();
    let rte = |args: &[&str]| Run::of(sandbox.command(rte_program()).env("PATH", &path).args(args));
    assert_eq!(requests(&last_json(&rte(&["stats", "--json", "--", "portable_shop", "0"]))), 10);
    rte(&["stats", "portable_shop"]).assert_error(2, &["it is a program", "-- portable_shop"]);
    rte(&["stats", "--", "no-such-shop"]).assert_error(1, &["cannot run `no-such-shop`"]);
}

#[test]
fn the_descendants_of_a_script_are_read() {
    let sandbox = Sandbox::new();
    let (script, command): (_, &[&str]) = match cfg!(windows) {
        true => ("twice.cmd", &[r".\twice"]),
        false => ("twice.sh", &["sh", "twice.sh"]),
    };
    let line =
        format!("\"{}\" return\n", std::path::absolute(scenario_program()).unwrap().display());
    fs::write(sandbox.path(script), line.repeat(2)).unwrap();
    let run = sandbox.rte(&[&["stats", "--json", "--"], command].concat());
    assert_eq!((run.status, requests(&last_json(&run))), (Some(0), 20), "{run:#?}");
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn a_time_limit_ends_the_program() {
    let sandbox = Sandbox::new();
    let args = ["stats", "--for", "10ms", "--", scenario_program(), "return"];
    // With its input left open, the program would never end by itself.
    let run = sandbox.start_rte(&args).wait();
    run.text();
    assert_eq!(run.stderr.contains("cannot ask a program to exit"), cfg!(windows), "{run:#?}");
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn an_interrupt_ends_the_program_and_the_report_is_still_printed() {
    let sandbox = Sandbox::new();
    let args = ["stats", "--json", "--", scenario_program(), "return"];
    let mut rte = start_interruptible(&sandbox, &args);
    rte.wait_for_checkpoint();
    interrupt(&rte);
    let run = rte.wait();
    assert_eq!(requests(&last_json(&run)), 10);
    assert!(!run.stderr.contains("error:"), "{run:#?}");
    assert_eq!(sandbox.files_left(), 0);
}
