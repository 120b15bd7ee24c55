//! Switching a running process's recording from outside.

use crate::support::{Sandbox, named, requests};

#[test]
fn a_disabled_event_is_not_recorded_until_it_is_enabled() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    for command in ["disable", "enable"] {
        assert_eq!(
            sandbox.rte(&[command, &shop.pid(), "db.*"]).text(),
            format!("{command}d db.query\n")
        );
        shop.step();
    }
    let stats = sandbox.rte(&["stats", "--json", &shop.pid()]).json();
    assert_eq!(requests(&stats), 30);
    assert_eq!(named(&stats["spans"], "db.query")["count"], 20);
}

#[test]
fn nothing_is_recorded_during_a_pause() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    for command in ["pause", "resume"] {
        assert_eq!(sandbox.rte(&[command, &shop.pid()]).text(), format!("{command}d\n"));
        shop.step();
    }
    assert_eq!(requests(&sandbox.rte(&["stats", "--json", &shop.pid()]).json()), 20);
}
