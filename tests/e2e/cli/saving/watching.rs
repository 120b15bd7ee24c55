//! `rte watch`.

use std::fs;

use serde_json::Value;

use super::recording::files_in;
use crate::support::{Run, Running, Sandbox, named, rte_program, scenario_program};

/// Starts `rte watch`, and waits until it has found a process.
fn watch(sandbox: &Sandbox, input: &str, flags: &[&str]) -> Running {
    let args = ["watch", input, "-o", "out", "--json", "--after", "20ms"];
    let mut rte = sandbox.start_rte(&[&args, flags].concat());
    rte.wait_for_error("note: watching scenario");
    rte
}

/// Watches a process that has already ended, so that the matches do not depend on timing.
fn watch_ended(sandbox: &Sandbox, script: &str, flags: &[&str]) -> Run {
    let file = sandbox.record(&format!("scripted {script}"));
    sandbox.rte(&[&["watch", &file, "-o", "out", "--json"], flags].concat())
}

fn next_saved(rte: &mut Running) -> Value {
    serde_json::from_str(&rte.wait_for("\"path\"")).unwrap()
}

/// The reason for each match in a saved file, without the process prefix.
fn reasons(saved: &Value) -> Vec<&str> {
    let entries = saved["moments"].as_array().unwrap().iter();
    entries.map(|entry| entry["reason"].as_str().unwrap().split_once("): ").unwrap().1).collect()
}

fn stats(sandbox: &Sandbox, saved: &Value) -> Value {
    let run = sandbox.rte(&["stats", "--json", saved["path"].as_str().unwrap()]);
    assert!(!run.stderr.contains("cut off"), "{run:#?}");
    run.json()
}

#[test]
fn a_slow_span_saves_the_time_around_it_and_no_more() {
    let sandbox = Sandbox::new();
    let script = "depth=1 sleep=800 depth=2 query=30 depth=3 sleep=800 depth=4";
    let flags =
        ["--when", "DB.Query>20 MS", "--when", "db.query > 1h", "--before=.5s", "--after=.5s"];
    let [saved] = &watch_ended(&sandbox, script, &flags).json_lines()[..] else { panic!() };
    assert!(
        matches!(reasons(saved)[..], [reason] if reason.starts_with("`db.query` took ")),
        "{saved}"
    );
    let dump = |input: &str| sandbox.rte(&["dump", "--json", input]).json_lines();
    let (all, kept) = (dump(sandbox.rings()), dump(saved["path"].as_str().unwrap()));
    let time = |record: &Value| record["time_ns"].as_u64().unwrap();
    let query: Vec<_> =
        all.iter().filter(|record| record["name"] == "db.query").map(time).collect();
    let around = query[0] - 500_000_000..=query[1] + 500_000_000;
    assert!(
        all.iter().all(|record| !around.contains(&time(record)) || kept.contains(record)),
        "{kept:?}"
    );
    let mut depths = kept.iter().filter(|record| record["name"] == "queue.depth");
    assert!(depths.all(|record| record["value"] == 2 || record["value"] == 3), "{kept:?}");
}

#[test]
fn a_counter_matches_each_time_it_crosses_the_threshold() {
    let script = "depth=5 depth=100 depth=101 depth=300 depth=7 sleep=1 depth=200 depth=-1";
    for (condition, expected) in [
        ("queue.depth > 100", &["101", "200"][..]),
        ("queue.* >= 100", &["100", "200"]),
        ("queue.depth < 0", &["-1"]),
        ("queue.depth = 8", &[]),
    ] {
        let flags = ["--when", condition, "--cooldown=0", "--after=0"];
        let saved = watch_ended(&Sandbox::new(), script, &flags).json_lines();
        let expected: Vec<_> =
            expected.iter().map(|value| format!("`queue.depth` was {value}")).collect();
        assert_eq!(saved.iter().flat_map(reasons).collect::<Vec<_>>(), expected, "{condition}");
    }
}

#[test]
fn the_look_back_keeps_records_that_the_ring_has_overwritten() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let mut live = sandbox.start("scripted depth=7 checkpoint ticks=50000 alarm checkpoint");
    let mut rte = watch(&sandbox, &live.pid(), &["--when", "alarm fires", "--before", "1h"]);
    live.step();
    let saved = next_saved(&mut rte);
    assert_eq!(reasons(&saved), ["`alarm` fired"]);
    assert!(!sandbox.rte(&["dump", &live.pid()]).text().contains("queue.depth"));
    let stats = stats(&sandbox, &saved);
    assert_eq!(named(&stats["counters"], "queue.depth")["last"], 7);
    assert_eq!(named(&stats["events"], "alarm")["count"], 1);
}

