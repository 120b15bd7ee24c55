//! Inputs with many threads, processes or files, and the remedies that `rte` prints for them.

use std::fs;
use std::os::unix::fs::FileExt;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, named, rte_program, scenario_program};

/// Runs `rte ARGS` in a shell, after `ulimit LIMIT`. In `args`, `$1` runs a scenario.
fn rte_limited(sandbox: &Sandbox, limit: &str, args: &str) -> Run {
    let script = format!(r#"ulimit {limit} && exec "$0" {args}"#);
    Run::of(
        sandbox.command("bash").args(["-c", &script]).arg(rte_program()).arg(scenario_program()),
    )
}

fn workers(run: &Run) -> Value {
    named(&run.json()["spans"], "worker")["count"].clone()
}

#[test]
fn a_launched_program_records_all_its_threads() {
    let run = Sandbox::new().launch(&["stats", "--json"], "many-threads 200");
    assert_eq!((workers(&run), &*run.stderr), (200.into(), ""));
}

#[test]
fn a_file_size_limit_that_suits_the_program_alone_suits_it_when_launched() {
    let run =
        rte_limited(&Sandbox::new(), "-f 1200000", r#"stats --json -- "$1" many-threads 200"#);
    assert_eq!((workers(&run), &*run.stderr), (200.into(), ""));
}

/// Asserts that some of 40 threads go without a ring, launched or not, until `remedy` is applied.
fn assert_remedy_works(settings: &[(&str, &str)], remedy: (&str, &str), advice: &str) {
    let runs = |settings: &[(&str, &str)]| {
        let sandbox = settings.iter().fold(Sandbox::new(), |sandbox, (name, value)| {
            sandbox.with_env(&format!("RUNTIME_EVENTS_{name}"), value)
        });
        let launched = sandbox.launch(&["stats", "--json"], "many-threads 40");
        [launched, sandbox.rte(&["stats", "--json", &sandbox.record("many-threads 40")])]
    };
    for run in runs(settings) {
        assert!(run.stderr.contains("got no ring") && run.stderr.contains(advice), "{run:#?}");
        assert_eq!(run.stderr.matches("raise").count(), 1, "{run:#?}");
    }
    for run in runs(&[settings, &[remedy]].concat()) {
        assert_eq!((workers(&run), &*run.stderr), (40.into(), ""));
    }
}

#[test]
fn the_remedy_for_threads_without_a_ring_names_the_limit_that_was_reached() {
    let few_rings = [("RING_SIZE", "512M"), ("MAX_THREADS", "8")];
    assert_remedy_works(&few_rings, ("MAX_THREADS", "48"), "raise RUNTIME_EVENTS_MAX_THREADS");
    let little_storage = [("MAX_BYTES", "256K")];
    assert_remedy_works(&little_storage, ("MAX_BYTES", "8M"), "raise RUNTIME_EVENTS_MAX_BYTES");
}

/// Threads that start together race for the storage, and the one that took the last ring may win.
#[test]
fn storage_is_the_remedy_even_if_the_last_ring_got_some() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_MAX_BYTES", "256K");
    let path = sandbox.record("many-threads 40");
    let file = fs::File::options().read(true).write(true).open(&path).unwrap();
    let [rings, header_bytes, headers] = [1, 2, 5].map(|word| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, word * 8).unwrap();
        u64::from_le_bytes(bytes)
    });
    let (rings_used, reserved_in_last) = (24 * 8, headers + (rings - 1) * header_bytes + 6 * 8);
    file.write_all_at(&rings.to_le_bytes(), rings_used).unwrap();
    file.write_all_at(&1024_u64.to_le_bytes(), reserved_in_last).unwrap();
    let stderr = sandbox.rte(&["stats", &path]).stderr;
    assert!(stderr.contains("records; raise RUNTIME_EVENTS_MAX_BYTES"), "{stderr}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs `ulimit -d` to cover all allocations")]
fn processes_with_thousands_of_events_are_recorded_and_read_in_little_memory() {
    let sandbox = Sandbox::new();
    rte_limited(&sandbox, "-d 30000", r#"record -o run.rte -- "$1" many-forks 16 7000"#).text();
    let run = rte_limited(&sandbox, "-d 30000", "stats --json run.rte");
    let stats = run.json();
    assert_eq!((stats["processes"].as_array().unwrap().len(), &*run.stderr), (17, ""));
    assert_eq!(json!([stats["records"], stats["lost"]]), json!([32, 0]));
    let list = rte_limited(&sandbox, "-d 30000", "list run.rte");
    assert_eq!(list.text().matches("depth.4711 ").count(), 17);
}

#[test]
fn a_folder_may_hold_more_files_than_rte_may_keep_open() {
    let sandbox = Sandbox::new();
    let first = sandbox.record("many-forks 40 2");
    let mut live = sandbox.start("stepper");
    // The name sorts last, so that this file is one of those that are not kept open.
    fs::rename(sandbox.ring_file(&live), format!("{}/live.events", sandbox.rings())).unwrap();
    fs::remove_file(first).unwrap();
    fs::create_dir(sandbox.path("saved")).unwrap();
    for (number, file) in fs::read_dir(sandbox.rings()).unwrap().enumerate() {
        let (file, saved) = (file.unwrap().path(), format!("saved/{number}.rte"));
        sandbox.rte(&["snapshot", "-o", &saved, file.to_str().unwrap()]).text();
    }
    for folder in [sandbox.rings(), "saved"] {
        let run = rte_limited(&sandbox, "-n 24", &format!("stats --json {folder}"));
        assert_eq!(named(&run.json()["counters"], "depth.1")["count"], 40, "{run:#?}");
        let stack = rte_limited(&sandbox, "-n 24", &format!("stack --json {folder}")).json();
        let processes = stack["processes"].as_array().unwrap();
        let running = processes.iter().filter(|process| process["state"] == "running");
        assert_eq!((processes.len(), running.count(), &*run.stderr), (41, 1, ""));
    }
    live.kill();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs `ulimit -v`")]
fn files_that_cannot_all_be_mapped_at_once_are_read_in_turn() {
    let sandbox = Sandbox::new();
    let run = rte_limited(&sandbox, "-v 3000000", r#"stats --json -- "$1" many-forks 20 2"#);
    assert_eq!(named(&run.json()["counters"], "depth.1")["count"], 20, "{run:#?}");

    sandbox.record("many-forks 20 2");
    let run = rte_limited(&sandbox, "-v 3000000", &format!("stats {}", sandbox.rings()));
    assert!(run.stderr.contains("`ulimit -v`") && !run.stderr.contains("damaged"), "{run:#?}");
}
