//! The frames of a panic, `sources::crash`, and the signal of a launched program.

use std::fs;
use std::process::ExitStatus;

use serde_json::{Value, json};

use crate::support::{Sandbox, rte_program, scenario_program};

/// Runs `crash ARGUMENTS`, and returns its status and its standard error without thread ids.
fn run(sandbox: &Sandbox, program: &str, arguments: &str) -> (ExitStatus, String) {
    let mut command = sandbox.command(program);
    command.arg("crash").args(arguments.split(' ')).env_remove("RUST_BACKTRACE");
    let output = command.output().unwrap();
    (output.status, String::from_utf8_lossy(&output.stderr).replace(char::is_numeric, ""))
}

/// Runs the scenario in a new sandbox, and checks that it ends just as it does with no `install`.
#[track_caller]
fn crash(arguments: &str) -> Sandbox {
    let plain = run(&Sandbox::new(), scenario_program(), &format!("{arguments} plain"));
    let sandbox = Sandbox::new();
    assert_eq!(run(&sandbox, scenario_program(), arguments), plain, "{arguments}");
    sandbox
}

/// Made by `cp`, since a child that another test forks would hold a file of ours open for writing.
fn copy_of_scenario(sandbox: &Sandbox) -> String {
    let program = sandbox.path("program").to_str().unwrap().to_owned();
    assert!(sandbox.command("cp").args([scenario_program(), &program]).status().unwrap().success());
    program
}

fn process(sandbox: &Sandbox, input: &str) -> Value {
    sandbox.rte(&["stack", "--json", input]).json()["processes"][0].take()
}

fn crash_in(sandbox: &Sandbox) -> Value {
    process(sandbox, sandbox.rings())["crash"].take()
}

fn has_function(stack: &Value, name: &str) -> bool {
    let mut frames = stack["frames"].as_array().unwrap().iter();
    frames.any(|frame| frame["function"].as_str().is_some_and(|function| function.ends_with(name)))
}

#[track_caller]
fn assert_blames_the_request(arguments: &str, signal: &str, cause: Value) -> Sandbox {
    let sandbox = crash(arguments);
    let crash = crash_in(&sandbox);
    let found =
        json!([crash["signal"], crash["cause"], crash["thread"], crash["spans"][0]["fields"]]);
    assert_eq!(found, json!([signal, cause, "server", {"id": 50}]), "{arguments}");
    assert!(
        has_function(&crash, "crash::misbehave") && crash["end"] == "complete",
        "{arguments}: {crash:#}"
    );
    sandbox
}

#[test]
fn each_kind_of_crash_keeps_its_signal_thread_request_and_frames() {
    assert_blames_the_request("abort", "SIGABRT", Value::Null);
    assert_blames_the_request("bus", "SIGBUS", Value::Null);
    assert_blames_the_request("oom", "SIGABRT", json!("allocation_failure"));
    if cfg!(target_arch = "x86_64") {
        assert_blames_the_request("illegal", "SIGILL", Value::Null);
        assert_blames_the_request("divide", "SIGFPE", Value::Null);
    }
    let sandbox = assert_blames_the_request("segv", "SIGSEGV", Value::Null);
    let run = sandbox.rte(&["stack", sandbox.rings()]);
    let lines = Vec::from_iter(run.text().lines());
    assert!(
        lines[0].contains(" crashed at ") && lines[0].ends_with("(SIGSEGV at address 0x8)"),
        "{run:#?}"
    );
    assert!(lines[2].contains("`server`") && lines[3].contains("request { id: 50 }"), "{run:#?}");
    assert_eq!(sandbox.rte(&["ps", "--json"]).json()["processes"][0]["signal"], "SIGSEGV");
}

#[test]
fn an_overflow_keeps_both_ends_of_its_stack_and_its_recursion_is_collapsed() {
    for arguments in ["overflow", "overflow default"] {
        let sandbox = assert_blames_the_request(arguments, "SIGSEGV", json!("stack_overflow"));
        let run = sandbox.rte(&["stack", sandbox.rings()]);
        assert!((1..=4).contains(&run.text().matches("crash::descend").count()), "{run:#?}");
        assert!(run.text().contains("frames were not kept"), "{run:#?}");
    }
}

#[test]
fn a_crash_is_kept_wherever_it_happens() {
    for arguments in ["segv paused", "segv no-alternate-stack", "in-probe", "in-libc"] {
        assert_blames_the_request(arguments, "SIGSEGV", Value::Null);
    }
    assert_blames_the_request("abort twice", "SIGABRT", Value::Null);
    for arguments in ["segv no-ring", "segv forked"] {
        let crash = crash_in(&crash(arguments));
        assert!(crash["thread"] == "server" && has_function(&crash, "misbehave"), "{crash:#}");
    }
    let sandbox = crash("in-libc");
    assert!(sandbox.rte(&["stack", sandbox.rings()]).text().contains("ending in libc.so"));
}

#[test]
fn a_fault_in_the_unwinder_loses_only_the_frames() {
    let wild_stack = cfg!(target_arch = "x86_64").then_some("wild-stack");
    for arguments in ["wild-jump", "wild-jump aborts"].into_iter().chain(wild_stack) {
        let crash = crash_in(&crash(arguments));
        let found = json!([crash["signal"], crash["address"], crash["end"], crash["certain"]]);
        assert_eq!(found, json!(["SIGSEGV", 8, "broken", true]), "{arguments}");
    }
}

