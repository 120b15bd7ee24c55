//! `Cursor` and `rte` on a real OCaml program: attached by pid, launched, and after it has ended.

use runtime_events::Cursor;
use serde_json::{Value, json};

use super::compiler::{compile, start_producer};
use super::fixture::user_events;
use crate::support::{Running, Sandbox, Serving, named, rte_program};

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_cursor_follows_the_program_until_it_exits() {
    let sandbox = Sandbox::new();
    let mut program = start_producer(&sandbox, 2);
    let mut cursor = Cursor::attach(program.pid().parse().unwrap()).unwrap();
    let opening = ["0: tick", "0: -7", "0: Rgb([255, 128, 0])", "0: begin", "1: 1"];
    assert_eq!(user_events(&mut cursor), opening);
    assert!(!cursor.is_finished());
    program.finish().text();
    assert_eq!(user_events(&mut cursor), ["0: end, timed: true", "0: 1", "0: 2"]);
    assert!(cursor.is_finished());
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_cursor_racing_a_fast_writer_reads_only_what_was_written() {
    const COUNT: u32 = 3_000_000;
    let sandbox = Sandbox::new().with_env("OCAMLRUNPARAM", "e=10");
    let mut program = start_producer(&sandbox, COUNT);
    let mut cursor = Cursor::attach(program.pid().parse().unwrap()).unwrap();
    cursor.skip_to_now();
    program.proceed();
    let (mut last, mut delivered) = (0, 0);
    while !cursor.is_finished() {
        while let Some(record) = cursor.read().unwrap() {
            if record.name() == "ml.number" {
                assert!(record.int() > Some(last), "{record:?} after {last}");
                last = record.int().unwrap();
                delivered += 1;
            }
        }
    }
    assert_eq!(last, COUNT.into());
    // An int takes three words. Apart from ints, only padding and the span's end can be lost.
    let missed_words = 3 * u64::from(COUNT - delivered);
    let laps = u64::from(COUNT) * 3 / 1000;
    assert!((missed_words..=missed_words + 2 * laps + 2).contains(&cursor.lost_words()));
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn reports_work_while_the_program_runs_and_after_it_is_killed() {
    let sandbox = Sandbox::new();
    let mut program = start_producer(&sandbox, 0);
    let pid = program.pid();
    let file = sandbox.path(format!("{pid}.events"));
    let stats = sandbox.rte(&["stats", "--json", &pid]).json();
    assert_eq!(named(&stats["spans"], "ml.work")["unfinished"], 1);
    let stack = sandbox.rte(&["stack", &pid]);
    assert!(stack.text().contains("ml.work") && !stack.stdout.contains("minor"), "{stack:#?}");
    let gc = sandbox.rte(&["gc-stats", "--json", &pid]).json();
    assert!(gc["pauses"]["count"].as_u64() > Some(0), "{gc:#}");
    assert!(gc["peak_rss_bytes"].as_u64() > Some(1 << 20), "{gc:#}");
    sandbox.rte(&["clean", "."]).text();
    assert!(file.exists());

    program.kill();
    assert_eq!(sandbox.rte(&["gc-stats", "--json", "."]).json()["pauses"], gc["pauses"]);
    sandbox.rte(&["clean", "."]).text();
    assert!(!file.exists());
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn the_instrumented_runtime_gives_allocation_buckets() {
    let sandbox = Sandbox::new();
    let program = compile(&sandbox, "producer", &["-runtime-variant", "i"]);
    let run = sandbox.rte(&["dump", "--json", "--", &program]);
    let lines = run.text().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let allocs: Vec<_> = lines.filter(|line| line["kind"] == "alloc").collect();
    assert!(!allocs.is_empty(), "{}", run.stdout);
    for alloc in &allocs {
        assert_eq!(alloc["value"].as_array().map(Vec::len), Some(20));
    }
    assert!(allocs.iter().any(|alloc| alloc["value"] != json!(vec![0; 20])));
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn serve_counts_events_and_pauses_under_the_programs_name() {
    let sandbox = Sandbox::new();
    let serving = Serving::start(&sandbox, &[sandbox.path("").to_str().unwrap()]);
    let mut program = start_producer(&sandbox, 2);
    serving.wait_for("rte_processes{program=\"producer\"}", 1);
    program.finish().text();
    serving.wait_for("rte_processes{program=\"producer\"}", 0);
    serving.wait_for("rte_events_total{program=\"producer\",event=\"ml.number\"}", 4);
    serving.wait_for("rte_span_duration_seconds_count{program=\"producer\",event=\"ml.work\"}", 1);
    let stats = sandbox.rte(&["gc-stats", "--json", "."]).json();
    let pauses = serving.value("rte_gc_pause_seconds_count{program=\"producer\"}");
    assert!(pauses > Some(0.0) && pauses == stats["pauses"]["count"].as_f64(), "{pauses:?}");
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_launched_program_gets_rings_that_its_runtime_can_lay_out() {
    let sandbox = Sandbox::new();
    let program = compile(&sandbox, "producer", &[]);
    for (variable, parameters) in [
        ("OCAMLRUNPARAM", "d=255"),
        ("OCAMLRUNPARAM", "d=256"),
        ("CAMLRUNPARAM", "d=0x100"),
        ("OCAMLRUNPARAM", "d=1k"),
        ("OCAMLRUNPARAM", "e=21"),
        ("OCAMLRUNPARAM", "e=20,d=256"),
        ("OCAMLRUNPARAM", "d=64,e=21"),
    ] {
        let mut rte = sandbox.command(rte_program());
        rte.env(variable, parameters).args(["stats", "--json", "-o", "stats.json", "--"]);
        let mut rte = Running::start(rte.args([&program, "2"]));
        rte.wait_for_checkpoint();
        let run = rte.finish();
        assert_eq!(run.status, Some(0), "{parameters}: {run:#?}");
        let stats: Value =
            serde_json::from_slice(&std::fs::read(sandbox.path("stats.json")).unwrap()).unwrap();
        assert_eq!(named(&stats["counters"], "ml.number")["count"], 4, "{parameters}");
    }
}
