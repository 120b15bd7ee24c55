//! What can be compared, and what is said of everything else.

use std::fs::{self, File};

use serde_json::json;

use super::{Versions, assert_says};
use crate::support::{Run, Sandbox, named, parse_json, rte_program};

#[test]
fn every_kind_of_source_gives_the_same_result() {
    let Versions(sandbox) = &Versions::new();
    let ring_file = sandbox.record("version query 20");
    sandbox.rte(&["stats", "--json", "-o", "new.json", &ring_file]).text();
    fs::create_dir(sandbox.path("folder")).unwrap();
    sandbox.rte(&["snapshot", "-o", "folder/new.rte", &ring_file]).text();
    let spans =
        |new: &str| sandbox.rte(&["diff", "old.json", new, "--json"]).json()["spans"].clone();
    for source in [&ring_file, "folder/new.rte", "folder"] {
        assert_eq!(spans(source), spans("new.json"), "{source}");
    }
    let running = sandbox.start("tracing-daemon");
    let live = sandbox.rte(&["diff", "old.json", &running.pid().to_string(), "--json"]).json();
    assert_eq!(named(&live["came"], "helper")["count"], 1);
}

#[test]
fn the_new_run_can_be_launched_and_its_failure_counts() {
    let Versions(sandbox) = &Versions::new();
    let diff = ["diff", "old.json", "--fail-over", "20%"];
    sandbox.launch(&diff, "version none 20").text();
    assert_says(&sandbox.launch(&diff, "version query 20"), 1, &["failed on `db.query`"]);
    assert_says(&sandbox.launch(&diff, "version none x"), 101, &["could judge no span"]);
}

#[test]
fn a_saved_file_is_read_however_it_was_saved() {
    let versions = Versions::new();
    let expected = versions.diff("query", &["--json"]).json()["spans"].clone();
    let pretty = format!("{:#}\n", parse_json(&versions.text_of("new.json"))).replace('\n', "\r\n");
    let marked = format!("\u{feff}{pretty}");
    for content in [
        pretty.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.clone().into_bytes(),
    ] {
        fs::write(versions.0.path("baseline"), content).unwrap();
        for source in ["baseline", "-"] {
            let mut rte = versions.0.command(rte_program());
            rte.stdin(File::open(versions.0.path("baseline")).unwrap());
            let report = Run::of(rte.args(["diff", "old.json", source, "--json"])).json();
            assert_eq!(report["spans"], expected, "{source}");
        }
    }
}

#[test]
fn figures_without_distributions_are_shown_but_not_judged() {
    let versions = Versions::new();
    versions.edit("old.json", |stats| {
        for span in stats["spans"].as_array_mut().unwrap() {
            let added = ["distribution", "parents", "mean_ns", "p90_ns"];
            span.as_object_mut().unwrap().retain(|key, _| !added.contains(&&**key));
        }
    });
    let phrases = ["p50 +50%", "not judged", "The old run was saved by an earlier release"];
    assert_says(&versions.diff("query", &[]), 0, &phrases);
    assert_says(&versions.diff_saved(&["--fail-over", "90%"]), 1, &["a run has no distributions"]);

    let ring_file = versions.0.record("version none 20");
    versions.0.rte(&["stats", "--lifetime", "--json", "-o", "old.json", &ring_file]).text();
    assert_says(
        &versions.diff_saved(&[]),
        0,
        &["p50 +", "The old run was saved with `--lifetime`"],
    );
}

#[test]
fn other_files_get_an_error_with_the_cause() {
    let versions = Versions::new();
    let (stats, ring_file) = (versions.text_of("old.json"), versions.0.record("version none 20"));
    let output_of = |command: &[&str]| versions.0.rte(&[command, &[&ring_file]].concat()).stdout;
    for (content, cause) in [
        (String::new(), "it is empty"),
        (stats[..stats.len() / 2].into(), "cut short"),
        (format!("listening\n{stats}"), "other output comes before"),
        (format!("{{\"level\":\"info\"}}\n{stats}"), "other output comes before"),
        (stats.repeat(2), "more follows"),
        (format!("<<<<<<< HEAD\n{stats}=======\n{stats}>>>>>>> main\n"), "merge conflict"),
        (stats.replace("\"percentiles_ns\":[", "\"percentiles_ns\":[0,"), "it is damaged"),
        (stats.replace("\"p50_ns\"", "\"median\""), "missing field `p50_ns`"),
        ("{\"name\":\"app\"}".into(), "JSON, but not from `rte stats`"),
        (output_of(&["stats"]), "neither a recording nor the JSON"),
        (output_of(&["explain", "--json"]), "from `rte explain`"),
        (output_of(&["top", "--json"]), "from `rte top`"),
        (output_of(&["dump", "--json"]), "from `rte dump`"),
    ] {
        fs::write(versions.0.path("new.json"), content).unwrap();
        versions.diff_saved(&[]).assert_error(1, &["cannot read `new.json`", cause]);
    }
}

#[test]
fn flags_act_on_both_runs_or_are_refused() {
    let Versions(sandbox) = &Versions::new();
    let [old, new] = ["version none 20", "version query 20"].map(|run| sandbox.record(run));
    let report = sandbox.rte(&["diff", &old, &new, "--json", "--filter", "-db.*"]).json();
    assert_eq!(json!([report["came"], report["went"]]), json!([[], []]));
    assert_eq!(named(&report["spans"], "load cart")["cause"], json!({"path": [], "end": "own"}));
    let report = sandbox.rte(&["diff", &old, &new, "--json", "--since", "500ms"]).json();
    let request = named(&report["spans"], "request");
    assert!(["before", "after"].iter().all(|run| request[run]["count"].as_u64() < Some(10)));
    let report = sandbox.rte(&["diff", &old, &new, "--json", "--where", "round<15"]).json();
    let query = named(&report["spans"], "db.query");
    assert_eq!([&query["before"]["count"], &query["after"]["count"]], [30, 30]);

    for flag in [["--filter", "db.*"], ["--since", "1s"], ["--redact", "id"], ["--where", "id=1"]] {
        let run = sandbox.rte(&[&["diff", &old, "old.json"], &flag[..]].concat());
        run.assert_error(2, &["to `old.json`: it holds totals, not records"]);
    }
    sandbox.rte(&["diff", &old]).assert_error(2, &["cannot compare 1 source"]);
    sandbox.rte(&["diff", "-", "-"]).assert_error(2, &["both runs from standard input"]);
    sandbox
        .rte(&["diff", "old.json", &new, "-o", "old.json"])
        .assert_error(2, &["also being read"]);
}

#[test]
fn lost_records_are_said_and_keep_counts_from_being_judged() {
    let sandbox =
        Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "64KiB");
    let [old, new] = ["version none 20", "version none 2000"].map(|run| sandbox.record(run));
    let diff = |limit| sandbox.rte(&["diff", &old, &new, "--fail-over", limit]);
    assert_says(&diff("20%"), 0, &["The new run lost "]);
    assert_says(&diff("count 20%"), 1, &["lost records make the count too low"]);
}

#[test]
fn other_commands_say_that_only_diff_reads_saved_statistics() {
    let Versions(sandbox) = &Versions::new();
    fs::copy(sandbox.path("old.json"), sandbox.path("baseline")).unwrap();
    for command in [["stats", "old.json"], ["explain", "baseline"]] {
        sandbox.rte(&command).assert_error(1, &["it is JSON, and only `rte diff` reads"]);
    }
    sandbox.rte(&["stats", "missing.json"]).assert_error(1, &["does not exist"]);
}
