//! `rte record` and `rte snapshot`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use crate::support::{
    Run, Sandbox, example, named, number, open_terminal, rte_program, scenario_program, wait_until,
};

/// The names and sizes of the files in a folder, sorted.
pub fn files_in(folder: &Path) -> Vec<(String, u64)> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let described = entries.filter_map(|entry| {
        Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?.len()))
    });
    let mut files: Vec<_> = described.collect();
    files.sort();
    files
}

fn stats(sandbox: &Sandbox, files: &[&str]) -> Value {
    sandbox.rte(&[&["stats", "--json"], files].concat()).json()
}

#[test]
fn the_file_example_takes_at_most_five_bytes_a_record() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/../runtime-events-core/src");
    // Save after the run: following it would add a chunk every second, and so depend on timing.
    let file = sandbox.record_program(example("files"), &["--repeat", "20", sources]);
    sandbox.rte(&["record", "-o", "run.rte", &file]).text();
    let stats = stats(&sandbox, &["run.rte"]);
    assert_eq!(stats["lost"], 0);
    let bytes = fs::metadata(sandbox.path("run.rte")).unwrap().len();
    assert!(bytes <= 5 * number(&stats["records"]), "{bytes} bytes for {}", stats["records"]);
}

#[test]
fn commands_give_the_same_results_on_a_recording_as_on_the_ring_file() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let mut killed = sandbox.start("scripted hang stall ticks=20000 query=2 alarm checkpoint");
    killed.kill();
    let ended = ["kinds", "futures", "threads", "phases", "deep-wrap 70", "scripted hang panic"];
    let files = ended.map(|scenario| sandbox.record(scenario));
    for file in files.iter().chain([&sandbox.ring_file(&killed)]) {
        sandbox.rte(&["snapshot", "-o", "now.rte", file]).text();
        for command in READING_COMMANDS {
            let command: Vec<_> = command.split(' ').collect();
            let [on_rings, on_recording] =
                [file, "now.rte"].map(|input| sandbox.rte(&[&command[..], &[input]].concat()));
            // Only a ring file says which folder to watch.
            let [on_rings, on_recording] =
                [&on_rings, &on_recording].map(|run| run.text().split("rte watch ").next());
            assert_eq!(on_rings, on_recording, "{command:?} on {file}");
        }
    }
}

const READING_COMMANDS: &[&str] = &[
    "dump",
    "dump --json",
    "stats",
    "stats --json",
    "top --json",
    "list",
    "list --json",
    "stack",
    "stack --json",
    "explain",
    "explain --json",
    "gc-stats --json",
    "export -o - --format json",
    "export -o - --format folded",
    "export -o - --format pftrace",
];

#[test]
fn record_follows_with_or_without_the_flag_and_snapshot_does_not() {
    for flags in [&[][..], &["--follow"]] {
        let sandbox = Sandbox::new();
        let mut live = sandbox.start("scripted ticks=3 checkpoint ticks=4");
        let mut rte =
            sandbox.start_rte(&[&["record", "-o", "run.rte", &live.pid()], flags].concat());
        sandbox.rte(&["snapshot", "-o", "now.rte", &live.pid()]).text();
        wait_until("rte records", || {
            fs::metadata(sandbox.path("run.rte")).is_ok_and(|file| file.len() > 0)
        });
        live.finish();
        let run = rte.finish();
        assert!(
            run.text().is_empty() && run.stderr.starts_with("note: saved 9 records"),
            "{run:#?}"
        );
        assert_eq!(named(&stats(&sandbox, &["now.rte"])["counters"], "tick")["count"], 3);
        assert_eq!(named(&stats(&sandbox, &["run.rte"])["counters"], "tick")["count"], 7);
    }
}

#[test]
fn an_interrupt_completes_the_file_and_a_kill_keeps_what_was_flushed() {
    for (signal, is_cut_off) in [(libc::SIGINT, false), (libc::SIGKILL, true)] {
        let sandbox = Sandbox::new();
        let mut live = sandbox.start("scripted checkpoint hang ticks=5 checkpoint");
        let mut rte = sandbox.start_rte(&["record", "-o", "run.rte", &live.pid()]);
        let has = |text| sandbox.rte(&["dump", "run.rte"]).stdout.contains(text);
        wait_until("rte records", || has("start-up"));
        live.step();
        wait_until("a chunk that is far from full is flushed", || has("tick 4"));
        rte.signal(signal);
        rte.finish();
        let run = sandbox.rte(&["stats", "--json", "run.rte"]);
        assert_eq!(run.json()["records"], 8);
        assert_eq!(run.stderr.contains("was cut off"), is_cut_off, "{run:#?}");
    }
}

