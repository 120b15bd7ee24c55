//! Long-running commands, while the processes that they follow start and exit.

use std::fs;

use crate::support::{Running, Sandbox, named, wait_until};

/// Whether `rte` is reading a ring file.
fn has_mapped(rte: &Running, file: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/maps", rte.pid())).unwrap().contains(file)
}

/// Runs a scenario while `rte` follows, waits until `rte` has closed its file, and returns its pid.
fn run_while_followed(sandbox: &Sandbox, rte: &Running, scenario: &str) -> String {
    let mut process = sandbox.start(scenario);
    let file = sandbox.ring_file(&process);
    wait_until("rte has found the process", || has_mapped(rte, &file));
    process.finish();
    wait_until("rte has closed the process", || !has_mapped(rte, &file));
    process.pid()
}

fn heap_kib(rte: &Running) -> i64 {
    let status = fs::read_to_string(format!("/proc/{}/status", rte.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Asserts that `rte` frees what it holds for each process, whose names alone take 200 KB.
/// `wait_until_ready` returns once `rte` skips no more backlog, and `settle` waits for any other
/// work that `rte` does for a pid.
#[track_caller]
fn assert_no_leak(
    args: &[&str],
    wait_until_ready: impl FnOnce(&mut Running),
    settle: impl Fn(&mut Running, &str),
) {
    // Make glibc return freed memory at once, so that spare heap cannot hide a leak.
    let sandbox = Sandbox::new()
        .with_env("MALLOC_ARENA_MAX", "1")
        .with_env("MALLOC_MMAP_THRESHOLD_", "16384")
        .with_env("MALLOC_TOP_PAD_", "0")
        .with_env("MALLOC_TRIM_THRESHOLD_", "0");
    let _staying = sandbox.start("stepper");
    let mut rte = sandbox.start_rte(&[args, &[sandbox.rings()]].concat());
    wait_until_ready(&mut rte);
    let sizes = [(); 30].map(|()| {
        let pid = run_while_followed(&sandbox, &rte, "own-counters 2000");
        settle(&mut rte, &pid);
        heap_kib(&rte)
    });
    let after_warm_up = &sizes[4..];
    let mut growth: Vec<_> = after_warm_up.windows(2).map(|pair| pair[1] - pair[0]).collect();
    growth.sort();
    // A leak grows with every process. Each of two tables may be resized once, which adds up to 1 MiB.
    let (median_kib, total_kib) = (growth[growth.len() / 2], growth.iter().sum::<i64>());
    assert!(median_kib < 40 && total_kib < 3072, "heap in KiB after each process: {sizes:?}");
}

#[test]
fn dump_keeps_nothing_of_ended_processes() {
    assert_no_leak(&["dump", "--follow", "-o", "dump.txt"], |_| {}, |_, _| {});
}

#[test]
fn record_keeps_nothing_of_ended_processes() {
    assert_no_leak(&["record", "-o", "run.rte"], |_| {}, |_, _| {});
}

#[test]
fn watch_keeps_nothing_of_ended_processes() {
    assert_no_leak(&["watch", "--when", "dies", "-o", "out", "--memory", "64K"], |_| {}, |_, _| {});
}

#[test]
fn top_keeps_nothing_of_ended_processes_once_they_leave_its_history() {
    let wait_until_ready = |top: &mut Running| _ = top.wait_for("time_ns");
    assert_no_leak(&["top", "--json", "--interval", "10ms"], wait_until_ready, |top, pid| {
        top.wait_for(&format!("own.{pid}.{:0100}", 1999));
        (0..60).for_each(|_| _ = top.wait_for("time_ns"));
    });
}

#[test]
fn a_recording_keeps_successive_processes_apart() {
    let sandbox = Sandbox::new();
    let mut rte = sandbox.start_rte(&["record", "-o", "run.rte", sandbox.rings()]);
    let pids = [5, 3, 9].map(|ticks| {
        run_while_followed(&sandbox, &rte, &format!("scripted ticks={ticks} checkpoint"))
    });
    rte.signal(libc::SIGINT);
    rte.wait().text();

    let stats = sandbox.rte(&["stats", "--json", "run.rte"]).json();
    let processes = stats["processes"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(processes.map(|process| process["pid"].to_string())), pids);
    assert_eq!(named(&stats["counters"], "tick")["count"], 17);
    assert_eq!((&stats["lost"], &stats["threads"]), (&0.into(), &3.into()));
}

#[test]
fn watch_does_not_confuse_a_new_event_with_one_of_an_ended_process() {
    let sandbox = Sandbox::new();
    let mut rte = sandbox.start_rte(&["watch", sandbox.rings(), "--when", "alarm", "-o", "out"]);
    rte.wait_for_error("watching for when");
    for _ in 0..4 {
        run_while_followed(&sandbox, &rte, "own-counters 50");
    }
    let pid = run_while_followed(&sandbox, &rte, "scripted alarm checkpoint");
    rte.signal(libc::SIGINT);
    let run = rte.wait();
    assert!(run.text().contains(&format!("(pid {pid}): `alarm` fired")), "{run:#?}");
}

#[test]
fn watch_reports_a_death_once_even_if_the_file_is_renamed() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.start("stepper");
    let file = sandbox.ring_file(&first);
    let flags = ["--when", "dies", "-o", "out", "--after", "0", "--cooldown", "0"];
    let mut rte = sandbox.start_rte(&[&["watch", &first.pid()], &flags[..]].concat());
    rte.wait_for_error("note: watching scenario");
    first.kill();
    rte.wait_for("it died");
    fs::rename(&file, file.replace(".events", ".1.events")).unwrap();
    run_while_followed(&sandbox, &rte, "stepper");
    rte.signal(libc::SIGINT);
    let run = rte.wait();
    assert_eq!(run.stderr.matches("note: watching scenario").count(), 2, "{run:#?}");
}

#[test]
fn warnings_include_processes_that_have_been_closed() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_MAX_THREADS", "1");
    let mut rte = sandbox.start_rte(&["dump", "--follow", sandbox.rings()]);
    for _ in 0..2 {
        run_while_followed(&sandbox, &rte, "hang 0");
    }
    rte.signal(libc::SIGINT);
    let run = rte.wait();
    assert!(run.stderr.contains("2 threads got no ring"), "{}", run.stderr);
}
