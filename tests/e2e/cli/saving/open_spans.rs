//! Spans that are open where a saved file begins or ends.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, named, number};

fn recorded(idle_spans: u32) -> (Sandbox, String) {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(&format!("long-open {idle_spans}"));
    (sandbox, file)
}

fn report(sandbox: &Sandbox, command: &str, inputs: &[&str]) -> Value {
    sandbox.rte(&[&[command, "--json"], inputs].concat()).json()
}

/// The recordings in the folder `out`, sorted by name.
fn saved(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("out")).unwrap();
    let mut paths: Vec<_> =
        entries.map(|entry| entry.unwrap().path().display().to_string()).collect();
    paths.sort();
    paths
}

/// Asserts that `inputs` show `serve` and `stuck` once each, as the ring file does.
#[track_caller]
fn assert_open(sandbox: &Sandbox, inputs: &[&str], ring_file: &str) {
    let shown = |inputs| {
        let process = report(sandbox, "stack", inputs)["processes"][0].take();
        [named(&process["threads"][0]["spans"], "serve"), named(&process["async_spans"], "stuck")]
            .map(|span| json!([span["fields"], span["begin_ns"]]))
    };
    let whole = [ring_file];
    let [serve, stuck] = shown(inputs);
    assert_eq!([&serve[0], &stuck[0]], [&json!({ "port": 80 }), &json!({ "id": 7, "peer": "db" })]);
    assert_eq!([serve, stuck], shown(&whole), "{inputs:?}");

    let stats = report(sandbox, "stats", inputs);
    let explained = sandbox.rte(&[&["explain"], inputs].concat());
    for name in ["serve", "stuck"] {
        assert_eq!(named(&stats["spans"], name)["unfinished"], 1, "{name} in {inputs:?}");
        assert!(explained.text().contains(&format!("`{name}` is unfinished")), "{explained:#?}");
    }
}

fn watch_alarms(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let flags = ["--when", "alarm", "--before=100ms", "--after=100ms", "--cooldown=0", "-o", "out"];
    sandbox.rte(&[&["watch", file][..], &flags].concat()).text();
    saved(sandbox)
}

#[test]
fn each_file_of_watch_has_them_and_together_they_count_once() {
    let (sandbox, file) = recorded(0);
    let [early, late] = &watch_alarms(&sandbox, &file)[..] else { panic!("not two files") };
    let passing = |input| {
        let stack = report(&sandbox, "stack", &[input]);
        let spans = stack["processes"][0]["async_spans"].as_array().unwrap().iter();
        spans.filter(|span| span["name"] == "passing").count()
    };
    for input in [early, late, "out"] {
        assert_open(&sandbox, &[input], &file);
    }
    // It ended between the two files.
    assert_eq!([passing(early), passing(late), passing("out")], [1, 0, 0]);

    let records = |input| {
        let mut all = sandbox.rte(&["dump", "--json", input]).json_lines();
        all.retain(|record| record["kind"] != "lost");
        all
    };
    let mut whole = records(&file).into_iter();
    assert!(records("out").iter().all(|record| whole.any(|original| original == *record)));
}

#[test]
fn each_rotated_file_has_them_and_together_they_are_the_whole_run() {
    let (sandbox, file) = recorded(0);
    fs::create_dir(sandbox.path("out")).unwrap();
    // The parts take about 200K, since each repeats the events that all scenarios declare.
    sandbox.rte(&["record", "--max-size=280K", "-o", "out/run.rte", &file]).text();
    let parts = saved(&sandbox);
    assert!(parts.len() > 2 && parts[0].ends_with("000001.rte"), "{parts:?}");
    parts.iter().for_each(|part| assert_open(&sandbox, &[part], &file));
    let dump = |input| sandbox.rte(&["dump", "--json", input]).json_lines();
    assert_eq!(dump("out"), dump(&file));

    // Whichever parts are missing, each record is either delivered or counted as lost.
    let written = number(&report(&sandbox, "stats", &[&file])["records"]);
    let last = &*parts[parts.len() - 1];
    for inputs in [&[last][..], &[&parts[0], last]] {
        assert_open(&sandbox, inputs, &file);
        let stats = report(&sandbox, "stats", inputs);
        assert_eq!(number(&stats["records"]) + number(&stats["loss"]["before_attach"]), written);
    }
}

