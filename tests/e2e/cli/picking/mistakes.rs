//! Conditions that pick nothing, and commands that cannot take one.

use super::{run, simulated};

#[test]
fn no_match_says_why_and_writes_no_file() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    for (conditions, phrase) in [
        ("staus=500", "no record has a field `staus`; did you mean `status`?"),
        ("USER=bob", "did you mean `user`?"),
        ("order.idd=1", "`order.id`"),
        ("zzz=1", "`rte list` shows the fields"),
        ("status=404", "`status` has values such as `200`, `500`"),
        ("user=Bob", "case-sensitive; did you mean `bob`?"),
        ("id=7 and user=bob", "a `--where` of its own"),
        ("id=7;user=alice", "none meets them all"),
    ] {
        run(&sandbox, &["snapshot", &file, "-o", "none.rte"], conditions)
            .assert_error(1, &[phrase]);
        assert!(!sandbox.path("none.rte").exists());
    }
}

#[test]
fn commands_that_have_no_trees_refuse_it() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    for command in [&["list"][..], &["gc-stats"], &["stats", "--lifetime"]] {
        run(&sandbox, &[command, &[&file]].concat(), "id=7").assert_error(2, &["`--where`"]);
    }
    run(&sandbox, &["dump", &file], &["id=7"; 33].join(";")).assert_error(2, &["more than 32"]);
    assert_eq!(run(&sandbox, &["dump", &file], &["id=7"; 32].join(";")).status, Some(0));
}
