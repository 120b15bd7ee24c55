//! Inputs that grow while they are read.

use std::fs;

use super::{ONE_JOB, flags, summary};
use crate::support::{Sandbox, named, parse_json};

#[test]
fn a_launched_program_gives_the_same_trees_as_its_file() {
    let sandbox = Sandbox::new();
    for (scenario, conditions, expected) in [
        ("pick-jobs", "status=500", ONE_JOB),
        ("pick-jobs", "id=0", ONE_JOB),
        (
            "pick-front",
            "entry=104",
            "audit*1 http.client*1 http.request*1 item*1 span.link*1 tokio.task*1",
        ),
        ("pick-tracing", "http.status=203", "hash*1 request*1 scenario::picking*1"),
    ] {
        let run =
            sandbox.launch(&[&["stats", "--json"], &flags(conditions)[..]].concat(), scenario);
        assert_eq!(summary(&run.json()), expected, "{conditions}");
        assert!(run.stderr.lines().all(|line| line.contains("took `main` for a loop")), "{run:#?}");
    }
}

#[test]
fn a_tree_is_shown_from_its_begin_once_it_matches_while_the_program_runs() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("pick-late 3");
    live.step();
    let mut dump = sandbox.start_rte(&["dump", "--follow", &live.pid(), "--where", "status>=200"]);
    dump.wait_for("status: 200");
    live.step();
    for text in ["upload", "tick 0", "status: 500"] {
        dump.wait_for(text);
    }
    live.finish();
    assert_eq!(dump.finish().stderr, "");
}

#[test]
fn a_match_that_comes_too_late_is_reported() {
    let sandbox = Sandbox::new();
    let stats = ["stats", "--json", "-o", "stats.json", "--where", "status=500"];
    let run = sandbox.launch(&stats, "pick-late 500000");
    let stats = parse_json(&fs::read_to_string(sandbox.path("stats.json")).unwrap());
    assert!(run.stderr.contains("picked 1 span tree only in part"), "{}", run.stderr);
    let upload = named(&stats["spans"], "upload");
    assert_eq!((&upload["count"], &upload["partial"]), (&1.into(), &true.into()));
}

#[test]
fn no_match_is_a_warning_and_a_redacted_field_is_refused() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["dump", "--where", "usr=bob"], "pick-jobs");
    assert!(run.text().is_empty() && run.stderr.contains("did you mean `user`?"), "{run:#?}");
    for globs in ["user", "job.user", "*"] {
        let run = sandbox.launch(&["dump", "--where", "user=bob", "--redact", globs], "pick-jobs");
        run.assert_error(2, &["cannot both pick by `user` and redact it while following"]);
    }
}
