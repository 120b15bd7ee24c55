//! What a match picks.

use super::{MS, ONE_JOB, picked, run, simulated, summary};
use crate::support::{Sandbox, example, named, number};

#[test]
fn a_field_anywhere_in_a_job_picks_it_whole_without_the_main_loop() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    for conditions in [
        "id=7",
        "id=0",
        "parse.id=007",
        "status>=500",
        "message=*timed out",
        "id=7;user=bob;worker=3",
    ] {
        assert_eq!(picked(&sandbox, &file, conditions), ONE_JOB, "{conditions}");
    }
    assert_eq!(picked(&sandbox, &file, "user=alice;id<6"), "job*3 log*6 parse*3 query*6");
    let all = summary(&sandbox.rte(&["stats", "--json", &file]).json());
    assert_eq!(picked(&sandbox, &file, "worker=3"), all);
}

#[test]
fn an_event_outside_any_job_is_picked_alone() {
    let sandbox = simulated();
    let file = sandbox.record("pick-jobs");
    let id = u128::MAX - 4;
    let dump = run(&sandbox, &["dump", &file], &format!("order.id={id}"));
    let lines = Vec::from_iter(dump.text().lines());
    assert!(matches!(lines[..], [line] if line.contains(&id.to_string())), "{dump:#?}");
}

#[test]
fn a_request_takes_its_tasks_and_its_part_in_another_process_but_not_its_connection() {
    let sandbox = simulated();
    for scenario in ["pick-back", "pick-front"] {
        sandbox.record(scenario);
    }
    let whole = "audit*1 count*1 http.client*1 http.request*2 item*1 span.link*1 tokio.task*1";
    let trace = format!("trace_id={:032X}", 0xa4);
    for conditions in
        ["id=4", "entry=104", "shelf=204", "path=/item/4", &trace, "entry=104;shelf=204"]
    {
        assert_eq!(picked(&sandbox, sandbox.rings(), conditions), whole, "{conditions}");
        let dump = run(&sandbox, &["dump", sandbox.rings()], conditions);
        assert!(["entry: 104", "shelf: 204"].iter().all(|field| dump.text().contains(field)));
    }
}

#[test]
fn tracing_spans_are_picked_by_text_and_late_fields_on_any_thread() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("pick-tracing");
    for conditions in ["id=3", "id=3.0;user=ann", "http.status=203", "round=3"] {
        let stats = run(&sandbox, &["stats", "--json", &file], conditions).json();
        assert_eq!(summary(&stats), "hash*1 request*1 scenario::picking*1", "{conditions}");
        assert_eq!(named(&stats["spans"], "request")["partial"].as_bool(), None);
    }
}

#[test]
fn the_time_of_another_tree_is_not_charged_to_a_picked_span() {
    let sandbox = simulated();
    let stats =
        run(&sandbox, &["stats", "--json", &sandbox.record("pick-stranger")], "id=1").json();
    assert_eq!(number(&named(&stats["spans"], "job")["self_ns"]) / MS, 5);
}

#[test]
fn the_example_http_is_picked_from_by_its_handlers_fields() {
    let path = format!("{}/fixtures/explain/http-quiet.rte", env!("CARGO_MANIFEST_DIR"));
    let sandbox = Sandbox::new();
    let by_id = picked(&sandbox, &path, "id=11");
    assert_eq!(by_id, picked(&sandbox, &path, "uri=/item/11"));
    let stats = run(&sandbox, &["stats", "--json", &path], "id=11").json();
    let all = sandbox.rte(&["dump", &path]);
    let count = all.text().matches("uri: \"/item/11\"").count();
    assert!(count > 0 && stats["spans"].as_array().unwrap().len() == 2, "{by_id}");
    for name in ["request", "item"] {
        assert_eq!(named(&stats["spans"], name)["count"], count);
    }
}

#[test]
#[ignore = "needs Redis"]
fn the_example_services_is_picked_from_across_its_processes() {
    let sandbox = Sandbox::new();
    sandbox.rte(&["record", "-o", "shop.rte", "--", example("services")]).text();
    let all = sandbox.rte(&["dump", "--json", "shop.rte"]).json_lines();
    let served = all.iter().find(|record| record["value"]["parent_id"].is_string()).unwrap();
    let (trace, span) =
        (&served["value"]["trace_id"], served["value"]["span_id"].as_str().unwrap());
    let picked =
        run(&sandbox, &["dump", "--json", "shop.rte"], &format!("span_id={span}")).json_lines();
    let with_trace = |records: &[serde_json::Value], is_wanted: bool| {
        let traced = records.iter().filter(|record| record["value"]["trace_id"].is_string());
        traced.filter(|record| (record["value"]["trace_id"] == *trace) == is_wanted).count()
    };
    assert_eq!(
        (with_trace(&picked, true), with_trace(&picked, false)),
        (with_trace(&all, true), 0)
    );
    assert!(picked.iter().any(|record| record["pid"] != served["pid"]));
}
