//! `rte gc-stats`, against the totals that OCaml's collector prints itself.

use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use super::compiler::{compile, start_producer, tool};
use super::fixture::{BEGIN, COUNTER, END, EXPLICIT_GC_MINOR, SKIPPED, as_in_5_2, dump};
use crate::support::{OcamlFixture, Run, Sandbox, TypeAndId, number, peers};

const PRINT_TOTALS: &str = "v=0x400";
const EMPTY_MINOR: u64 = 48;

fn total(totals: &str, name: &str) -> u64 {
    let line = totals.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    line.unwrap_or_else(|| panic!("no {name} in {totals}")).parse().unwrap()
}

#[track_caller]
fn assert_matches_totals(report: &Value, totals: &str) {
    assert_eq!(report.get("partial"), None, "{report:#}");
    for name in
        ["minor_collections", "major_collections", "forced_major_collections", "promoted_words"]
    {
        assert_eq!(report[name], total(totals, name), "{name}");
    }
    // Words are reported when they are collected, so the last minor heap's are missing.
    let missing = total(totals, "minor_words") - number(&report["minor_words"]);
    assert!(missing < 256 << 10, "{missing} words are missing");
    assert!(number(&report["major_words"]) <= total(totals, "major_words"));
}

fn gc_stats(sandbox: &Sandbox, fixture: &OcamlFixture) -> Value {
    sandbox.rte(&["gc-stats", "--json", &fixture.save(sandbox)]).json()
}

/// The pause durations on one domain according to `rte dump`: those of the outermost of `phases`.
fn pauses(lines: &[Value], domain: u64, phases: &[&str]) -> Vec<u64> {
    let (mut depth, mut pauses) = (0, Vec::new());
    for line in lines
        .iter()
        .filter(|line| line["tid"] == domain && phases.iter().any(|&p| line["name"] == p))
    {
        depth += if line["kind"] == "begin" { 1 } else { -1 };
        if depth == 0 {
            pauses.push(number(&line["duration_ns"]));
        }
    }
    pauses
}

const OUTERMOST: [&str; 6] = [
    "major",
    "major_finish_marking",
    "major_finish_sweeping",
    "stw_leader",
    "stw_handler",
    "interrupt_remote",
];

#[test]
fn the_fixture_matches_the_collectors_totals_in_either_numbering() {
    let sandbox = Sandbox::new();
    let [new, old] =
        [OcamlFixture::load(), as_in_5_2()].map(|fixture| gc_stats(&sandbox, &fixture));
    assert_matches_totals(&new, OcamlFixture::TOTALS);
    assert_matches_totals(&old, OcamlFixture::TOTALS);
    assert_eq!(old["pauses"], new["pauses"]);
    assert_eq!(new["peak_rss_bytes"], Value::Null);
}

#[test]
fn times_match_the_records() {
    let (sandbox, fixture) = (Sandbox::new(), OcamlFixture::load());
    let (report, (lines, _)) = (gc_stats(&sandbox, &fixture), dump(&sandbox, &fixture, &[]));
    let time =
        |name: &str| number(&lines.iter().find(|line| line["name"] == name).unwrap()["time_ns"]);
    let walls =
        [time("ring_stop") - time("ring_start"), time("domain_terminate") - time("domain_spawn")];
    let each = [0, 1].map(|domain| pauses(&lines, domain, &OUTERMOST));
    for (domain, row) in report["domains"].as_array().unwrap().iter().enumerate() {
        assert_eq!(row["wall_time_ns"], walls[domain]);
        assert_eq!(row["gc_time_ns"], each[domain].iter().sum::<u64>());
    }
    let mut all = each.concat();
    all.sort();
    let (gc_ns, cpu_ns) = (all.iter().sum::<u64>(), walls[0] + walls[1]);
    let times = ["wall_time_ns", "cpu_time_ns", "gc_time_ns"].map(|key| number(&report[key]));
    let last_ns = number(&lines.last().unwrap()["time_ns"]);
    assert_eq!(times, [last_ns - time("ring_start"), cpu_ns, gc_ns]);
    assert!((report["gc_share"].as_f64().unwrap() - gc_ns as f64 / cpu_ns as f64).abs() < 1e-9);

    let mean = gc_ns as f64 / all.len() as f64;
    let variance = all.iter().map(|&ns| (ns as f64 - mean).powi(2)).sum::<f64>() / all.len() as f64;
    let pauses = ["count", "min_ns", "max_ns", "mean_ns", "stddev_ns"]
        .map(|key| number(&report["pauses"][key]));
    let rounded = [mean, variance.sqrt()].map(|ns| ns.round() as u64);
    assert_eq!(pauses, [all.len() as u64, all[0], all[all.len() - 1], rounded[0], rounded[1]]);
    let (median, found) = (all[all.len().div_ceil(2) - 1], &report["pauses"]["percentiles"][1]);
    assert!(
        found["percentile"] == 50.0 && number(&found["pause_ns"]).abs_diff(median) <= median / 1000
    );
}

