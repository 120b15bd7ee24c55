//! Behaviour that all commands share.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, repository};

#[test]
fn a_launched_programs_exit_status_is_kept_even_without_a_result() {
    let sandbox = Sandbox::new();
    for args in [&["export", "-o", "flame.svg"][..], &["explain", "--span", "absent"]] {
        for (scenario, status) in [("echo 7", 7), ("echo 0", 1)] {
            let run = sandbox.launch(args, scenario);
            assert_eq!(run.status, Some(status), "{run:#?}");
            assert!(run.stderr.contains("error: cannot"), "{run:#?}");
        }
    }
}

#[test]
fn repeated_glob_flags_are_combined() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    let filters = ["--filter", "http.*", "--filter", "cache.*", "--filter", "-http.status"];
    let stats = sandbox.rte(&[&["stats", "--json", &file], &filters[..]].concat()).json();
    let events = json!([{"name": "cache.miss", "count": 1}, {"name": "http.done", "count": 1}]);
    assert_eq!((&stats["records"], &stats["events"]), (&json!(2), &events));
    let explain = ["explain", "--json", &file, "--span", "request", "--span", "db.query"];
    assert_eq!(sandbox.rte(&explain).json()["instances"], 2);
}

#[test]
fn an_empty_result_is_explained() {
    let sandbox = Sandbox::new();
    for command in ["list", "dump", "stats", "stack", "gc-stats"] {
        let run = sandbox.rte(&[command, sandbox.rings(), "--for", "1ms"]);
        assert!(run.stderr.contains("no recorded process was found"), "{run:#?}");
    }
    let file = sandbox.record("kinds");
    for command in ["list", "dump", "stats"] {
        let run = sandbox.rte(&[command, &file, "--filter", "absent"]);
        assert!(run.stderr.contains("`--filter` matched no"), "{run:#?}");
    }
}

#[test]
fn reading_a_ring_file_with_its_own_recording_warns() {
    let sandbox = Sandbox::new();
    let (file, other) = (sandbox.record("kinds"), sandbox.record("kinds"));
    sandbox.rte(&["snapshot", "-o", "saved.rte", &file]).text();
    let warns = |file| sandbox.rte(&["stats", "saved.rte", file]).stderr.contains("count twice");
    assert_eq!((warns(&file), warns(&other)), (true, false));
}

#[test]
fn a_missing_separator_suggests_the_corrected_command() {
    Sandbox::new().rte(&["stats", "sh", "script.sh"]).assert_error(2, &["`-- sh script.sh`"]);
}

#[test]
fn ps_and_clean_take_pids_and_files_as_other_commands_do() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("stepper");
    let mut killed = sandbox.start("stepper");
    killed.kill();
    let exited = sandbox.record("kinds");
    let listed = |sources: &[&str]| sandbox.process_states(sources);
    assert_eq!(listed(&[&live.pid(), &exited]), json!(["running", "exited"]));
    assert_eq!(listed(&[&exited, sandbox.rings()]), json!(["running", "dead", "exited"]));

    sandbox.rte(&["snapshot", "-o", "kept.rte", &exited]).text();
    sandbox.rte(&["clean", "kept.rte"]).assert_error(1, &["`.events`"]);
    assert!(sandbox.rte(&["clean", &live.pid(), &killed.pid()]).text().contains("removed 1 file"));
    assert_eq!(listed(&[]), json!(["running", "exited"]));
    sandbox.rte(&["pause", sandbox.rings()]).assert_error(2, &["it is a folder", "rte ps"]);
}

#[test]
fn a_wrong_path_reports_its_cause_and_a_next_step() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("file"), "").unwrap();
    for command in ["stats", "pause"] {
        sandbox.rte(&[command, "1.events"]).assert_error(1, &["cannot open", "check the path"]);
        sandbox
            .rte(&[command, "file/1.events"])
            .assert_error(1, &["is not a folder", "check the path"]);
    }
    sandbox.rte(&["ps", "1.events"]).assert_error(1, &["no such folder or `.events` file"]);
}

#[test]
fn the_manual_has_every_command_in_the_order_of_the_help() {
    let help = Sandbox::new().rte(&["--help"]);
    let listed = help.text().lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed
        .map_while(|line| line.split_whitespace().next().filter(|&name| name != "help"))
        .collect();
    let index = fs::read_to_string(repository("docs/commands/README.md")).unwrap();
    let mut documented = Vec::new();
    for row in index.lines().filter_map(|line| line.strip_prefix("| [")) {
        let (names, link) = row.split_once("](").unwrap();
        let page = link.split(['#', ')']).next().filter(|page| !page.is_empty());
        let page = repository("docs/commands").join(page.unwrap_or("README.md"));
        let text = fs::read_to_string(&page).unwrap();
        for name in names.split('`').skip(1).step_by(2) {
            let is_heading =
                |line: &str| line.starts_with('#') && line.contains(&format!("`{name}`"));
            assert!(text.lines().any(is_heading), "{page:?} has no heading for `{name}`");
            documented.push(name);
        }
    }
    assert_eq!(documented, commands);
}