#[test]
fn a_span_that_stays_open_is_saved_once_while_the_process_hangs() {
    for (script, name) in [("hang sleep=300 ticks=50000", "lock.wait"), ("stall", "task.stalled")] {
        let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
        let mut live = sandbox.start(&format!("scripted {script} checkpoint"));
        let condition = format!("{name} open > 100ms");
        let flags = ["--when", &condition, "--when", "* open > 1h", "--cooldown=0", "--before=1h"];
        let mut rte = watch(&sandbox, &live.pid(), &flags);
        let saved = next_saved(&mut rte);
        assert_eq!(reasons(&saved), [format!("`{name}` was open for over 100 ms")]);
        assert_eq!(named(&stats(&sandbox, &saved)["spans"], name)["unfinished"], 1);
        live.finish();
        rte.wait_for_error("has ended");
        rte.signal(libc::SIGINT);
        assert_eq!(rte.finish().json_lines().len(), 1);
    }
}

#[test]
fn a_span_that_was_open_too_long_before_the_oldest_record_is_still_saved() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let flags = ["--when", "lock.wait open > 1ms", "--after=0"];
    let saved = watch_ended(&sandbox, "hang sleep=50 ticks=50000 exit=1", &flags).json();
    assert_eq!(named(&stats(&sandbox, &saved)["spans"], "lock.wait")["unfinished"], 1);
}

#[test]
fn dies_matches_every_ending_except_a_clean_exit() {
    for (script, condition, expected) in [
        ("alarm", "dies", &[][..]),
        ("alarm", "exits", &["it exited with status 0"]),
        ("exit=3", "process dies", &["it exited with status 3"]),
        ("panic", "dies", &["a panic ended it"]),
    ] {
        let saved = watch_ended(&Sandbox::new(), script, &["--when", condition]).json_lines();
        assert_eq!(saved.iter().flat_map(reasons).collect::<Vec<_>>(), expected, "{script}");
    }
}

#[test]
fn a_pid_or_a_folder_is_watched_across_restarts() {
    for by_pid in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.start("scripted checkpoint").kill();
        let mut live = sandbox.start("scripted depth=0 hang checkpoint");
        let input = if by_pid { live.pid() } else { sandbox.rings().into() };
        let mut rte = watch(&sandbox, &input, &["--when", "dies", "--cooldown=0", "--before=1h"]);
        for restart in 1..=2 {
            live.kill();
            let saved = next_saved(&mut rte);
            assert_eq!(reasons(&saved), ["it died"]);
            assert_eq!(saved["moments"][0]["pid"].to_string(), live.pid());
            assert_eq!(
                named(&stats(&sandbox, &saved)["spans"], "lock.wait")["unfinished"],
                restart
            );
            rte.wait_for_error("waiting for a restart");
            live = sandbox.start("scripted hang checkpoint");
            rte.wait_for_error(&format!("watching scenario (pid {})", live.pid()));
        }
        rte.signal(libc::SIGINT);
        assert_eq!(rte.finish().json_lines().len(), 2);
    }
}

#[test]
fn watching_a_pid_ignores_other_programs_and_its_siblings() {
    let sandbox = Sandbox::new();
    let [mut sibling, mut live] = [(); 2].map(|()| sandbox.start("scripted checkpoint"));
    let mut rte = watch(&sandbox, &live.pid(), &["--when", "exits", "--cooldown=0"]);
    // Copy with `cp`: if this process wrote the file, another test's fork could still have it open
    // for writing, and running it would fail.
    Run::of(sandbox.command("cp").args([scenario_program(), "other"])).text();
    let mut other = sandbox.command(sandbox.path("other"));
    other.envs([("RUNTIME_EVENTS_START", "1"), ("RUNTIME_EVENTS_PRESERVE", "1")]).arg("kinds");
    Run::of(&mut other).text();
    sibling.kill();
    live.kill();
    assert_eq!(next_saved(&mut rte)["moments"][0]["pid"].to_string(), live.pid());
    rte.signal(libc::SIGINT);
    assert_eq!(rte.finish().json_lines().len(), 1);
}

#[test]
fn dies_does_not_match_a_program_that_rte_stopped() {
    let sandbox = Sandbox::new();
    let args = ["watch", "--when", "dies", "-o", "out"];
    let ended = sandbox.launch(&[&args[..], &["--for", "300ms"]].concat(), "scripted sleep=60000");
    assert_eq!(ended.text(), "");
    let crashed = sandbox.launch(&args, "scripted exit=3");
    assert_eq!(crashed.status, Some(3));
    assert!(crashed.stdout.starts_with("saved out/"), "{crashed:#?}");
    assert_eq!(files_in(&sandbox.path("out")).len(), 1);
}