#[test]
fn the_earlier_action_still_applies() {
    for setup in ["default", "ignored", "raises-again", "aborts", "exits"] {
        let sandbox = assert_blames_the_request(&format!("segv {setup}"), "SIGSEGV", Value::Null);
        assert_eq!(crash_in(&sandbox)["certain"], setup != "exits", "{setup}");
    }
    assert_blames_the_request("abort ignored", "SIGABRT", Value::Null);
}

#[test]
fn a_process_that_survives_its_signal_has_not_crashed() {
    for arguments in ["guard-page unprotects", "11 ignored", "6 ignored", "11"] {
        assert_eq!(crash(arguments).files_left(), 0, "{arguments}");
    }
    assert_eq!(crash_in(&crash("segv goes-on")), Value::Null);
    let sandbox = Sandbox::new();
    sandbox.start("crash guard-page unprotects then-wait").kill();
    let process = process(&sandbox, sandbox.rings());
    assert_eq!((&process["state"], &process["crash"]), (&json!("dead"), &Value::Null));
    assert!(sandbox.rte(&["stack", sandbox.rings()]).text().contains("crash::install()"));
}

#[test]
fn a_signal_from_another_process_names_the_sender() {
    let sandbox = Sandbox::new();
    let mut waiting = sandbox.start("crash wait");
    waiting.signal(libc::SIGABRT);
    waiting.wait();
    assert_eq!(crash_in(&sandbox)["sender"], std::process::id());
}

#[test]
fn a_crash_reaches_recordings_whatever_the_filter() {
    let sandbox = crash("overflow");
    sandbox.rte(&["snapshot", sandbox.rings(), "-o", "copy.rte"]).text();
    assert_eq!(process(&sandbox, "copy.rte")["crash"], crash_in(&sandbox));
    sandbox.launch(&["record", "--filter", "request", "-o", "run.rte"], "crash segv");
    assert!(has_function(&process(&sandbox, "run.rte")["crash"], "misbehave"));
    let earlier = sandbox.rte(&["stack", "--json", "run.rte", "--to", "1ns"]);
    assert!(!earlier.stdout.contains("SIGSEGV"), "{earlier:#?}");
}

#[test]
fn a_launched_programs_signal_is_reported_unless_rte_sent_it() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["stack"], "crash 9 plain");
    assert!(run.stdout.contains("was killed by SIGKILL"), "{run:#?}");
    sandbox.launch(&["record", "-o", "run.rte"], "crash segv plain");
    assert_eq!(process(&sandbox, "run.rte")["signal"], "SIGSEGV");

    let mut rte = sandbox.command(rte_program());
    let script = format!("{} crash 9 plain; kill -SEGV $$", scenario_program());
    let output = rte.args(["stack", "--json", "--", "sh", "-c", &script]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["processes"][0]["state"], "dead");
    assert_eq!(report["processes"][0]["signal"], Value::Null, "a descendant's is not known");

    let mut rte = sandbox.start_rte(&[
        "record",
        "-o",
        "ended.rte",
        "--",
        scenario_program(),
        "crash",
        "wait",
    ]);
    rte.wait_for_checkpoint();
    rte.signal(libc::SIGTERM);
    rte.wait();
    let ended = process(&sandbox, "ended.rte");
    assert_eq!((&ended["state"], &ended["signal"]), (&json!("dead"), &Value::Null));
}

#[test]
fn a_panic_keeps_its_frames_and_they_are_named_only_from_its_build() {
    let sandbox = Sandbox::new();
    let program = copy_of_scenario(&sandbox);
    run(&sandbox, &program, "panic");
    let frames = process(&sandbox, sandbox.rings())["panic_frames"].take();
    assert!(has_function(&frames, "crash::crash") && frames["end"] == "complete", "{frames:#}");
    let text = sandbox.rte(&["stack", sandbox.rings()]).stdout;
    assert!(text.contains("crash::crash") && !text.contains("with_hook"), "{text}");

    fs::remove_file(&program).unwrap();
    fs::copy(rte_program(), &program).unwrap();
    let text = sandbox.rte(&["stack", sandbox.rings()]).stdout;
    assert!(text.contains("program+0x") && text.contains("is now another build"), "{text}");
}

#[test]
fn a_recording_names_crashes_panics_and_wakes_after_the_binary_is_gone() {
    for (scenario, command) in
        [("crash overflow", "stack"), ("crash panic", "stack"), ("waits mutex", "explain")]
    {
        let sandbox = if command == "explain" {
            Sandbox::new().with_simulated_clock()
        } else {
            Sandbox::new()
        };
        let program = copy_of_scenario(&sandbox);
        let record = ["record", "-o", "run.rte", "--", &program];
        sandbox.rte(&Vec::from_iter(record.into_iter().chain(scenario.split(' '))));
        let with_binary = sandbox.rte(&[command, "run.rte"]).stdout;
        let has_names = ["crash::crash", "crash::descend", "a tokio Mutex"]
            .map(|name| with_binary.contains(name));
        assert!(has_names.contains(&true), "{with_binary}");
        fs::remove_file(&program).unwrap();
        sandbox.rte(&["snapshot", "run.rte", "-o", "copy.rte"]).text();
        assert_eq!(sandbox.rte(&[command, "run.rte"]).text(), with_binary);
        let copied = sandbox.rte(&[command, "copy.rte"]).stdout;
        assert_eq!(
            ["crash::crash", "crash::descend", "a tokio Mutex"].map(|name| copied.contains(name)),
            has_names
        );
    }
}
