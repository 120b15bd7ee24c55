//! Events' options and doc comments, and floats, durations and histograms, in every command.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, Serving, named, number, parse_json, peers, repository};

const AWKWARD_DOC: &str = "A \"quote\", a \\, an \u{1b}[2J and a \0. The end.";
const FILE_DOC: &str = "From a file, on two lines.";

/// A scenario's ring file, and a recording of it.
fn inputs(sandbox: &Sandbox, scenario: &str) -> [String; 2] {
    let file = sandbox.record(scenario);
    sandbox.rte(&["record", &file, "-o", "copy.rte"]).text();
    [file, "copy.rte".into()]
}

/// The JSON of `stats`, and that of `top` with one interval.
fn reports(sandbox: &Sandbox, input: &str) -> [Value; 2] {
    let top = sandbox.rte(&["top", "--json", "--interval", "1h", input]).json();
    [sandbox.rte(&["stats", "--json", input]).json(), top]
}

fn pick(row: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| row[key].clone()).collect()
}

fn names(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

/// Asserts that a line has `words`, however they are spaced.
#[track_caller]
fn assert_shows(text: &str, words: &str) {
    let mut lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    assert!(lines.any(|line| line.contains(words)), "no `{words}` in:\n{text}");
    assert!(!text.contains(['\u{1b}', '\0']), "{text:?}");
}

#[test]
fn list_shows_options_and_doc_comments() {
    let sandbox = Sandbox::new();
    for input in inputs(&sandbox, "meanings") {
        let events = &sandbox.rte(&["list", "--json", &input]).json()["processes"][0]["events"];
        for (name, expected) in [
            ("fiber.switch", json!(["int", true, true, null, null, null])),
            ("gauge.load", json!(["custom", true, null, null, "ratio", "Share of one core."])),
            ("gauge.pause", json!(["custom", true, null, null, null, FILE_DOC])),
            ("gauge.size", json!(["int", true, null, null, "\"B\"", AWKWARD_DOC])),
            ("optional.row", json!(["unit", false, null, true, null, null])),
        ] {
            assert_eq!(pick(named(events, name), "kind enabled id disabled unit doc"), expected);
        }
        let text = sandbox.rte(&["list", &input]);
        assert_shows(text.text(), "optional.row unit off disabled");
        assert_shows(text.text(), "Load(f32) Share of one core.");
    }
}

#[test]
fn floats_and_durations_are_counters_too_and_ids_are_only_counted() {
    let sandbox = Sandbox::new();
    for report in inputs(&sandbox, "meanings").iter().flat_map(|input| reports(&sandbox, input)) {
        let (counters, events) = (&report["counters"], &report["events"]);
        assert_eq!(names(counters), ["gauge.huge", "gauge.load", "gauge.pause", "gauge.size"]);
        let figures = |name| pick(named(counters, name), "count min max sum last unit");
        assert_eq!(figures("gauge.load"), json!([4, 0.1, 0.8, 2.0, 0.35, "ratio"]));
        let ms = 1_000_000;
        assert_eq!(figures("gauge.pause"), json!([2, 5 * ms, 25 * ms, 30 * ms, 25 * ms, "ns"]));
        assert_eq!(pick(named(counters, "gauge.huge"), "count sum"), json!([2, null]));
        assert_eq!(named(counters, "gauge.size")["doc"], AWKWARD_DOC);

        let listed = ["fiber.switch", "gauge.huge", "gauge.id", "gauge.load", "gauge.pause"];
        assert_eq!(names(events), listed);
        assert_eq!(pick(named(events, "fiber.switch"), "count id sum"), json!([2, true, null]));
        assert_eq!(pick(named(events, "gauge.load"), "count non_finite"), json!([7, 3]));
        assert_eq!(named(&report["spans"], "gauge.step")["doc"], "One step.");
    }
}

#[test]
fn tables_show_units_and_doc_comments() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("meanings");
    let stats = sandbox.rte(&["stats", &file]);
    assert_shows(stats.text(), "gauge.load 4 0.1 0.5 0.8 0.35 2 ratio Share of one core.");
    assert_shows(stats.text(), "gauge.pause 2 5.00 ms 15.0 ms 25.0 ms 25.0 ms 30.0 ms From a file");
    assert_shows(stats.text(), "1.798e308 overflow");
    assert_shows(stats.text(), "`gauge.load` had 3 NaN or infinite values");
    let top = sandbox.rte(&["top", "--interval", "1h", &file]);
    assert_shows(top.text(), "0.35 0.1 0.5 0.8 ratio Share of one core.");
    assert_eq!(top.text().matches("gauge.load").count(), 1);
}