#[test]
fn a_full_disk_is_reported_and_the_partial_file_is_readable() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    let file = sandbox.record("scripted ticks=400000");
    sandbox.rte(&["snapshot", "-o", "whole.rte", &file]).text();
    let blocks = fs::metadata(sandbox.path("whole.rte")).unwrap().len() * 3 / 4 / 512;
    let script = format!("ulimit -f {blocks} && exec \"$0\" record -o run.rte \"$1\"");
    let run = Run::of(sandbox.command("sh").args(["-c", &script]).arg(rte_program()).arg(&file));
    run.assert_error(1, &["cannot write `run.rte`", "file too large", "cut off after"]);

    let read = sandbox.rte(&["stats", "--json", "run.rte"]);
    assert!(read.stderr.contains("was cut off"), "{read:#?}");
    let (stats, message) = (read.json(), run.stderr.replace(',', ""));
    assert!(message.contains(&format!("after {} records", stats["records"])), "{message}");
    let ticks = named(&stats["counters"], "tick");
    assert_eq!(number(&ticks["max"]) + 1, number(&ticks["count"]));
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let sandbox = Sandbox::new().with_env("TERM", "xterm");
    let args = ["record", "-o", "run.rte", "--", scenario_program(), "kinds"];
    let piped = sandbox.rte(&args).stderr;
    assert!(piped.starts_with("note: saved 7 records") && piped.lines().count() == 1, "{piped}");

    let (screen, terminal) = open_terminal();
    assert!(sandbox.command(rte_program()).args(args).stderr(terminal).status().unwrap().success());
    let shown = BufReader::new(screen).lines().next().unwrap().unwrap();
    let (progress, summary) = shown.rsplit_once("\r\x1b[K").expect("the line is erased");
    assert!(
        progress.contains("recording for ") && summary.contains("saved 7 records"),
        "{shown:?}"
    );
}

#[test]
fn rotation_keeps_the_newest_parts_under_the_cap_and_each_is_readable() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    let file = sandbox.record("scripted hang ticks=600000");
    let unrelated = ["run.part-000001.rte", "run.part-2.rte", "run.old.rte"];
    fs::write(sandbox.path(unrelated[0]), "no recording").unwrap();
    for name in &unrelated[1..] {
        sandbox.rte(&["snapshot", "-o", name, &file]).text();
    }
    let untouched = files_in(&sandbox.path(""));
    // The second run rotates out the first run's parts.
    for _ in 0..2 {
        sandbox.rte(&["record", "-o", "run.rte", "--max-size", "64K", &file]).text();
        let (others, ours): (Vec<_>, Vec<_>) =
            files_in(&sandbox.path("")).into_iter().partition(|file| unrelated.contains(&&*file.0));
        assert_eq!(others, untouched);
        let bytes: u64 = ours.iter().map(|(_, bytes)| bytes).sum();
        assert!((32 << 10..=64 << 10).contains(&bytes) && ours.len() > 2, "{ours:?}");

        let names: Vec<_> = ours.iter().map(|(name, _)| name.as_str()).collect();
        let together = stats(&sandbox, &names);
        assert_eq!(number(&together["records"]) + number(&together["lost"]), 600_004);
        let ticks = named(&together["counters"], "tick");
        assert_eq!(number(&ticks["min"]) + number(&ticks["count"]), 600_000);
        let alone = names.iter().map(|name| {
            let run = sandbox.rte(&["stats", "--json", name]);
            assert!(!run.stderr.contains("warning"), "{run:#?}");
            number(&run.json()["records"])
        });
        assert_eq!(alone.sum::<u64>(), together["records"]);
    }
}

#[test]
fn a_followed_folder_includes_every_restart_but_not_the_output_file() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "16M");
    let output = format!("{}/run.rte", sandbox.rings());
    let mut rte = sandbox.start_rte(&["record", "-o", &output, sandbox.rings()]);
    for _ in 0..3 {
        sandbox.record("kinds");
    }
    wait_until("all are saved", || sandbox.rte(&["stats", &output]).stdout.contains("21 records"));
    rte.signal(libc::SIGINT);
    rte.finish().text();
    let stats = stats(&sandbox, &[&output]);
    assert_eq!((stats["processes"].as_array().unwrap().len(), number(&stats["records"])), (3, 21));
}

#[test]
fn inputs_and_ring_files_are_never_overwritten() {
    let sandbox = Sandbox::new();
    let (file, other) = (sandbox.record("kinds"), sandbox.record("kinds"));
    sandbox.rte(&["snapshot", "-o", "run.part-000001.rte", &file]).text();
    std::os::unix::fs::symlink("run.part-000001.rte", sandbox.path("link")).unwrap();
    let before = files_in(&sandbox.path(""));
    for (args, phrase) in [
        (&["snapshot", "-o", &file, &file][..], "also being read"),
        (&["record", "-o", "link", "run.part-000001.rte"], "also being read"),
        (&["record", "-o", "run.rte", "--max-size", "1M", "."], "also being read"),
        (&["snapshot", "-o", &other, &file], "it is a ring file"),
        (&["record", "-o", "-", "--max-size", "1M", &file], "not a plain file"),
        (&["record", "-o", "run.rte", "--max-size", "100", &file], "at least 64K"),
    ] {
        sandbox.rte(args).assert_error(2, &[phrase]);
    }
    let unlaunchable = ["record", "-o", "run.part-000001.rte", "--", "./missing"];
    sandbox.rte(&unlaunchable).assert_error(1, &["cannot run"]);
    assert_eq!(files_in(&sandbox.path("")), before);
    assert_eq!(stats(&sandbox, &[&file, &other])["records"], 14);
}

#[test]
fn a_recording_can_be_written_to_standard_output() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    let output = sandbox.command(rte_program()).args(["snapshot", "-o", "-", &file]).output();
    fs::write(sandbox.path("piped.rte"), output.unwrap().stdout).unwrap();
    assert_eq!(stats(&sandbox, &["piped.rte"]), stats(&sandbox, &[&file]));
}
