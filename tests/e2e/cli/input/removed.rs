//! A running process whose ring file was removed, as systemd's `RemoveIPC` does at logout.

use std::fs;

use runtime_events::Cursor;
use serde_json::json;

use crate::support::{Sandbox, named};

#[test]
fn a_removed_file_is_found_through_its_process() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    let pid = live.pid();
    let steps = |source: &str| {
        named(&sandbox.rte(&["stats", "--json", source]).json()["counters"], "step")["count"]
            .clone()
    };
    fs::remove_file(sandbox.ring_file(&live)).unwrap();
    assert_eq!(steps(sandbox.rings()), 1);
    assert_eq!(sandbox.process_states(&[sandbox.rings()]), json!(["running"]));

    fs::remove_dir(sandbox.rings()).unwrap();
    assert_eq!(sandbox.process_states(&[&pid]), json!(["running"]));
    assert_eq!(sandbox.rte(&["ps", "--json"]).json()["processes"][0]["removed"], true);
    assert!(sandbox.rte(&["ps"]).text().contains("RemoveIPC"));
    assert_eq!(Sandbox::new().process_states(&[]), json!([]), "it was in another folder");

    assert_eq!(sandbox.rte(&["disable", &pid, "step"]).text(), "disabled step\n");
    live.step();
    assert_eq!(sandbox.rte(&["enable", &pid, "step"]).text(), "enabled step\n");
    live.step();
    assert_eq!(steps(&pid), 2);

    let mut cursor = Cursor::attach(pid.parse().unwrap()).unwrap();
    live.kill();
    let mut steps = 0;
    while let Some(record) = cursor.read().unwrap() {
        steps += u32::from(record.name() == "step");
    }
    assert!(steps == 2 && cursor.is_finished());
}