#[test]
fn a_json_trace_plots_finite_values_and_no_ids() {
    let sandbox = Sandbox::new();
    sandbox.rte(&["export", "-o", "trace.json", &sandbox.record("meanings")]).text();
    let trace = parse_json(&fs::read_to_string(sandbox.path("trace.json")).unwrap());
    let arguments = |phase: &str, name: &str, key: &str| -> Value {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let found = events.filter(|event| event["ph"] == phase && event["name"] == name);
        found.map(|event| event["args"][key].clone()).collect()
    };
    assert_eq!(arguments("C", "gauge.load", "value"), json!([0.1, 0.75, 0.8, 0.35]));
    assert_eq!(arguments("C", "gauge.pause", "value"), json!([5_000_000, 25_000_000]));
    assert_eq!(arguments("i", "gauge.load", "value")[3], "NaN");
    assert_eq!(arguments("C", "fiber.switch", "value"), json!([]));
    assert_eq!(arguments("C", "gauge.id", "value"), json!([]));
    assert_eq!(arguments("i", "fiber.switch", "value"), json!([700, 900]));
    assert_eq!(arguments("X", "gauge.step", "rte_doc"), json!(["One step."]));
    assert_eq!(arguments("M", "rte_counter", "rte_unit"), json!(["ratio", "ns", "\"B\""]));
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn perfetto_finds_counters_with_their_units_and_doc_comments() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("meanings");
    let query = |trace: &str, sql: &str| {
        let path = sandbox.path(trace);
        let run = Run::of(Command::new(repository(".ci/perfetto-query")).arg(path).arg(sql));
        Vec::from_iter(run.text().lines().skip(1).map(|line| line.replace('"', "")))
    };
    for trace in ["t.pftrace", "t.json"] {
        sandbox.rte(&["export", "-o", trace, &file]).text();
        let problems = "select name from stats where value > 0 and severity != 'info'";
        assert_eq!(query(trace, problems), [""; 0]);
        let plotted = "select count(*) from counter join counter_track t on track_id = t.id
                       group by name order by name";
        assert_eq!(query(trace, plotted), ["2", "4", "2", "1"]);
    }
    let tracks = "select unit, extract_arg(source_arg_set_id, 'description') from counter_track
                  where name in ('gauge.load', 'gauge.pause') order by name";
    assert_eq!(query("t.pftrace", tracks), ["ratio,Share of one core.", &format!("ns,{FILE_DOC}")]);
    let docs = "select count(*) from slice where extract_arg(arg_set_id, 'debug.rte_doc')
                in ('One step.', 'Share of one core.')";
    assert_eq!(query("t.pftrace", docs), ["8"]);
}

#[test]
fn conditions_compare_floats_and_durations_and_ids_only_for_equality() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("meanings");
    let watch = |condition| {
        let flags = ["--json", "--cooldown=0s", "--after=0s", "--when", condition];
        let run = sandbox.rte(&[&["watch", &file, "-o", "out"], &flags[..]].concat());
        let saved = run.json_lines();
        let moments = saved.iter().flat_map(|file| file["moments"].as_array().unwrap());
        let reasons = moments.map(|moment| moment["reason"].as_str().unwrap());
        let values = reasons.map(|reason| reason.split_once(" was ").unwrap().1);
        (Vec::from_iter(values).join(", "), run.stderr.contains("cannot hold"))
    };
    assert_eq!(watch("gauge.load > 0.1"), ("0.75, 0.35".into(), false));
    assert_eq!(watch("gauge.load < 0"), ("-inf".into(), false));
    assert_eq!(watch("gauge.pause > 10ms"), ("25.0 ms".into(), false));
    assert_eq!(watch("gauge.pau* > 10ms"), (String::new(), true));
    assert_eq!(watch("gauge.pause > 10"), (String::new(), true));
    assert_eq!(watch("fiber.switch > 1"), (String::new(), true));
    assert_eq!(watch("fiber.switch = 900"), ("900".into(), false));
}

#[test]
fn histograms_are_merged_over_records_and_threads() {
    let sandbox = Sandbox::new();
    let inputs = inputs(&sandbox, "histograms");
    for report in inputs.iter().flat_map(|input| reports(&sandbox, input)) {
        let rows = report["histograms"].as_array().unwrap().iter();
        let expected = json!([
            ["summary.batch", "rows", 20, 110, null],
            ["summary.batch", "retries", 10, 55, null],
            ["summary.crowded", "1", 10, 55, true],
            ["summary.latency", null, 10_000, 50_005_000_000_u64, null],
        ]);
        assert_eq!(
            Value::from_iter(rows.map(|row| pick(row, "name field count sum partial"))),
            expected
        );
        let latency = named(&report["histograms"], "summary.latency");
        assert_eq!(pick(latency, "min max relative_error"), json!([1000, 10_000_000, 0.015625]));
        for (key, micros) in [("p50", 5000), ("p90", 9000), ("p99", 9900), ("p999", 9990)] {
            assert!(
                number(&latency[key]).abs_diff(micros * 1000) <= micros * 1000 / 64,
                "{latency}"
            );
        }
        assert_eq!(named(&report["events"], "summary.latency")["count"], 10);
        assert_eq!(named(&report["events"], "summary.crowded")["unmerged"], 1);
    }
    let stats = sandbox.rte(&["stats", &inputs[0]]);
    assert_shows(stats.text(), "summary.batch rows 20 1 5.5 5 9 10 10 10 ±1.6%");
    assert_shows(stats.text(), "summary.latency 10,000 1.00 µs 5.00 ms");
    assert_shows(stats.text(), "`summary.crowded` leave out 1 record");
    let top = sandbox.rte(&["top", "--interval", "1h", &inputs[0]]);
    assert_shows(top.text(), "1 5.5 5 10 10 ±1.6%");
}

