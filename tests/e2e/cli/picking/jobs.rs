//! Jobs whose children differ in the field, and which spawn a task that outlives them.

use serde_json::{Value, json};

use super::{picked, run, simulated, summary};
use crate::support::{Sandbox, named};

fn whole(jobs: u32) -> String {
    let names = ["audit", "db", "job", "mail", "order.shipped", "span.link", "tokio.task"];
    names.map(|name| format!("{name}*{}", if name == "db" { 2 * jobs } else { jobs })).join(" ")
}

#[test]
fn a_field_of_one_child_picks_every_such_job_whole() {
    let sandbox = simulated();
    let file = sandbox.record("pick-tables");
    let with_warning = whole(10).replace("mail", "log.warn*1 mail");
    for (conditions, expected) in [
        ("table=users", with_warning.clone()),
        ("table=orders", with_warning),
        ("job.id=6;table=orders", whole(1)),
        ("status=500;table=orders", whole(2)),
        ("id=5006", whole(1)),
        ("id=1000", whole(1)),
    ] {
        assert_eq!(picked(&sandbox, &file, conditions), expected, "{conditions}");
    }
    // On the simulated clock, every span would look too old to wait for.
    let launched = Sandbox::new().launch(&["stats", "--json", "--where", "id=1000"], "pick-tables");
    assert_eq!(summary(&launched.json()), whole(1));
}

#[test]
fn one_note_names_the_container_at_which_trees_were_cut() {
    let sandbox = simulated();
    let cut = run(&sandbox, &["stats", &sandbox.record("pick-tables")], "status=500");
    let notes = Vec::from_iter(cut.stderr.lines());
    assert!(matches!(notes[..], [note] if note.contains("took `worker` for a loop")), "{cut:#?}");
    assert_eq!(run(&sandbox, &["stats", &sandbox.record("pick-front")], "id=4").stderr, "");
}

#[test]
fn explain_puts_the_top_of_each_tree_before_a_slow_task_that_it_spawned() {
    let sandbox = simulated();
    let file = sandbox.record("pick-tables");
    let explained = |conditions| {
        let report = run(&sandbox, &["explain", "--json", "--top", "10", &file], conditions).json();
        let label = |finding: &Value| json!([finding["name"], finding["fields"]["id"]]);
        Value::from_iter(report["findings"].as_array().unwrap().iter().map(label))
    };
    assert_eq!(explained("job.id=3"), json!([["job", 3]]));
    assert_eq!(explained("job.id=4")[0], json!(["job", 4]));
    assert_eq!(
        explained("status=500").as_array().unwrap()[..2],
        [json!(["job", 8]), json!(["job", 4])]
    );
}

#[test]
fn explain_says_what_was_not_picked() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    let event = format!("order.id={}", u128::MAX);
    let all = run(&sandbox, &["explain", &file], &event);
    assert!(all.text().starts_with("`--where` picked no span, so"), "{all:#?}");
    assert!(all.stderr.contains("picked only events"), "{all:#?}");
    let other = run(&sandbox, &["explain", &file, "--span", "main"], "id=7");
    assert!(other.text().starts_with("`--where` picked no `main`, so"), "{other:#?}");
}

#[test]
fn a_snapshot_says_which_evidence_it_lacks() {
    let sandbox = simulated();
    let file = sandbox.record("pick-tables");
    let saved = run(&sandbox, &["snapshot", &file, "-o", "one.rte"], "id=6");
    assert!(saved.stderr.contains("the wakes and idle time around the picked"), "{saved:#?}");
}

#[test]
fn a_line_of_log_has_a_level() {
    let sandbox = simulated();
    let file = sandbox.record("pick-tables");
    let expected = whole(1).replace("mail", "log.warn*1 mail");
    for conditions in ["level=warn", "level=WARN", "level!=info"] {
        assert_eq!(picked(&sandbox, &file, conditions), expected, "{conditions}");
    }
    run(&sandbox, &["stats", &file], "level=error").assert_error(1, &["such as `Warn`"]);
}

#[test]
fn a_launched_program_records_what_the_filter_leaves_out() {
    let stats = ["stats", "--json", "--where", "id=6", "--filter", "mail"];
    assert_eq!(summary(&Sandbox::new().launch(&stats, "pick-tables").json()), "mail*1");
}

#[test]
fn a_filter_that_drops_the_late_fields_of_tracing_is_named_as_the_cause() {
    let sandbox = simulated();
    let file = sandbox.record("pick-tables");
    let without = sandbox.rte(&["stats", &file, "--by", "sent", "--filter", "mail"]);
    without.assert_error(1, &["`tracing.fields`"]);
    let stats = ["stats", "--by", "sent", "--filter", "mail,tracing.fields"];
    for run in
        [sandbox.rte(&[&stats[..], &[&file]].concat()), sandbox.launch(&stats, "pick-tables")]
    {
        assert!(["true", "false"].iter().all(|value| run.text().contains(value)), "{run:#?}");
    }
}

#[test]
fn diff_compares_the_picked_trees_of_both_runs() {
    let sandbox = simulated();
    let [old, new] = ["pick-jobs", "pick-tables"].map(|scenario| sandbox.record(scenario));
    let report = run(&sandbox, &["diff", "--json", &old, &new], "status=500").json();
    let job = named(&report["spans"], "job");
    assert_eq!(json!([job["before"]["count"], job["after"]["count"]]), json!([1, 2]), "{job:#}");
}