/// The first process in the report of `rte stack`.
fn stack_of(sandbox: &Sandbox, input: &str) -> Value {
    report(sandbox, "stack", &[input])["processes"][0].take()
}

#[test]
fn a_file_of_watch_shows_the_process_as_it_was_where_the_file_ends() {
    // With noise, the first file can end before `rte` has read the process to its end.
    for (noise, ending) in [(0, "exit=3"), (0, "panic"), (40_000, "exit=3")] {
        let sandbox =
            Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "4M");
        let first = "hang stall alarm sleep=300 ticks=1 sleep=1000 release";
        let second = format!("noise={noise} sleep=5000 alarm {ending}");
        let file = sandbox.record(&format!("scripted {first} {second}"));
        let [early, late] = &watch_alarms(&sandbox, &file)[..] else { panic!("not two files") };

        let cut = stack_of(&sandbox, early);
        assert_eq!(json!([cut["state"], cut["exit_status"]]), json!(["running", null]), "{cut:#}");
        let waiting = named(&cut["threads"][0]["spans"], "lock.wait");
        for span in [waiting, named(&cut["async_spans"], "task.stalled")] {
            assert_eq!(number(&span["age_ns"]) / 1_000_000, 300, "{cut:#}");
        }
        let whole = stack_of(&sandbox, &file);
        for input in [late, "out"] {
            let end = stack_of(&sandbox, input);
            for key in ["state", "exit_status", "time_ns"] {
                assert_eq!(end[key], whole[key], "{key} of {input}");
            }
        }
    }
}

/// Records a script, and runs `watch` on the ring file with `flags`.
fn watched(script: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(&format!("scripted {script}"));
    sandbox.rte(&[&["watch", &file, "--when=alarm", "-o", "out"], flags].concat()).text();
    sandbox
}

#[test]
fn a_file_with_the_last_record_of_a_process_has_its_end() {
    let sandbox = watched("alarm sleep=50 ticks=1 exit=3", &["--after=10ms"]);
    assert_eq!(stack_of(&sandbox, "out")["exit_status"], 3);
}

#[test]
fn a_process_that_was_killed_before_the_file_ends_is_not_shown_as_running() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let mut victim = sandbox.start("scripted hang checkpoint");
    let (killed, pid) = (sandbox.ring_file(&victim), victim.pid());
    victim.kill();
    let other = sandbox.record("scripted sleep=800 alarm sleep=500 ticks=1 sleep=500 ticks=1");
    sandbox.rte(&["watch", &killed, &other, "--when=alarm", "--after=100ms", "-o", "out"]).text();
    let stack = report(&sandbox, "stack", &["out"]);
    let processes = stack["processes"].as_array().unwrap();
    let running = processes.iter().filter(|process| process["state"] == "running");
    assert_eq!(Vec::from_iter(running.map(|process| process["pid"] == pid)), [false], "{stack:#}");
    assert_eq!(processes.len(), 2);
}

#[test]
fn files_that_were_written_out_of_order_have_the_end_of_the_process() {
    // The span's match is found last, once the process has been read.
    let flags = ["--when=lock.wait open > 100ms", "--before=100ms", "--after=100ms"];
    let sandbox = watched("hang ticks=1 sleep=500 ticks=1 sleep=500 alarm exit=3", &flags);
    let statuses = saved(&sandbox).into_iter().map(|file| stack_of(&sandbox, &file));
    assert_eq!(Value::from_iter(statuses.map(|end| end["exit_status"].clone())), json!([null, 3]));
    assert_eq!(stack_of(&sandbox, "out")["exit_status"], 3);
}