/// Serves both scenarios, and waits for the last record of each.
fn serve(sandbox: &Sandbox) -> Serving {
    _ = ["meanings", "histograms"].map(|scenario| sandbox.record(scenario));
    let serving = Serving::start(sandbox, &[sandbox.rings()]);
    serving.wait_for(&series("rte_events_total", "gauge.size", ""), 1);
    serving.wait_for(&series("rte_events_total", "summary.crowded", ""), 2);
    serving.wait_for(&series("rte_events_total", "summary.latency", ""), 10);
    serving
}

fn series(metric: &str, event: &str, more: &str) -> String {
    format!(r#"{metric}{{program="scenario",event="{event}"{more}}}"#)
}

#[test]
fn metrics_have_values_samples_and_an_info_series() {
    let sandbox = Sandbox::new();
    let serving = serve(&sandbox);
    let awkward = ",unit=\"\\\"B\\\"\",doc=\"A \\\"quote\\\", a \\\\, an \u{fffd}[2J and a \u{fffd}. The end.\"";
    for (metric, event, more, value) in [
        ("rte_events_total", "fiber.switch", "", Some(2.0)),
        ("rte_value", "fiber.switch", "", None),
        ("rte_values_total", "fiber.switch", "", None),
        ("rte_events_total", "gauge.load", "", Some(7.0)),
        ("rte_value", "gauge.load", "", Some(0.35)),
        ("rte_values_total", "gauge.load", "", Some(2.0)),
        ("rte_values_total", "gauge.huge", "", Some(f64::MAX)),
        ("rte_value", "gauge.pause", "", Some(0.025)),
        ("rte_event_info", "fiber.switch", r#",id="true""#, Some(1.0)),
        ("rte_event_info", "gauge.load", r#",unit="ratio",doc="Share of one core.""#, Some(1.0)),
        (
            "rte_event_info",
            "gauge.pause",
            &format!(r#",unit="seconds",doc="{FILE_DOC}""#),
            Some(1.0),
        ),
        ("rte_event_info", "gauge.size", awkward, Some(1.0)),
        ("rte_event_info", "gauge.huge", "", None),
        ("rte_samples_count", "summary.latency", r#",field="""#, Some(10_000.0)),
        ("rte_samples_bucket", "summary.latency", r#",field="",le="1048575""#, Some(1048.0)),
        ("rte_samples_bucket", "summary.batch", r#",field="rows",le="7""#, Some(14.0)),
        ("rte_samples_percentile", "summary.batch", r#",field="rows",percentile="90""#, Some(9.0)),
        ("rte_samples_unmerged_records_total", "summary.crowded", "", Some(1.0)),
    ] {
        let series = series(metric, event, more);
        assert_eq!(serving.value(&series), value, "{series} in {}", serving.page());
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_the_samples_and_any_doc_comment() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("page"), serve(&sandbox).page()).unwrap();
    let page = File::open(sandbox.path("page")).unwrap();
    let checked = Run::of(peers::system("promtool").args(["check", "metrics"]).stdin(page));
    assert_eq!((checked.text(), checked.stderr.as_str()), ("", ""));
}

fn optional_rows(run: &Run) -> usize {
    run.json_lines().iter().filter(|record| record["name"] == "optional.row").count()
}

#[test]
fn a_disabled_event_is_recorded_only_if_a_filter_asks() {
    for (filter, expected) in
        [("", 0), ("*", 0), ("-fiber.*", 0), ("*,optional.row", 2), ("opt*", 2)]
    {
        let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_FILTER", filter);
        let dump = sandbox.rte(&["dump", "--json", &sandbox.record("optional-rows")]);
        assert_eq!(optional_rows(&dump), expected, "{filter}");
        assert!(dump.text().contains("optional.usual"), "{filter}");
    }
    let flags = ["dump", "--filter=optional.row"];
    let dump = Sandbox::new().launch(&flags, "optional-rows");
    assert_eq!(dump.text().matches("optional.row").count(), 2);
}

#[test]
fn enable_switches_on_a_disabled_event_that_has_never_run() {
    let sandbox = Sandbox::new();
    let mut process = sandbox.start("optional-rows");
    let all = sandbox.rte(&["enable", &process.pid(), "*"]);
    assert!(!all.text().contains("optional.row") && all.stderr.contains("`disabled`"), "{all:#?}");
    let one = sandbox.rte(&["enable", &process.pid(), "optional.r*"]);
    assert_eq!((one.text(), &*one.stderr), ("enabled optional.row\n", ""));
    process.step();
    assert_eq!(optional_rows(&sandbox.rte(&["dump", "--json", &process.pid()])), 2);
}
