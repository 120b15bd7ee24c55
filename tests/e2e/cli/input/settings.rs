//! Filters and folders as people type them.

use std::fs;

use crate::support::{Run, Sandbox, rte_program};

const FILTER: &str = "RUNTIME_EVENTS_FILTER";

#[test]
fn a_filter_that_matches_nothing_is_named_with_its_mistake() {
    for (filter, mistake) in [
        ("HANG.TICK", "case-sensitive; did you mean `hang.tick`?"),
        ("hang.tick;hang.serve", "`hang.tick,hang.serve`"),
        ("hang.tick hang.serve", "`hang.tick,hang.serve`"),
        ("hang.tick=debug", "RUST_LOG"),
        ("debug", "RUST_LOG"),
        ("\"hang.tick\"", "quotes"),
        ("hang.tcik", "did you mean `hang.tick`"),
        ("hang.*,-*", "the last match wins"),
    ] {
        let sandbox = Sandbox::new().with_env(FILTER, filter);
        let run = sandbox.launch(&["record", "-o", "run.rte"], "hang 1");
        for stderr in [run.stderr, sandbox.rte(&["stats", "run.rte"]).stderr] {
            let lines: Vec<_> = stderr.lines().filter(|line| line.contains(FILTER)).collect();
            let [line] = lines[..] else { panic!("{filter}: {stderr}") };
            for expected in [&format!("`{filter}`"), "every event is off", mistake] {
                assert!(line.contains(expected), "no {expected} in {line}");
            }
        }
    }
}

#[test]
fn a_running_program_with_such_a_filter_gets_the_warning_from_every_command() {
    let sandbox = Sandbox::new().with_env(FILTER, "HANG.TICK");
    let program = sandbox.start("hang 1");
    for command in ["ps", "list", "dump", "stats", "stack", "explain"] {
        let run = sandbox.rte(&[command, &program.pid()]);
        assert!(run.stderr.contains("FILTER of scenario"), "{command}: {run:#?}");
    }
    sandbox.start_rte(&["dump", "--follow", &program.pid()]).wait_for_error("`hang.tick`");
}

#[test]
fn a_filter_that_works_gets_no_warning_but_a_typo_in_it_does() {
    let long = format!("{}hang.tick", "hang.serve,".repeat(40));
    for filter in ["hang.*", "-*", "-*, hang.tick", "-zzzzzz.*", " ", &long] {
        let run = Sandbox::new().with_env(FILTER, filter).launch(&["stats"], "hang 1");
        assert_eq!((run.status, &*run.stderr), (Some(0), ""), "{filter}");
    }
    let run = Sandbox::new().with_env(FILTER, "hang.tick,hang.srve").launch(&["stats"], "hang 1");
    assert!(run.stderr.contains("`hang.srve`, which matches no event; did you mean `hang.serve`"));
}

#[test]
fn flags_and_switches_name_the_mistake_too() {
    let sandbox = Sandbox::new();
    let program = sandbox.start("hang 1");
    let pid = &program.pid();
    for args in [
        ["stats", pid, "--filter=HANG.SERVE"],
        ["stats", pid, "--filter=hang.tick,HANG.SERVE"],
        ["list", pid, "--filter=HANG.SERVE"],
        ["explain", pid, "--span=HANG.SERVE"],
        ["disable", pid, "HANG.SERVE"],
    ] {
        let stderr = sandbox.rte(&args).stderr;
        assert!(stderr.contains("case-sensitive; did you mean `hang.serve`"), "{args:?}: {stderr}");
    }
    let stderr = sandbox.launch(&["stats", "--filter", "hang.srve"], "hang 1").stderr;
    assert!(stderr.contains("did you mean `hang.serve`") && !stderr.contains(FILTER), "{stderr}");
}

#[test]
fn rte_finds_a_folder_in_home_where_the_program_made_it() {
    let sandbox = Sandbox::new();
    let home = sandbox.rings().to_owned();
    let sandbox = sandbox.with_env("HOME", &home).with_env("RUNTIME_EVENTS_DIR", "\"~/rings\"");
    let mut program = sandbox.start("hang 1");
    program.kill();
    assert!(fs::exists(format!("{home}/rings/{}.events", program.pid())).unwrap());
    assert_eq!(sandbox.process_states(&[]), serde_json::json!(["dead"]));
    assert!(sandbox.rte(&["dump", &program.pid()]).text().contains("hang.tick"));
    assert!(sandbox.launch(&["dump"], "hang 1").text().contains("hang.tick"));
    // Without a home, both fall back to the default folder.
    Run::of(sandbox.command(rte_program()).env_remove("HOME").args(["dump", "--", "true"])).text();
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}