#[test]
fn a_span_that_a_filter_leaves_out_is_on_the_stack_where_the_file_ends() {
    let flags = ["--filter=alarm,tick", "--before=100ms", "--after=100ms"];
    let sandbox = watched("hang alarm sleep=500 ticks=1 sleep=500 ticks=1 exit=3", &flags);
    let end = stack_of(&sandbox, "out");
    let age_ns = number(&named(&end["threads"][0]["spans"], "lock.wait")["age_ns"]);
    assert_eq!(age_ns / 1_000_000, 500, "{end:#}");
}

#[test]
fn a_rotated_file_shows_the_process_as_it_was_where_the_file_ends() {
    let (sandbox, file) = recorded(0);
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.rte(&["record", "--max-size=200K", "-o", "out/run.rte", &file]).text();
    let parts = saved(&sandbox);
    let ends = Vec::from_iter(parts.iter().map(|part| stack_of(&sandbox, part)));
    let (last, earlier) = ends.split_last().unwrap();
    assert!(earlier.len() > 1 && earlier.iter().all(|end| end["state"] == "running"), "{ends:#?}");
    assert!(ends.is_sorted_by(|a, b| number(&a["time_ns"]) < number(&b["time_ns"])), "{ends:#?}");
    assert_eq!([&last["state"], &stack_of(&sandbox, "out")["state"]], ["exited"; 2]);
}

#[test]
fn past_the_limit_the_oldest_are_kept_and_the_rest_are_counted() {
    let (sandbox, file) = recorded(2000);
    fs::create_dir(sandbox.path("out")).unwrap();
    let run = sandbox.rte(&["record", "--max-size=200K", "-o", "out/run.rte", &file]);
    assert!(run.stderr.contains("too many spans were open"), "{run:#?}");
    assert_open(&sandbox, &["out/run.rte"], &file);
}

#[test]
fn reports_cover_only_the_period_that_a_file_has() {
    let (sandbox, file) = recorded(0);
    let late = &watch_alarms(&sandbox, &file).pop().unwrap();
    // The last file has the ninth round. The process ends one round later.
    let most_ns = 1_200_000_000;
    for input in [late, "out"] {
        sandbox.rte(&["export", "-o", "stacks.folded", input]).text();
        let folded = fs::read_to_string(sandbox.path("stacks.folded")).unwrap();
        let weight = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap();
        assert!(folded.lines().map(weight).max().unwrap() < most_ns, "{folded}");
    }
    let stats = report(&sandbox, "stats", &[late]);
    assert!(number(&stats["history_ns"]) < most_ns, "{stats:#}");
    let intervals = sandbox.rte(&["top", "--json", "--interval=1s", late]).json_lines();
    let counted: u64 = intervals.iter().map(|interval| number(&interval["records"])).sum();
    assert_eq!((intervals.len(), counted), (1, number(&stats["records"])), "{intervals:#?}");
}

#[test]
fn a_copy_of_a_file_has_them_too() {
    let (sandbox, file) = recorded(0);
    let late = watch_alarms(&sandbox, &file).pop().unwrap();
    sandbox.rte(&["record", "-o", "recorded.rte", &late]).text();
    sandbox.rte(&["snapshot", "-o", "snapshot.rte", &late]).text();
    sandbox.rte(&["watch", "--when=alarm", "-o", "again", &late]).text();
    let totals = |input| {
        let stats = report(&sandbox, "stats", &[input]);
        json!([stats["records"], stats["history_ns"], stats["loss"]])
    };
    for copy in ["recorded.rte", "snapshot.rte", "again"] {
        assert_open(&sandbox, &[copy], &file);
        assert_eq!(totals(copy), totals(&late), "{copy}");
    }
}

#[test]
fn an_age_is_exact_if_the_begin_is_in_the_file() {
    let (sandbox, file) = recorded(0);
    let late = watch_alarms(&sandbox, &file).pop().unwrap();
    let run = sandbox.rte(&["stack", &late]);
    let text = run.text();
    let stuck = text.lines().find(|line| line.contains("stuck #")).unwrap();
    assert!(!stuck.contains('>'), "{text}");
}