#[test]
fn empty_minor_is_pause_time() {
    // `empty_minor` encloses `stw_leader`, as `explicit_gc_minor` does in the fixture.
    let later = OcamlFixture::load().relabelled(|label| match label {
        (ty @ (BEGIN | END), EXPLICIT_GC_MINOR) => (ty, EMPTY_MINOR),
        other => other,
    });
    let sandbox = Sandbox::new();
    let (lines, _) = dump(&sandbox, &later, &[]);
    let phases = [&OUTERMOST[..], &["empty_minor"]].concat();
    let expected: u64 = [0, 1].iter().flat_map(|&domain| pauses(&lines, domain, &phases)).sum();
    assert_eq!(gc_stats(&sandbox, &later)["gc_time_ns"], expected);
    assert!(expected > number(&gc_stats(&sandbox, &OcamlFixture::load())["gc_time_ns"]));
}

#[test]
fn counters_in_words_do_not_change_the_totals_from_those_in_bytes() {
    let (sandbox, plain) = (Sandbox::new(), OcamlFixture::load());
    let minor_words = number(&gc_stats(&sandbox, &plain)["minor_words"]);
    // Relabel `minor_promoted` as `minor_allocated_words`, which then holds too much, as in 5.5.0.
    let both = plain.relabelled(|label| if label == (COUNTER, 4) { (COUNTER, 26) } else { label });
    assert!(8 * total(OcamlFixture::TOTALS, "promoted_words") > minor_words);
    assert_eq!(gc_stats(&sandbox, &both)["minor_words"], minor_words);
}

#[test]
fn oxcaml_has_the_same_totals_under_its_own_names() {
    // OxCaml writes counters 18 to 22 before a slice, and its phase 48 is no pause.
    let oxcaml = OcamlFixture::load().relabelled(|label| match label {
        (COUNTER, 17 | 23..) => SKIPPED,
        (ty @ (BEGIN | END), EXPLICIT_GC_MINOR) => (ty, EMPTY_MINOR),
        other => other,
    });
    let sandbox = Sandbox::new();
    let (lines, _) = dump(&sandbox, &oxcaml, &[]);
    let has = |name: &str| lines.iter().any(|line| line["name"] == name);
    assert!(has("minor_ephe_clean") && has("major_slice_alloc_words"));
    assert!(!has("empty_minor") && !has("major_allocated_words"));
    assert_eq!(gc_stats(&sandbox, &oxcaml), gc_stats(&sandbox, &OcamlFixture::load()));
}

#[test]
fn a_pause_whose_begin_is_lost_is_left_out_and_the_result_is_partial() {
    const MINOR: u64 = 11;
    let (sandbox, whole) = (Sandbox::new(), OcamlFixture::load());
    let later_pauses: u64 = pauses(&dump(&sandbox, &whole, &[]).0, 0, &OUTERMOST)[1..].iter().sum();
    let (lapped, words) = whole.overwritten_through((BEGIN, MINOR));
    let report = gc_stats(&sandbox, &lapped);
    assert_eq!((&report["partial"], &report["lost_words"]), (&json!(true), &json!(words)));
    assert_eq!(report["domains"][0]["gc_time_ns"], later_pauses);
    assert_eq!([0, 1].map(|domain| report["domains"][domain]["partial"] == true), [true, false]);
    assert!(sandbox.rte(&["gc-stats", &lapped.save(&sandbox)]).text().contains("~ Partial"));
}

#[test]
fn a_phase_left_open_by_pausing_the_recorder_does_not_hide_later_phases() {
    const RING_PAUSE: TypeAndId = (1, 2);
    let (sandbox, whole) = (Sandbox::new(), OcamlFixture::load());
    let later_pauses: u64 = pauses(&dump(&sandbox, &whole, &[]).0, 0, &OUTERMOST)[1..].iter().sum();
    let paused = whole.relabelled(|label| match label {
        (BEGIN, EXPLICIT_GC_MINOR) => (BEGIN, EMPTY_MINOR),
        (END, EXPLICIT_GC_MINOR) => RING_PAUSE,
        other => other,
    });
    let report = gc_stats(&sandbox, &paused);
    assert_eq!((&report["partial"], &report["lost_words"]), (&json!(true), &json!(0)));
    assert_eq!(report["domains"][0]["gc_time_ns"], later_pauses);
}

#[test]
fn a_rust_runtime_is_summed_over_its_threads() {
    let report = Sandbox::new().launch(&["gc-stats", "--json"], "collector").json();
    let totals = ["minor_collections", "minor_words", "promoted_words"].map(|key| &report[key]);
    assert_eq!(totals, [6, 600, 60]);
    assert_eq!(
        (&report["pauses"]["count"], report["domains"].as_array().unwrap().len()),
        (&json!(6), 2)
    );
}

