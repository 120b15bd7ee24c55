//! Recording and reading without `/proc`, from the ring folder, the files' locks and the pids alone.

use std::path::Path;
use std::time::Duration;
use std::{fs, io, mem, ptr, thread};

use runtime_events::{Cursor, ErrorKind};
use serde_json::json;

use crate::support::{OcamlFixture, Running, Sandbox, named, scenario_program};

/// Runs `test` on a thread for which `/proc` is empty, as it is for the programs that it starts.
fn without_proc(test: impl FnOnce(Sandbox) + Send + 'static) {
    let check = |status| assert_eq!(status, 0, "{}", io::Error::last_os_error());
    let run = move || {
        // SAFETY: each pointer is null or a C string. The thread first gets mounts of its own.
        unsafe {
            check(libc::unshare(libc::CLONE_NEWNS));
            let private = libc::MS_REC | libc::MS_PRIVATE;
            check(libc::mount(ptr::null(), c"/".as_ptr(), ptr::null(), private, ptr::null()));
            let tmpfs = c"tmpfs".as_ptr();
            check(libc::mount(tmpfs, c"/proc".as_ptr(), tmpfs, libc::MS_RDONLY, ptr::null()));
        }
        assert!(!Path::new("/proc/self").exists());
        test(Sandbox::new());
    };
    thread::spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

/// Kills a program, and returns once it has exited. It is not reaped, so it keeps its pid.
fn make_zombie(program: &mut Running) {
    program.signal(libc::SIGKILL);
    let (pid, options) = (program.pid().parse().unwrap(), libc::WEXITED | libc::WNOWAIT);
    // SAFETY: zeros are a valid `siginfo_t`, and it is valid for writes.
    assert_eq!(unsafe { libc::waitid(libc::P_PID, pid, &mut mem::zeroed(), options) }, 0);
}

/// A running program that does not record.
fn start_idle(sandbox: &Sandbox) -> Running {
    let mut program = Running::start(sandbox.command(scenario_program()).arg("stepper"));
    program.wait_for_checkpoint();
    program
}

fn steps(sandbox: &Sandbox, source: &str) -> u64 {
    let stats = sandbox.rte(&["stats", "--json", source]).json();
    named(&stats["counters"], "step")["count"].as_u64().unwrap()
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn ps_shows_each_state_and_clean_keeps_the_running() {
    without_proc(|sandbox| {
        let live = sandbox.start("stepper");
        sandbox.start("stepper").kill();
        let mut zombie = sandbox.start("stepper");
        make_zombie(&mut zombie);
        sandbox.record("echo 0");
        assert_eq!(sandbox.process_states(&[]), json!(["running", "dead", "dead", "exited"]));
        assert_eq!(sandbox.process_states(&[&zombie.pid()]), json!(["dead"]));

        assert!(sandbox.rte(&["clean"]).text().contains("removed 3 files"));
        let listed = &sandbox.rte(&["ps", "--json"]).json()["processes"][0];
        assert_eq!(listed["pid"].to_string(), live.pid());
        assert_eq!(listed["program"], "scenario");
    });
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_pid_leads_to_its_threads_and_their_whole_names() {
    without_proc(|sandbox| {
        for (scenario, thread) in
            [("hang 1", "flusher"), ("long-thread-name", "tokio-runtime-worker-1")]
        {
            let live = sandbox.start(scenario);
            let stack = sandbox.rte(&["stack", "--json", &live.pid()]).json();
            let threads = stack["processes"][0]["threads"].as_array().unwrap();
            assert!(threads.iter().any(|listed| listed["thread"] == thread), "{stack:#}");
        }
    });
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_pid_without_a_file_is_explained() {
    without_proc(|sandbox| {
        let elsewhere = Sandbox::new();
        let live = elsewhere.start("stepper");
        let advice = ["no ring file in RUNTIME_EVENTS_DIR", "set that variable to its folder"];
        sandbox.rte(&["stats", &live.pid()]).assert_error(1, &advice);
        assert_eq!(steps(&elsewhere, &live.pid()), 1);

        let mut zombie = start_idle(&sandbox);
        make_zombie(&mut zombie);
        sandbox.rte(&["stats", &zombie.pid()]).assert_error(1, &["there is no such process"]);
        let error = Cursor::attach_timeout(zombie.pid().parse().unwrap(), Duration::MAX);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::NotFound);
    });
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn switches_reach_the_running_process_and_not_an_earlier_one_with_its_pid() {
    without_proc(|sandbox| {
        let earlier = sandbox.record("stepper");
        let mut live = sandbox.start("stepper");
        let pid = live.pid();
        fs::rename(earlier, format!("{}/{pid}.1.events", sandbox.rings())).unwrap();
        for (command, expected) in [
            (&["disable", &pid, "step"][..], 1),
            (&["enable", &pid, "step"], 2),
            (&["pause", &pid], 2),
            (&["resume", &pid], 3),
        ] {
            sandbox.rte(command).text();
            live.step();
            assert_eq!(steps(&sandbox, &pid), expected, "{command:?}");
        }
        live.kill();
        assert_eq!(sandbox.process_states(&[&pid]), json!(["exited", "dead"]));
    });
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn following_ends_when_the_process_exits_or_becomes_a_zombie() {
    without_proc(|sandbox| {
        for (is_killed, expected) in [(false, 8), (true, 1)] {
            let mut live = sandbox.start("stepper");
            let follow = ["dump", "--json", "--follow", "--filter", "step", &live.pid()];
            let mut dump = sandbox.start_rte(&follow);
            dump.wait_for("step");
            if is_killed {
                make_zombie(&mut live);
            } else {
                live.finish().text();
            }
            assert_eq!(dump.wait().json_lines().len(), expected);
        }
    });
}

/// OCaml takes no lock, so only the pid shows whether the program runs.
#[test]
#[ignore = "needs root, for a mount namespace"]
fn an_ocaml_file_ends_with_its_pid() {
    without_proc(|sandbox| {
        let mut program = start_idle(&sandbox);
        let file = OcamlFixture::load().save(&sandbox);
        fs::copy(file, sandbox.ring_file(&program)).unwrap();
        assert_eq!(sandbox.process_states(&[&program.pid()]), json!(["running"]));
        make_zombie(&mut program);
        assert_eq!(sandbox.process_states(&[&program.pid()]), json!(["exited"]));
    });
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_launch_is_read_whole_and_its_output_file_replaces_the_last() {
    without_proc(|sandbox| {
        for records in [1000, 10] {
            sandbox.launch(&["record", "-o", "run.rte"], &format!("flood {records}")).text();
            assert_eq!(steps(&sandbox, "run.rte"), records);
        }
        assert_eq!(sandbox.launch(&["dump"], "echo 3").status, Some(3));

        let mut command = sandbox.command(scenario_program());
        let (mut child, cursor) = Cursor::launch(command.args(["flood", "1000"])).unwrap();
        let names = cursor.follow().map(|record| record.unwrap().name().to_owned());
        assert_eq!(names.filter(|name| name == "step").count(), 1000);
        assert!(child.wait().unwrap().success());
        assert_eq!(sandbox.files_left(), 0);
    });
}

/// On Linux a child's peak starts from its parent's, so it says nothing of a smaller child.
#[test]
#[ignore = "needs root, for a mount namespace"]
fn the_peak_memory_of_rte_is_not_given_as_that_of_a_launched_program() {
    without_proc(|sandbox| {
        let file = OcamlFixture::load().save(&sandbox);
        let script = r#"cd "$RUNTIME_EVENTS_DIR" && cp "$0" new && mv new $$.events"#;
        let report = sandbox.rte(&["gc-stats", "--json", "--", "sh", "-c", script, &file]).json();
        assert!(report["pauses"]["count"].as_u64() > Some(0), "{report:#}");
        assert_eq!(report["peak_rss_bytes"], json!(null));
    });
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn what_needs_proc_says_so() {
    without_proc(|sandbox| {
        let mut live = sandbox.start("other-crates");
        let stack = sandbox.rte(&["stack", "--stacks", &live.pid()]);
        assert!(stack.text().contains("order.place"), "{stack:#?}");
        assert!(stack.stderr.contains("/proc is missing; mount it"), "{stack:#?}");

        // The scenario goes on to call `Cursor::current`.
        fs::remove_file(sandbox.ring_file(&live)).unwrap();
        let run = live.finish();
        assert!(run.stderr.contains("without /proc, create the cursor before"), "{run:#?}");
    });
}
