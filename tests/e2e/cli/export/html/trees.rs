//! The waterfalls.

use runtime_events_tests::AN_HOUR_LATER;
use serde_json::Value;

use super::{MS, field, index, list, or_zero, outline, report, simulated, tree_of};
use crate::support::{named, number};

const REQUEST: [&str; 4] = ["request", " parse", " cache.miss", " db.query"];

fn of_scenario(scenario: &str) -> Value {
    let sandbox = simulated();
    report(&sandbox, &[&sandbox.record(scenario)])
}

fn requests(report: &Value) -> Vec<&Value> {
    list(&report["trees"]).iter().filter(|tree| tree["rows"][0]["name"] == "request").collect()
}

#[test]
fn each_request_is_a_tree_and_what_merely_holds_them_is_none() {
    // With few requests, `main` ends before it is known to be a container.
    for (count, style) in [(12, "plain"), (300, "plain"), (12, "routes"), (300, "routes")] {
        let report = of_scenario(&format!("report-served {count} {style}"));
        let requests = requests(&report);
        assert_eq!((requests.len(), index(&report["trees_read"])), (count, count));
        // The finding may be about a connection, which then has a tree and a typical one.
        assert!(list(&report["trees"]).len() <= count + if style == "routes" { 2 } else { 0 });
        for (id, tree) in requests.iter().enumerate() {
            assert_eq!(outline(tree), REQUEST, "{count} {style}");
            let id = id.to_string();
            assert_eq!(
                [field(&tree["rows"][0], "id"), field(&tree["rows"][2], "key")],
                [Some(&*id); 2]
            );
        }
        let roots = list(&report["spans"]).iter().filter(|span| span["is_root"] == true);
        assert_eq!(Vec::from_iter(roots.map(|span| &span["name"])), ["request"]);
        assert_eq!(requests[3]["rows"][3]["outcome"], "failed");
        assert_eq!(field(&requests[3]["rows"][3], "error"), Some("no such row"));
        assert_eq!(report["about"]["left_out"], Value::Array(Vec::new()));
    }
}

#[test]
fn a_finding_has_its_culprit_and_a_typical_tree_of_its_own_route() {
    let report = of_scenario("report-served 300 routes");
    let (connection, culprit) = tree_of(&report, &report["findings"][0]);
    assert_eq!((&culprit["name"], number(&culprit["duration_ns"]) / MS), (&"db.query".into(), 300));
    assert_eq!(outline(&report["trees"][index(&connection["typical"])]), outline(connection));
    let requests = requests(&report);
    assert_eq!(requests[200]["incident"], true);
    for (tree, uri, ms) in [(requests[200], "/item", 2), (requests[299], "/report", 20)] {
        let typical = &report["trees"][index(&tree["typical"])]["rows"][0];
        assert_eq!((field(typical, "uri"), number(&typical["duration_ns"]) / MS), (Some(uri), ms));
    }
}

#[test]
fn a_wait_says_what_it_was_for_then_and_an_hour_later() {
    let later =
        simulated().with_env(AN_HOUR_LATER, "1").with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    for (sandbox, is_kept) in [(simulated(), false), (later, true)] {
        let report = report(&sandbox, &[&sandbox.record("waits mutex")]);
        let finding = &report["findings"][0];
        let (tree, wait) = tree_of(&report, finding);
        assert_eq!((tree["kept"] == true, &wait["kind"]), (is_kept, &"wait".into()), "{tree:#}");
        let phrase = wait["name"].as_str().unwrap();
        assert!(phrase.starts_with("a tokio Mutex, released by `refresh`"), "{phrase}");
        assert!(finding["verdict"].as_str().unwrap().contains(phrase));
        assert!(number(&wait["duration_ns"]) > 350 * MS);
        let waiter = &tree["rows"][index(&finding["culprit_row"]) - 1];
        assert!(waiter["name"].as_str().unwrap().ends_with("auth"), "{tree:#}");
        assert_eq!(list(&waiter["polls"]).is_empty(), is_kept);
    }
}

#[test]
fn a_spawned_task_is_inside_the_request_that_waited_for_it() {
    let report = of_scenario("waits our-spawn");
    let finding = &report["findings"][0];
    let (tree, culprit) = tree_of(&report, finding);
    assert_eq!(outline(tree)[..2], ["tokio.task", " request"]);
    assert!(tree.get("typical").is_some());
    let task = list(&tree["rows"]).iter().position(|row| row["place"] == "spawned task");
    assert!(task.is_some_and(|task| task < index(&finding["culprit_row"])), "{tree:#}");
    assert_eq!((&culprit["kind"], &culprit["name"]), (&"wait".into(), &"a timer".into()));
}

#[test]
fn a_call_holds_the_request_that_served_it() {
    let sandbox = simulated();
    let files = ["calling-service", "called-service"].map(|scenario| sandbox.record(scenario));
    let report = report(&sandbox, &[&files[0], &files[1]]);
    let call = &report["trees"][0];
    assert_eq!(outline(call), ["http.client", " http.request"]);
    let request = &call["rows"][1];
    assert_eq!(
        [field(request, "trace_id"), field(request, "parent_id")],
        [Some("4bf9"), Some("00f0")]
    );
    assert_eq!(request["place"], format!("scenario (pid {})", report["processes"][1]["pid"]));
}

#[test]
fn a_huge_tree_merges_its_calls_and_accounts_for_all() {
    let sandbox = simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    let report = report(&sandbox, &[&sandbox.record("incident sync short-calls")]);
    let (tree, culprit) = tree_of(&report, &report["findings"][0]);
    let rows = list(&tree["rows"]);
    let fetches = rows.iter().filter(|row| row["name"] == "fetch");
    assert_eq!(fetches.map(|row| or_zero(&row["calls"]).max(1)).sum::<i64>(), 40_000);
    assert!(rows.len() < 2100 && culprit["name"] == "query", "{culprit}");
    assert!(report["about"]["left_out"].to_string().contains("merged by name"));
}

#[test]
fn deep_recursion_keeps_its_top_and_the_path_to_the_culprit() {
    let report = of_scenario("job-recurses");
    let (tree, culprit) = tree_of(&report, &report["findings"][0]);
    assert_eq!((&tree["rows"][0]["name"], &culprit["name"]), (&"job".into(), &"nap".into()));
    assert_eq!(list(&tree["rows"]).len() + index(&tree["omitted"]), 503);
    assert_eq!(named(&report["spans"], "job")["count"], report["trees_read"]);
}