#[test]
fn a_program_without_a_collector_gets_a_hint_and_a_filter_is_refused() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["gc-stats"], "every-kind-for-ocaml");
    assert!(run.status == Some(0) && run.stderr.contains("`rte stats`"), "{run:#?}");
    sandbox.rte(&["gc-stats", "--filter", "minor", "1"]).assert_error(2, &["`--filter`"]);
}

/// Runs `rte gc-stats -- COMMAND`. Returns the report, and the program's own output.
fn launch(sandbox: &Sandbox, command: &[&str]) -> (Value, Run) {
    let run = sandbox.rte(&[&["gc-stats", "--json", "-o", "gc.json", "--"], command].concat());
    run.text();
    (serde_json::from_slice(&fs::read(sandbox.path("gc.json")).unwrap()).unwrap(), run)
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn ocamlc_compiling_a_large_file() {
    let library = peers::folder().join("ocaml/lib/ocaml");
    let sandbox = Sandbox::new()
        .with_env("OCAMLRUNPARAM", PRINT_TOTALS)
        .with_env("OCAMLLIB", library.to_str().unwrap());
    let mut source = String::new();
    for n in 0..3000 {
        let body = format!("List.fold_left (fun sum (a, b) -> sum + a * {n} + String.length b) 0");
        writeln!(source, "let f{n} pairs = {body} pairs").unwrap();
    }
    fs::write(sandbox.path("large.ml"), source).unwrap();
    let (report, run) = launch(&sandbox, &[&tool("ocamlc.opt"), "-c", "large.ml"]);
    assert!(total(&run.stderr, "major_collections") > 3, "{}", run.stderr);
    assert_matches_totals(&report, &run.stderr);
    assert!((1..number(&report["wall_time_ns"])).contains(&number(&report["gc_time_ns"])));
    let heap_bytes = 8 * total(&run.stderr, "top_heap_words");
    let peak = number(&report["peak_rss_bytes"]);
    assert!(
        (heap_bytes * 9 / 10..heap_bytes + (128 << 20)).contains(&peak),
        "{peak}, {heap_bytes}"
    );
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_running_ocaml_program_has_the_totals_that_it_prints_later() {
    // The number of collections varies between runs, depending on when the second domain ends.
    let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", PRINT_TOTALS);
    let mut program = start_producer(&sandbox, 0);
    let report = sandbox.rte(&["gc-stats", "--json", &program.pid()]).json();
    assert_matches_totals(&report, &program.finish().stderr);
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn each_ocaml_domain_matches_its_own_counters() {
    let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", PRINT_TOTALS);
    let program = compile(&sandbox, "domains", &[]);
    let (report, run) = launch(&sandbox, &[&program]);
    assert_matches_totals(&report, &run.stderr);
    assert_eq!((&report["compactions"], run.stdout.lines().count()), (&json!(1), 3));
    for line in run.stdout.lines() {
        let own: Vec<u64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let row = &report["domains"][own[0] as usize];
        // After taking its counts a domain allocates its result, and a later domain reuses its
        // index.
        for (key, own) in [("minor_words", own[1]), ("promoted_words", own[2])] {
            assert!((own..own + 200).contains(&number(&row[key])), "{key} of {line}: {row:#}");
        }
        let [gc_ns, wall_ns] = ["gc_time_ns", "wall_time_ns"].map(|key| number(&row[key]));
        assert!(
            0 < gc_ns && gc_ns < wall_ns && wall_ns < number(&report["wall_time_ns"]),
            "{row:#}"
        );
    }
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn an_explicit_ocaml_slice_is_a_pause() {
    let sandbox = Sandbox::new();
    let program = compile(&sandbox, "slices", &[]);
    sandbox.rte(&["record", "-o", "slices.rte", "--", &program]).text();
    let lines = sandbox.rte(&["dump", "--json", "slices.rte"]).json_lines();
    let total_ns = |phases: &[&str]| pauses(&lines, 0, phases).iter().sum::<u64>();
    let expected = total_ns(&[&OUTERMOST[..], &["major_slice"]].concat());
    assert!(expected > total_ns(&OUTERMOST));
    assert_eq!(sandbox.rte(&["gc-stats", "--json", "slices.rte"]).json()["gc_time_ns"], expected);
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn ocaml_processes_of_a_script_add_up() {
    let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", PRINT_TOTALS);
    let program = compile(&sandbox, "producer", &[]);
    let (report, _) = launch(&sandbox, &["sh", "-c", "$0 2>a; $0 2>b", &program]);
    let totals = ["a", "b"].map(|name| fs::read_to_string(sandbox.path(name)).unwrap());
    for name in ["minor_collections", "major_collections", "promoted_words"] {
        assert_eq!(report[name], total(&totals[0], name) + total(&totals[1], name), "{name}");
    }
    assert_eq!(report["processes"].as_array().unwrap().len(), 2);
}
