//! Finding processes, and what they leave behind.

use std::path::Path;

use runtime_events::tools::Reader;
use serde_json::json;

use crate::support::{Run, Running, Sandbox, named, requests, rte_program, scenario_program};

#[test]
fn a_process_is_read_by_its_pid_its_file_and_its_folder() {
    let sandbox = Sandbox::new();
    let shop = sandbox.start("return");
    for source in [&shop.pid(), &sandbox.ring_file(&shop), sandbox.rings()] {
        assert_eq!(requests(&sandbox.rte(&["stats", "--json", source]).json()), 10, "{source}");
    }
    let listed = sandbox.rte(&["ps", "--json"]).json();
    let [process] = &listed["processes"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!(process["pid"].to_string(), shop.pid());
    assert!(process["program"].as_str().unwrap().starts_with("portable_shop"), "{process}");
    assert_eq!(process["state"], "running");
}

#[test]
fn a_process_is_found_in_the_default_folder() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(scenario_program());
    command.env_remove("RUNTIME_EVENTS_DIR").env("RUNTIME_EVENTS_START", "1").arg("return");
    let mut shop = Running::start(&mut command);
    shop.wait_for_checkpoint();
    let mut rte = sandbox.command(rte_program());
    let stats =
        Run::of(rte.env_remove("RUNTIME_EVENTS_DIR").args(["stats", "--json", &shop.pid()]));
    shop.finish().text();
    assert_eq!(requests(&stats.json()), 10);
}

#[test]
fn a_clean_exit_removes_the_file() {
    let sandbox = Sandbox::new();
    for ending in ["return", "0"] {
        let mut shop = sandbox.start(ending);
        assert_eq!(sandbox.process_states(&[]), json!(["running"]));
        shop.finish().text();
        assert_eq!(sandbox.files_left(), 0, "{ending}");
    }
}

#[test]
fn a_follower_reads_to_the_end_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    let mut rte = sandbox.start_rte(&["dump", "--follow", &shop.pid()]);
    rte.wait_for("round: 0");
    shop.step();
    shop.finish().text();
    assert_eq!(rte.finish().text().matches("queue.depth").count(), 20);
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn a_killed_process_leaves_a_file_that_shows_where_it_was() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    shop.kill();
    assert_eq!(sandbox.process_states(&[]), json!(["dead"]));
    let stack = sandbox.rte(&["stack", "--json", &shop.pid()]).json();
    let spans = &stack["processes"][0]["threads"][0]["spans"];
    assert_eq!(named(spans, "wait")["fields"], json!({ "round": 0 }));
    let text = sandbox.rte(&["stack", &shop.pid()]);
    assert!(text.text().contains("ended without recording an exit status"), "{text:#?}");
}

#[test]
fn a_killed_process_has_lasted_until_it_was_seen_running() {
    let sandbox = Sandbox::new();
    let (mut shop, mut reader) = (sandbox.start("return"), Reader::new());
    reader.add(sandbox.ring_file(&shop).as_ref()).unwrap();
    let before_ns = reader.processes()[0].status().observed_ns;
    reader.note_running();
    shop.kill();
    let status = reader.processes()[0].status();
    assert!(!status.alive && status.last_alive_ns() >= Some(before_ns), "{status:?}");
}

#[test]
fn clean_removes_only_the_files_of_processes_that_have_ended() {
    let sandbox = Sandbox::new();
    let (running, mut killed) = (sandbox.start("return"), sandbox.start("return"));
    killed.kill();
    assert!(sandbox.rte(&["clean"]).text().contains("removed 1 file"));
    assert!(Path::new(&sandbox.ring_file(&running)).exists());
    assert_eq!(sandbox.files_left(), 1);
}

#[test]
fn a_pid_that_does_not_record_is_an_error() {
    let own_pid = std::process::id().to_string();
    Sandbox::new().rte(&["stats", &own_pid]).assert_error(1, &[&own_pid, "RUNTIME_EVENTS_START"]);
}
