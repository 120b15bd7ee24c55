//! `rte top` without a terminal.

use serde_json::Value;

use crate::support::{OcamlFixture, Sandbox, named};

/// Sums the value of `key` for one name over all the reports.
fn total(reports: &[Value], table: &str, name: &str, key: &str) -> u64 {
    let rows = reports.iter().flat_map(|report| report[table].as_array().unwrap());
    rows.filter(|row| row["name"] == name).map(|row| row[key].as_u64().unwrap()).sum()
}

fn sum(reports: &[Value], key: &str) -> u64 {
    reports.iter().map(|report| report[key].as_u64().unwrap()).sum()
}

#[test]
fn reports_add_up_to_stats_for_rust_ocaml_and_a_recording() {
    let sandbox = Sandbox::new();
    let (rust, ocaml) = (sandbox.record("futures"), OcamlFixture::load().save(&sandbox));
    sandbox.rte(&["snapshot", "-o", "saved.rte", &rust]).text();
    for input in [&rust, &ocaml, "saved.rte"] {
        let stats = sandbox.rte(&["stats", "--json", input]).json();
        let reports = sandbox.rte(&["top", "--json", "--interval", "10ms", input]).json_lines();
        assert_eq!(sum(&reports, "records"), stats["records"]);
        assert_eq!(total(&reports, "spans", "fallible", "failed"), u64::from(input != ocaml));
        assert!(stats["spans"].as_array().unwrap().len() >= 3);
        for (table, key) in [("spans", "count"), ("spans", "self_ns"), ("counters", "count")] {
            for row in stats[table].as_array().unwrap() {
                let name = row["name"].as_str().unwrap();
                assert_eq!(total(&reports, table, name, key), row[key], "{key} of {name}");
            }
        }
    }
}

#[test]
fn the_last_report_is_the_same_whether_or_not_its_interval_has_passed() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("kinds");
    let top = |interval| sandbox.rte(&["top", "--json", "--interval", interval, &file]).json();
    assert_eq!(top("1s"), top("100000h"));
}

#[test]
fn every_record_of_a_flood_is_counted_as_read_or_lost() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let reports = sandbox.launch(&["top", "--json", "--interval", "10ms"], "flood 300000");
    let reports = reports.json_lines();
    assert_eq!(total(&reports, "counters", "step", "count") + sum(&reports, "lost"), 300_000);
    assert!(reports.iter().all(|report| (report["lost"] != 0) == (report["partial"] == true)));
}

#[test]
fn a_live_process_gets_a_report_each_interval_without_its_backlog() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    let mut top = sandbox.start_rte(&["top", &live.pid(), "--json", "--interval", "20ms"]);
    let idle: Value = serde_json::from_str(&top.wait_for("session")).unwrap();
    assert_eq!((&idle["records"], &idle["length_ns"]), (&0.into(), &20_000_000.into()));
    assert_eq!(idle["threads"][0]["thread"], "scenario");
    assert_eq!(idle["threads"][0]["spans"][0]["name"], "session");
    assert_eq!(named(&idle["spans"], "session")["unfinished"], 1);

    live.step();
    top.wait_for("\"step\"");
    top.signal(libc::SIGINT);
    let reports = top.wait().json_lines();
    assert_eq!((sum(&reports, "records"), total(&reports, "counters", "step", "last")), (3, 1));
}

#[test]
fn a_folder_is_followed_across_a_restart_and_old_threads_are_dropped() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.start("stepper");
    let mut top = sandbox.start_rte(&["top", sandbox.rings(), "--json", "--interval", "20ms"]);
    top.wait_for(&format!("\"pid\":{}", first.pid()));
    first.kill();
    let second = sandbox.start("stepper");
    let has_first = |line: String| line.contains(&format!("\"pid\":{},", first.pid()));
    assert!((0..1000).any(|_| !has_first(top.wait_for(&format!("\"pid\":{},", second.pid())))));
}

#[test]
fn plain_reports_show_the_open_spans_of_a_dead_process_and_escape_names() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    live.kill();
    let run = sandbox.rte(&["top", "--interval", "1h", &sandbox.ring_file(&live)]);
    let lines: Vec<_> = run.text().lines().collect();
    assert!(lines[0].contains(" UTC: 4 records in ") && lines[0].ends_with("no loss"), "{run:?}");
    assert!(
        lines.iter().any(|line| line.starts_with("scenario") && line.ends_with("session")),
        "{run:?}"
    );

    let hostile = sandbox.launch(&["top"], "hostile-text");
    assert!(hostile.text().contains(r"span\u{1b}[31m") && !hostile.text().contains('\x1b'));
}

#[test]
fn too_short_an_interval_is_refused() {
    Sandbox::new().rte(&["top", "1", "--interval", "0"]).assert_error(2, &["10ms or more"]);
}
