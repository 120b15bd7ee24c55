//! Crashes and hangs, which come before the findings of `explain`.

use std::fs;

use serde_json::Value;

use super::{data_text, field, index, list, outline, report, simulated, texts, tree_of};
use crate::support::samples::{FULL_SAMPLING, Slice, save_with_samples};
use crate::support::{Sandbox, named, parse_json, scenario_program};

fn verdict(finding: &Value) -> &str {
    finding["verdict"].as_str().unwrap()
}

#[track_caller]
fn lines<'a>(finding: &'a Value, label: &str) -> &'a [Value] {
    let fact =
        list(&finding["facts"]).iter().find(|fact| fact["label"].as_str().unwrap().contains(label));
    list(&fact.unwrap_or_else(|| panic!("no `{label}` in {finding:#}"))["lines"])
}

#[test]
fn a_signal_has_its_thread_spans_frames_and_last_records() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("crash segv");
    let (report, stack) = (report(&sandbox, &[&file]), sandbox.rte(&["stack", &file]));
    let crash = &report["findings"][0];
    assert_eq!(crash["kind"], "crash");
    assert_eq!(verdict(crash), format!("{}.", stack.text().lines().next().unwrap()));
    assert!(
        lines(crash, "`server`")[0].as_str().unwrap().starts_with("request { id: 50 }, open for ")
    );
    let last_records =
        &sandbox.rte(&["stack", "--json", &file]).json()["processes"][0]["last_records"];
    assert_eq!(lines(crash, "last records").len(), list(last_records).len());
    let own = list(&crash["frames"]).iter().find(|frame| frame["is_own"] == true).unwrap();
    assert!(own["name"].as_str().unwrap().ends_with("misbehave"), "{own}");
    assert!(!own["place"].as_str().unwrap().starts_with('/'), "{own}");
    let (_, culprit) = tree_of(&report, crash);
    assert_eq!((field(culprit, "id"), &culprit["outcome"]), (Some("50"), &"unfinished".into()));
}

#[test]
fn a_panic_leads_to_the_span_that_it_unwound() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("die-of-panic");
    let report = report(&sandbox, &[&file]);
    let process = &sandbox.rte(&["stack", "--json", &file]).json()["processes"][0];
    let crash = &report["findings"][0];
    assert_eq!(crash["kind"], "crash");
    assert!(
        verdict(crash).contains(process["panic"]["value"]["message"].as_str().unwrap()),
        "{crash:#}"
    );
    let (_, culprit) = tree_of(&report, crash);
    assert_eq!(Some(&culprit["name"]), list(&process["panicked_in"]).last());
    assert_eq!(culprit["outcome"], "panicked");
}

#[test]
fn a_deadlock_follows_the_death_of_its_process() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("locks-in-a-ring 2");
    let file = sandbox.ring_file(&live);
    assert_eq!(report(&sandbox, &[&live.pid()])["findings"][0]["kind"], "hang");
    live.kill();
    let report = report(&sandbox, &[&file]);
    assert_eq!(texts(&report["findings"], "kind")[..2], ["crash", "hang"]);
    assert!(report["findings"][0]["tree"].is_null(), "no span is to blame for a kill");
    let hang = &report["findings"][1];
    assert!(
        verdict(hang).starts_with("Deadlock: 2 threads wait for each other's locks"),
        "{hang:#}"
    );
    assert_eq!(hang["facts"].to_string().matches("waits for the Mutex created at").count(), 2);
    assert_eq!(tree_of(&report, hang).1["name"], "sync.wait");
}

#[test]
fn a_program_that_rte_ended_has_not_crashed() {
    let sandbox = Sandbox::new();
    let args =
        ["export", "-o", "run.html", "--for", "300ms", "--", scenario_program(), "hang", "0"];
    // The program waits for a line on its input, which stays open.
    sandbox.start_rte(&args).wait().text();
    let report = parse_json(data_text(&fs::read_to_string(sandbox.path("run.html")).unwrap()));
    assert!(!texts(&report["findings"], "kind").contains(&"crash"), "{:#}", report["findings"]);
}

#[test]
fn only_work_that_is_overdue_and_silent_is_a_hang() {
    let sandbox = simulated();
    let report = report(&sandbox, &[&sandbox.record("report-stuck")]);
    let hangs = Vec::from_iter(
        list(&report["findings"]).iter().filter(|finding| finding["kind"] == "hang"),
    );
    let [job, request] = hangs[..] else { panic!("{hangs:#?}") };
    assert!(verdict(job).starts_with("`job` is stuck in `compress`: "), "{job:#}");
    assert_eq!(tree_of(&report, job).1["name"], "compress");
    assert!(
        verdict(request)
            .starts_with("`request` is stuck in `db.query`: it is unfinished after 60.0 s")
    );
    assert!(
        verdict(request).contains("the 10 of its kind") && verdict(request).contains("One more")
    );
    let (tree, culprit) = tree_of(&report, request);
    assert_eq!(outline(tree), ["request", " db.query", "  a wake that had not come"]);
    assert_eq!((field(&tree["rows"][0], "id"), &culprit["kind"]), (Some("10"), &"wait".into()));
    assert_eq!(outline(&report["trees"][index(&tree["typical"])]), ["request"]);
}

#[test]
fn a_stuck_task_whose_records_are_lost_has_its_fields_from_the_history() {
    let sandbox = simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let live = sandbox.start("history transfer wrap checkpoint");
    let report = report(&sandbox, &[&live.pid()]);
    let open =
        &sandbox.rte(&["stack", "--json", &live.pid()]).json()["processes"][0]["async_spans"];
    let [tree] = list(&report["trees"]) else { panic!("{:#}", report["trees"]) };
    let spans =
        Value::from_iter(list(&tree["rows"]).iter().filter(|row| row["kind"].is_null()).cloned());
    assert_eq!(texts(&spans, "name"), texts(open, "name"));
    let (name, _) = open[0]["fields"].as_object().unwrap().iter().next().unwrap();
    assert!(field(&spans[0], name).is_some(), "{tree:#}");
}

#[test]
fn stack_samples_give_a_finding_its_frames_and_the_flame_graph_its_functions() {
    let sandbox = simulated();
    let file = sandbox.record("report-served 60 plain");
    let slices = Slice::all_in(&file).into_iter().filter(|slice| slice.name == "db.query");
    let slow = slices.max_by_key(|slice| slice.times.end - slice.times.start).unwrap();
    let samples =
        slow.blocked(["read", "socket", "10.0.0.7:5432"], &["read", "app::fetch", "app::main"]);
    save_with_samples(&file, (FULL_SAMPLING, samples), &sandbox.path("sampled.rte"));
    let report = report(&sandbox, &["sampled.rte"]);
    assert_eq!(
        texts(&report["findings"][0]["frames"], "name"),
        ["read", "app::fetch", "app::main"]
    );
    assert_eq!(named(&report["flame"], "app::fetch")["kind"], "blocked");
}

#[test]
fn the_jobs_of_a_short_worker_loop_are_trees_of_their_own() {
    let sandbox = simulated();
    let report = report(&sandbox, &[&sandbox.record("report-workers")]);
    assert_eq!(texts(&report["findings"], "kind")[..2], ["hang", "slow"]);
    for (finding, id) in list(&report["findings"]).iter().zip(["39", "20"]) {
        let top = &tree_of(&report, finding).0["rows"][0];
        assert_eq!((&top["name"], field(top, "id")), (&"job".into(), Some(id)), "{finding:#}");
    }
}
