//! `rte list`, `dump`, `stats`, `ps` and `disable` on a real OCaml program.

use serde_json::json;

use super::compiler::{compile, start_producer};
use crate::support::{Sandbox, named};

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_launched_ocaml_program_keeps_its_parameters_and_loses_nothing() {
    let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", "v=0x400");
    let producer = compile(&sandbox, "producer", &[]);
    // This overflows a ring of OCaml's default size.
    let run = sandbox.rte(&["stats", "--json", "-o", "stats.json", "--", &producer, "30000"]);
    assert!(run.stderr.contains("minor_collections: "), "{run:#?}");
    let stats = std::fs::read(sandbox.path("stats.json")).unwrap();
    let stats: serde_json::Value = serde_json::from_slice(&stats).unwrap();
    let number = named(&stats["counters"], "ml.number");
    assert_eq!(
        json!([number["count"], number["min"], stats["partial"]]),
        json!([30_002, -7, null])
    );
    assert_eq!(named(&stats["spans"], "ml.work")["count"], 1);
    assert!(named(&stats["spans"], "minor")["count"].as_u64() >= Some(2));
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_running_ocaml_program_is_read_by_pid_but_its_events_cannot_be_disabled() {
    let sandbox = Sandbox::new();
    let producer = start_producer(&sandbox, 0);
    let pid = producer.pid();
    let lines = json!(sandbox.rte(&["dump", "--json", &pid]).json_lines());
    assert_eq!(named(&lines, "ml.colour")["value"], json!([255, 128, 0]));
    assert_eq!(named(&lines, "minor")["kind"], "begin");
    assert_eq!(named(&lines, "minor_allocated")["kind"], "int");

    let list = sandbox.rte(&["list", &pid]);
    assert!(list.text().contains("ml.tick") && list.stderr.contains("no schemas"), "{list:#?}");
    let ps = &sandbox.rte(&["ps", "--json", "."]).json()["processes"][0];
    assert_eq!(json!([ps["runtime"], ps["state"]]), json!(["ocaml", "running"]));
    sandbox.rte(&["disable", &pid, "ml.*"]).assert_error(1, &["no switches"]);

    // The id of `minor` in 5.3 was the id of `minor_local_roots` in 5.2.
    let total_ns = |version, name| {
        let stats = sandbox.rte(&["stats", "--json", "--ocaml", version, &pid]).json();
        named(&stats["spans"], name)["total_ns"].as_u64().unwrap()
    };
    assert_eq!(total_ns("5.2", "minor_local_roots"), total_ns("5.3", "minor"));
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_wrapped_ocaml_file_reports_loss_in_words() {
    let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", "e=12");
    let mut producer = start_producer(&sandbox, 30_000);
    let file = format!("{}.events", producer.pid());
    producer.finish();
    let run = sandbox.rte(&["stats", "--json", &file]);
    let stats = run.json();
    assert_eq!(json!([stats["lost"], stats["partial"]]), json!([0, true]));
    assert!(stats["lost_words"].as_u64() > Some(80_000), "{stats}");
    assert!(run.stderr.contains("words had been overwritten"), "{run:#?}");
    assert!(run.stderr.contains("OCAMLRUNPARAM (now e=12"), "{run:#?}");
}
