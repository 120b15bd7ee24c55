//! Each kind of `SOURCE` argument, and the errors for one that cannot be read.

use std::fs::{self, File};

use crate::support::{Run, Sandbox, named};

#[test]
fn a_pid_a_file_and_a_folder_read_the_current_ring_contents() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    live.step();
    for input in [&live.pid(), &sandbox.ring_file(&live), sandbox.rings()] {
        let stats = sandbox.rte(&["stats", "--json", input]).json();
        assert_eq!(named(&stats["counters"], "step")["count"], 2, "{input}");
        assert_eq!(named(&stats["spans"], "session")["unfinished"], 1, "{input}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_pid_is_found_in_any_folder() {
    let theirs = Sandbox::new();
    let live = theirs.start("stepper");
    assert_eq!(Sandbox::new().rte(&["stats", "--json", &live.pid()]).json()["records"], 4);
}

#[test]
fn a_followed_pid_is_read_until_it_ends() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    let mut rte = sandbox.start_rte(&["dump", "--follow", &live.pid()]);
    rte.wait_for("step 0");
    live.step();
    rte.wait_for("step 1");
    live.finish();
    let run = rte.finish();
    assert!(run.text().contains("step 7") && run.text().contains("end       session"), "{run:#?}");
}

#[test]
fn a_time_limit_ends_reading_and_leaves_the_process_alone() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    assert_eq!(
        sandbox.rte(&["stats", "--json", "--for", "20 ms", &live.pid()]).json()["records"],
        4
    );
    live.step();
}

#[test]
fn a_folder_is_followed_across_restarts() {
    let sandbox = Sandbox::new();
    let mut rte = sandbox.start_rte(&["dump", "--follow", "--json", sandbox.rings()]);
    for _ in 0..3 {
        let mut live = sandbox.start("stepper");
        rte.wait_for(&format!("\"pid\":{},", live.pid()));
        live.kill();
    }
    rte.signal(libc::SIGINT);
    assert_eq!(rte.finish().json_lines().iter().filter(|line| line["name"] == "step").count(), 3);
}

#[test]
fn a_filter_selects_records() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    let names = |filter| {
        let lines = sandbox.rte(&["dump", "--json", "--filter", filter, &file]).json_lines();
        lines.iter().map(|line| line["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(names("-*,http.*"), ["http.status", "http.done"]);
    assert_eq!(names("http.*, -http.done"), ["http.status"]);
    let run = sandbox.rte(&["dump", "--filter", "htpp.*", &file]);
    assert!(run.text().is_empty() && run.stderr.contains("matched no record"), "{run:#?}");
}

#[test]
fn each_mistake_gets_one_line_with_the_next_step() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("notes.txt"), "plain text\n".repeat(500)).unwrap();
    let cases: &[(&[&str], i32, &[&str])] = &[
        (&["stats", "gone.events"], 1, &["`gone.events`", "does not exist", "; "]),
        (&["stats", "notes.txt"], 1, &["`notes.txt`", "ring file", "; "]),
        (&["stats", "4194305"], 1, &["no such process", "rte ps"]),
        (
            &["stats", &std::process::id().to_string()],
            1,
            &["not recording", "RUNTIME_EVENTS_START"],
        ),
        (&["stats", "."], 1, &["no ring file", "--follow"]),
        (&["stats", "--", "no-such-program"], 1, &["cannot run `no-such-program`", "./"]),
        (&["stats", "-o", "no/folder", "--", "true"], 1, &["cannot write `no/folder`"]),
        (&["stats", "sh"], 2, &["it is a program", "`-- sh`"]),
        (&["stats", "--filter", "--json", "1"], 2, &["--filter", "'http.*'"]),
        (&["stats"], 2, &["no source", "-- COMMAND"]),
        (&["stats", "notes.txt", "--", "true"], 2, &["cannot both"]),
        (&["stats", "--folow", "1"], 2, &["--folow", "--follow", "rte stats --help"]),
        (&["stats", "--for", "10", "1"], 2, &["--for", "10ms"]),
        (&["stats", "--ocaml", "4.14", "1"], 2, &["OCaml 5"]),
        (&["stast"], 2, &["'stats'", "rte --help"]),
        (&["disable", "1"], 2, &["GLOB", "rte disable --help"]),
    ];
    for (args, status, phrases) in cases {
        sandbox.rte(args).assert_error(*status, phrases);
    }
}

#[test]
fn a_bad_file_in_a_folder_is_skipped_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.record("kinds");
    fs::write(format!("{}/1.events", sandbox.rings()), "plain text\n".repeat(500)).unwrap();
    let run = sandbox.rte(&["stats", "--json", sandbox.rings()]);
    assert_eq!(run.json()["records"], 7);
    assert!(run.stderr.starts_with("warning: ") && run.stderr.contains("1.events"), "{run:#?}");
}

#[test]
fn a_file_truncated_while_it_is_read_is_an_error() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("stepper");
    let file = sandbox.ring_file(&live);
    let mut rte = sandbox.start_rte(&["dump", "--follow", &file]);
    rte.wait_for("cache.miss");
    File::options().write(true).open(&file).unwrap().set_len(0).unwrap();
    rte.finish().assert_error(1, &[&file, "truncated"]);
}

#[test]
fn threads_without_a_ring_are_reported() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_MAX_THREADS", "1");
    let run = sandbox.rte(&["stats", "--json", &sandbox.record("threads")]);
    let stats = run.json();
    assert_eq!(
        stats["records"].as_u64().unwrap() + stats["loss"]["dropped"].as_u64().unwrap(),
        4000
    );
    assert!(run.stderr.contains("3 threads got no ring"), "{run:#?}");
    assert!(run.stderr.contains("RUNTIME_EVENTS_MAX_THREADS"), "{run:#?}");
    assert!(sandbox.rte(&["ps"]).text().contains("3 threads without a ring"));
}

#[test]
fn refused_events_are_reported() {
    let run = Sandbox::new().launch(&["stats", "--json"], "many-names");
    // The events that are compiled into `scenario` take some of the room.
    assert!(run.json()["records"].as_u64() > Some(7000));
    assert!(run.stderr.contains("did not fit in the file, which holds 8,192"), "{}", run.stderr);
}

#[test]
#[cfg(target_os = "linux")]
fn a_ring_file_gets_a_warning_only_if_it_is_on_disk() {
    for parent in [env!("CARGO_TARGET_TMPDIR"), "/dev/shm"] {
        let rings = tempfile::tempdir_in(parent).unwrap();
        let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_DIR", rings.path().to_str().unwrap());
        let file_system = Run::of(sandbox.command("stat").args(["-f", "-c", "%T", parent]));
        let live = sandbox.start("stepper");
        let run = sandbox.rte(&["stats", &live.pid()]);
        assert_eq!(run.stderr.contains("is on disk"), file_system.text() != "tmpfs\n", "{run:#?}");
    }
}
