//! `record`, `snapshot` and `watch`

use std::fs;

use crate::support::{
    Sandbox, interrupt, named, parse_json, requests, start_interruptible, wait_until,
};

#[test]
fn a_snapshot_holds_the_records_of_the_rings() {
    let sandbox = Sandbox::new();
    let shop = sandbox.start("return");
    sandbox.rte(&["snapshot", "-o", "now.rte", &shop.pid()]).text();
    let dump = |source| sandbox.rte(&["dump", "--json", source]).json_lines();
    assert_eq!(dump("now.rte"), dump(&shop.pid()));
    assert_eq!(requests(&sandbox.rte(&["stats", "--json", "now.rte"]).json()), 10);
}

#[test]
fn an_interrupt_completes_the_recording() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    let mut rte = start_interruptible(&sandbox, &["record", "-o", "run.rte", &shop.pid()]);
    wait_until("the recording appears", || sandbox.path("run.rte").exists());
    shop.step();
    interrupt(&rte);
    let run = rte.wait();
    assert!(run.status == Some(0) && run.stderr.contains("saved"), "{run:#?}");
    assert_eq!(requests(&sandbox.rte(&["stats", "--json", "run.rte"]).json()), 20);
}

#[test]
fn with_a_size_limit_an_earlier_recording_becomes_a_part() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        sandbox.launch(&["record", "-o", "run.rte", "--max-size", "1M"], "return").text();
    }
    let stats = sandbox.rte(&["stats", "--json", "run.part-000001.rte", "run.rte"]).json();
    assert_eq!(requests(&stats), 20);
}

#[test]
fn watch_saves_a_death_and_goes_on_after_the_restart() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    let pid = shop.pid();
    let args = ["watch", &pid, "--when", "dies", "--after", "0s", "--json", "-o", "saved"];
    let mut rte = start_interruptible(&sandbox, &args);
    rte.wait_for_error(&format!("(pid {pid})"));
    shop.kill();
    let saved = parse_json(&rte.wait_for("moments"));
    let stack = sandbox.rte(&["stack", "--json", saved["path"].as_str().unwrap()]).json();
    assert_eq!(stack["processes"][0]["state"], "dead");
    named(&stack["processes"][0]["threads"][0]["spans"], "wait");

    let restarted = sandbox.start("return");
    rte.wait_for_error(&format!("(pid {})", restarted.pid()));
    interrupt(&rte);
    rte.wait().text();
    assert_eq!(fs::read_dir(sandbox.path("saved")).unwrap().count(), 1);
}
