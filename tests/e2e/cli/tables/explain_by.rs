//! `explain --by`.

use super::{assert_has, list, ms, simulated, small_rings};
use crate::support::Sandbox;

/// The duration of each instance that is reported, and what the first was compared with.
#[track_caller]
fn explain(sandbox: &Sandbox, args: &[&str]) -> (Vec<u64>, String) {
    let report = sandbox.rte(&[&["explain", "--json"], args].concat()).json();
    let findings = list(&report["findings"]).iter();
    let all = findings.flat_map(|finding| [finding].into_iter().chain(list(&finding["similar"])));
    let compared_with = report["findings"][0]["compared_with"].as_str().unwrap_or_default();
    (all.map(|instance| ms(&instance["duration_ns"])).collect(), compared_with.into())
}

#[test]
fn an_instance_is_a_finding_only_if_it_is_slow_for_its_own_value() {
    let sandbox = simulated();
    let file = sandbox.record("tenants");
    assert_eq!(explain(&sandbox, &[&file]).0[0], 100);
    assert_eq!(explain(&sandbox, &[&file, "--by", "tenant"]).0, [40]);
    let run = sandbox.rte(&["explain", "--by", "tenant", &file]);
    assert_has(
        run.text(),
        &["one of 30 instances of `request` for `/order` with `tenant: acme`\n"],
    );
    let (_, inner) = explain(&sandbox, &[&file, "--by", "tenant", "--span", "db.query"]);
    assert_eq!(inner, "`db.query` with `tenant: acme` inside `request` for `/order`");
}

#[test]
fn a_late_field_divides_its_own_span_and_says_where_it_could_not() {
    let sandbox = simulated();
    let file = sandbox.record("tenants");
    let by_status =
        |more: &[&str]| explain(&sandbox, &[&[&file, "--by", "status"], more].concat()).1;
    assert_eq!(by_status(&[]), "`request` for `/order` with `status: 200`");
    assert_has(&by_status(&["--span", "db.query"]), &["not divided by `status`", "only after"]);
}

#[test]
fn past_the_cap_a_value_that_recurs_still_gets_a_baseline() {
    let sandbox = simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "8M");
    let file = sandbox.record("many-values 4000");
    let (slow, compared_with) = explain(&sandbox, &[&file, "--by", "user"]);
    assert_eq!((slow, &*compared_with), (vec![20], "`job` with a `user` past the limit on values"));
    let run = sandbox.rte(&["explain", "--by", "user", &file]);
    assert_has(&run.stderr, &["up to 256; 3,873 instances with other values share one"]);
}

#[test]
fn a_kept_incident_has_the_baseline_of_its_value_or_says_that_it_has_not() {
    let by_tenant = |sandbox: Sandbox, scenario| {
        explain(&sandbox, &[&sandbox.record(scenario), "--by", "tenant"])
    };
    let (slow, compared_with) = by_tenant(small_rings(), "tenants-wrapped 6");
    assert_eq!((slow[0], &*compared_with), (40, "`request` for `/order` with `tenant: acme`"));
    assert!(!slow.contains(&100), "{slow:?}");

    let keyed = small_rings().with_env("RUNTIME_EVENTS_HISTORY_KEY", "tenant");
    let (slow, compared_with) = by_tenant(keyed, "tenants-wrapped 0");
    assert_has(&compared_with, &["with `tenant: acme` since the start"]);
    assert!(slow[0] == 40 && !slow.contains(&100), "{slow:?}");

    let (_, compared_with) = by_tenant(small_rings(), "tenants-wrapped 0");
    assert_has(&compared_with, &["not divided by `tenant`", "RUNTIME_EVENTS_HISTORY_KEY=tenant"]);
}
