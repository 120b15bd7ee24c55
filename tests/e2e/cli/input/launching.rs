//! `rte COMMAND -- PROGRAM`

use serde_json::Value;

use crate::support::{Run, Running, Sandbox, named, rte_program, scenario_program, wait_until};

/// Starts `rte stats` on a shell script, in which `$0` runs a scenario.
fn stats_of_script(sandbox: &Sandbox, flags: &[&str], script: &str) -> Running {
    let mut rte = sandbox.command(rte_program());
    rte.args(["stats", "--json", "-o", "stats.json"]).args(flags);
    Running::start(rte.args(["--", "sh", "-c", script, scenario_program()]))
}

/// Asserts that `rte` exited with `status` and left no ring file, and returns its report.
#[track_caller]
fn report(sandbox: &Sandbox, run: &Run, status: i32) -> Value {
    assert_eq!((run.status, sandbox.files_left()), (Some(status), 0), "{run:#?}");
    serde_json::from_slice(&std::fs::read(sandbox.path("stats.json")).unwrap()).unwrap()
}

#[test]
fn children_that_exit_at_once_are_all_captured() {
    let sandbox = Sandbox::new();
    let script =
        r#"for i in 1 2 3 4 5 6 7 8 9 10; do "$0" kinds & (cd / && "$0" kinds); done; wait"#;
    let stats = report(&sandbox, &stats_of_script(&sandbox, &[], script).finish(), 0);
    assert_eq!((&stats["records"], &stats["lost"]), (&(20 * 7).into(), &0.into()));
    assert_eq!(stats["processes"].as_array().unwrap().len(), 20);
}

#[test]
fn a_child_may_start_recording_late() {
    let sandbox = Sandbox::new();
    let mut rte = stats_of_script(&sandbox, &[], r#"sleep 0.3; "$0" late-start"#);
    rte.wait_for_checkpoint();
    assert_eq!(report(&sandbox, &rte.finish(), 0)["records"], 7);
}

#[test]
fn a_descendant_that_outlives_the_child_is_read_to_its_end() {
    let sandbox = Sandbox::new();
    let script = r#"exec 3<&0; "$0" stepper <&3 >out & until test -s out; do sleep 0.01; done"#;
    let mut rte = stats_of_script(&sandbox, &[], script);
    rte.wait_for_error("its descendants still record");
    assert_eq!(named(&report(&sandbox, &rte.finish(), 0)["counters"], "step")["count"], 8);
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_may_start_recording_after_the_child_has_ended() {
    let sandbox = Sandbox::new();
    // The shell can be signalled until `rte` has collected its status.
    let script = r#"(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; exec "$0" kinds) &"#;
    let stats = report(&sandbox, &stats_of_script(&sandbox, &[], script).finish(), 0);
    assert_eq!((&stats["records"], &stats["lost"]), (&7.into(), &0.into()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_that_never_records_is_not_waited_for_and_is_named() {
    let sandbox = Sandbox::new();
    let mut rte = stats_of_script(&sandbox, &[], r#"exec 3<&0; cat <&3 & "$0" kinds"#);
    rte.wait_for_error("did not start to record within 2s");
    assert_eq!(report(&sandbox, &rte.finish(), 0)["records"], 7);
}

#[test]
fn an_ordinary_run_loses_nothing() {
    // This overflows a ring of the default size, but fits the ring that `rte` chooses when /dev/shm
    // has 64 MB.
    let stats = Sandbox::new().launch(&["stats", "--json"], "flood 40000").json();
    assert_eq!((&stats["records"], &stats["lost"]), (&40_000.into(), &0.into()));
}

#[test]
fn the_child_keeps_its_environment_input_and_status() {
    let sandbox = Sandbox::new().with_env("GREETING", "hello").with_env("OCAMLRUNPARAM", "b");
    let mut rte = sandbox.command("sh");
    rte.args(["-c", r#"echo typed | "$0" stats --json -o stats.json -- "$1" echo 7"#]);
    let run = Run::of(rte.arg(rte_program()).arg(scenario_program()));
    assert!(run.stdout.starts_with("typed hello b,e="), "{run:#?}");
    assert_eq!(report(&sandbox, &run, 7)["records"], 1);
}

#[test]
fn ctrl_c_still_prints_the_report() {
    let sandbox = Sandbox::new();
    let mut rte = stats_of_script(&sandbox, &[], r#"exec "$0" stepper"#);
    rte.wait_for_checkpoint();
    rte.signal(libc::SIGINT);
    let stats = report(&sandbox, &rte.wait(), 128 + libc::SIGINT);
    assert_eq!(named(&stats["spans"], "session")["unfinished"], 1);
}

#[test]
fn a_second_ctrl_c_kills_a_child_that_ignores_the_first() {
    let sandbox = Sandbox::new();
    let mut rte = stats_of_script(&sandbox, &[], r#"trap '' INT; exec "$0" stepper"#);
    rte.wait_for_checkpoint();
    rte.signal(libc::SIGINT);
    rte.wait_for_error("Ctrl-C again");
    rte.step();
    rte.signal(libc::SIGINT);
    let stats = report(&sandbox, &rte.wait(), 128 + libc::SIGKILL);
    assert_eq!(named(&stats["counters"], "step")["count"], 2);
}

#[test]
fn a_time_limit_ends_the_child() {
    let sandbox = Sandbox::new();
    let mut rte = stats_of_script(&sandbox, &["--for", "50ms"], r#"exec "$0" stepper"#);
    assert_eq!(report(&sandbox, &rte.wait(), 0)["lost"], 0);
}

#[test]
fn a_program_that_records_nothing_is_explained() {
    let run = Sandbox::new().rte(&["stats", "--", "sh", "-c", "exit 3"]);
    assert_eq!((run.status, &*run.stdout), (Some(3), ""));
    assert!(
        run.stderr.contains("`sh` recorded nothing: it may not use runtime-events"),
        "{run:#?}"
    );
}

#[test]
fn the_files_of_a_killed_rte_can_be_found_and_cleaned() {
    let sandbox = Sandbox::new();
    let mut rte = stats_of_script(&sandbox, &[], r#"exec "$0" stepper"#);
    rte.wait_for_checkpoint();
    assert_eq!(sandbox.rte(&["ps"]).text(), "", "the files are private while `rte` runs");
    rte.signal(libc::SIGKILL);
    rte.finish();
    wait_until("the program has ended", || sandbox.rte(&["ps"]).text().contains("exited"));
    assert!(sandbox.rte(&["clean"]).text().contains("removed 1 file"));
}
