//! `rte list`, `ps`, `clean`, `enable`, `disable`, `pause`, `resume` and `completions`.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Run, Running, Sandbox, named, repository};

/// How often `step` and `http.status` have been recorded.
fn counts(sandbox: &Sandbox, live: &Running) -> [u64; 2] {
    let stats = sandbox.rte(&["stats", "--json", &live.pid()]).json();
    ["step", "http.status"].map(|name| named(&stats["counters"], name)["count"].as_u64().unwrap())
}

#[test]
fn list_shows_events_that_have_not_fired() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("stepper");
    let list = sandbox.rte(&["list", "--json", &live.pid()]).json();
    let done = named(&list["processes"][0]["events"], "http.done");
    let file = "tests/programs/scenario/basics.rs";
    assert_eq!(json!([done["kind"], done["enabled"], done["file"]]), json!(["custom", true, file]));
    assert!(done["schema"].as_str().unwrap().contains("status: u16"), "{done}");
    let source = fs::read_to_string(repository(file)).unwrap();
    let mut from_line = source.lines().skip(done["line"].as_u64().unwrap() as usize - 1);
    assert!(from_line.next().unwrap().contains("struct Done"));

    let run = sandbox.launch(&["list", "--filter", "db.*"], "kinds");
    assert!(run.text().contains("db.query  span  on") && !run.text().contains("http"), "{run:#?}");
}

#[test]
fn enable_and_disable_take_effect_at_the_next_probe() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    assert_eq!(sandbox.rte(&["disable", &live.pid(), "http.st*"]).text(), "disabled http.status\n");
    live.step();
    assert_eq!(counts(&sandbox, &live), [2, 1]);
    let list = sandbox.rte(&["list", "--json", &live.pid()]).json();
    assert_eq!(named(&list["processes"][0]["events"], "http.status")["enabled"], false);

    let run = sandbox.rte(&["enable", &live.pid(), "http.status", "step"]);
    assert_eq!(run.text(), "enabled http.status\nalready enabled step\n");
    live.step();
    assert_eq!(counts(&sandbox, &live), [3, 2]);
}

#[test]
fn disabled_events_stay_disabled_after_a_pause() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    sandbox.rte(&["disable", &live.pid(), "http.*"]).text();
    assert_eq!(sandbox.rte(&["pause", &live.pid()]).text(), "paused\n");
    assert_eq!(sandbox.rte(&["ps", "--json"]).json()["processes"][0]["state"], "paused");
    live.step();
    assert_eq!(sandbox.rte(&["resume", &live.pid()]).text(), "resumed\n");
    live.step();
    assert_eq!(counts(&sandbox, &live), [2, 1]);
    assert_eq!(sandbox.rte(&["stats", "--json", &live.pid()]).json()["threads"], 1);
    assert!(sandbox.rte(&["dump", &live.pid()]).text().contains("ring_pause"));
}

#[test]
fn a_glob_that_matches_nothing_changes_nothing_and_suggests_names() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    let run = sandbox.rte(&["disable", &live.pid(), "step", "htpp.status"]);
    run.assert_error(1, &["no event matches `htpp.status`", "did you mean `http.status`"]);
    sandbox.rte(&["disable", &live.pid(), "zzzzzz"]).assert_error(1, &["rte list"]);
    sandbox.rte(&["disable", &live.pid(), ""]).assert_error(1, &["selects no event"]);
    live.step();
    assert_eq!(counts(&sandbox, &live), [2, 2]);
    live.kill();
    sandbox.rte(&["pause", &live.pid()]).assert_error(1, &["has ended"]);
}

#[test]
fn ps_shows_each_state_and_clean_removes_only_ended_processes() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("stepper");
    sandbox.start("stepper").kill();
    sandbox.record("echo 3");
    let states = || sandbox.process_states(&[]);
    assert_eq!(states(), json!(["running", "dead", "exited"]));
    assert!(sandbox.rte(&["ps", sandbox.rings()]).text().contains(&sandbox.ring_file(&live)));

    for unrelated in ["run.rte", "1.events", "notes.txt"] {
        fs::write(Path::new(sandbox.rings()).join(unrelated), "text\n".repeat(1000)).unwrap();
    }
    assert!(sandbox.rte(&["clean", "--dry-run"]).text().contains("would remove 2 files"));
    assert_eq!(sandbox.files_left(), 6);
    assert!(sandbox.rte(&["clean"]).text().contains("removed 2 files"));
    assert_eq!((states(), sandbox.files_left()), (json!(["running"]), 4));
}

#[test]
fn completions_work_in_bash() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("rte.bash"), sandbox.rte(&["completions", "bash"]).text()).unwrap();
    let script = ". ./rte.bash; COMP_WORDS=(rte dump --fol); COMP_CWORD=2; \
                  _rte rte --fol dump; echo ${COMPREPLY[@]}";
    assert_eq!(Run::of(sandbox.command("bash").args(["-c", script])).text(), "--follow\n");
}