#[test]
fn the_cooldown_is_per_condition_and_close_matches_share_a_file() {
    let flags = ["--when", "tick", "--when", "exits", "--after", "1m"];
    let run = watch_ended(&Sandbox::new(), "ticks=1000", &flags);
    let [saved] = &run.json_lines()[..] else { panic!("{run:#?}") };
    assert_eq!(reasons(saved), ["`tick` fired", "it exited with status 0"]);
    assert!(run.stderr.contains("held 999 more times"), "{run:#?}");

    for (cooldown, files) in [("1h", 1), ("10ms", 3)] {
        let flags = ["--when", "alarm", "--after", "0", "--cooldown", cooldown];
        let run = watch_ended(&Sandbox::new(), "alarm sleep=20 alarm sleep=20 alarm", &flags);
        assert_eq!(run.json_lines().len(), files);
    }
}

#[test]
fn the_size_cap_removes_only_the_oldest_of_its_own_files() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    let flags = ["--when", "alarm", "--max-size", "64K", "--before", "1h", "--after", "1h"];
    let save = || {
        let run = watch_ended(&sandbox, "ticks=200000 alarm ticks=200000", &flags);
        assert!(run.stderr.contains("look-back holds only"), "{run:#?}");
        assert!(run.stderr.contains("ends early"), "{run:#?}");
        let saved = run.json_lines().remove(0);
        assert_eq!(named(&stats(&sandbox, &saved)["events"], "alarm")["count"], 1);
        saved["path"].as_str().unwrap().to_owned()
    };
    fs::rename(sandbox.path(save()), sandbox.path("out/kept.rte")).unwrap();
    fs::write(sandbox.path("out/20000101T000000.000000Z-1-slow.rte"), "no recording").unwrap();
    let unrelated = files_in(&sandbox.path("out"));
    let (first, second) = (save(), save());
    assert!(!sandbox.path(&first).exists());
    let mut left = files_in(&sandbox.path("out"));
    left.retain(|file| !unrelated.contains(file));
    assert!(matches!(&left[..], [(name, ..=65536)] if second.ends_with(name)), "{left:?}");
    assert_eq!(files_in(&sandbox.path("out")).len(), 3);

    let own_input = ["watch", &second, "--when", "alarm", "-o", "out"];
    sandbox.rte(&own_input).assert_error(2, &["also being read"]);
}

#[test]
fn a_match_is_not_saved_twice_and_a_failed_save_does_not_end_the_watch() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    // The limit is 256 KiB. The first file needs over 800 kB, and the second only a few.
    let file = sandbox.record("scripted hang noise=100000 release sleep=50 depth=1");
    let args = ["watch", &file, "-o", "out", "--when=lock.wait > 1ns", "--when=queue.depth"];
    let args = [&args[..], &["--before=0", "--after=0"]].concat();
    let mut limited = sandbox.command("sh");
    limited.args(["-c", "ulimit -f 512 && exec \"$@\"", "sh"]).arg(rte_program()).args(&args);
    let run = Run::of(&mut limited);
    assert_eq!(run.status, Some(1));
    assert!(run.stderr.contains("file too large"), "{run:#?}");
    assert!(run.stdout.contains("`queue.depth` fired"), "{run:#?}");

    let before = files_in(&sandbox.path("out"));
    assert_eq!(sandbox.rte(&args).stderr.matches("; already saved in `out/").count(), 2);
    assert_eq!(files_in(&sandbox.path("out")), before);
}

#[test]
fn conditions_that_can_never_match_get_a_warning() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_FILTER", "-alarm");
    for (condition, phrase) in [
        ("db.qeury > 10ms", "did you mean `db.query`?"),
        ("zzz", "`rte list` shows the names"),
        ("db.query > 10", "is a span, so this condition cannot hold"),
        ("queue.depth open > 1s", "is a counter"),
        ("alarm", "switched off"),
        ("tick > 1", "`--filter` leaves out"),
    ] {
        let run = watch_ended(&sandbox, "query=0", &["--when", condition, "--filter=-tick"]);
        assert!(run.text().is_empty() && run.stderr.contains(phrase), "{run:#?}");
    }
    let run = watch_ended(&sandbox, "query=0", &["--when", "DB.* > 1h", "--when", "dies"]);
    assert!(!run.stderr.contains("warning"), "{run:#?}");
}

#[test]
fn a_bad_condition_lists_the_valid_forms() {
    let sandbox = Sandbox::new();
    let run = sandbox.rte(&["watch", sandbox.rings(), "-o", "out", "--when", "db.query slow"]);
    run.assert_error(
        2,
        &["`slow` is not a comparison", "'SPAN > 10ms'", "'EVENT fires'", "'dies'"],
    );
    assert!(!sandbox.path("out").exists());
}
