//! A reader and a writer whose time namespaces give them different monotonic clocks.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Run, Running, Sandbox, named, number, peers, rte_program, scenario_program};

/// No test runs for this long, and the namespaces differ by more.
const HOUR_NS: u64 = 3_600_000_000_000;
const AHEAD_SECS: i64 = 100_000;

/// A command whose monotonic clock is this far ahead of the host's.
fn shifted(sandbox: &Sandbox, secs: i64, program: impl AsRef<OsStr>) -> Command {
    let mut command = sandbox.command(peers::system("unshare").get_program());
    command.args(["--time", "--fork", "--kill-child", &format!("--monotonic={secs}")]).arg(program);
    command
}

/// Starts a scenario, and returns it with its pid.
fn start(sandbox: &Sandbox, secs: i64, program: &str, args: &[&str]) -> (Running, String) {
    let mut command = shifted(sandbox, secs, program);
    let mut running = Running::start(command.args(args).env("OCAML_RUNTIME_EVENTS_START", "1"));
    running.wait_for_checkpoint();
    let child = fs::read_to_string(format!("/proc/{0}/task/{0}/children", running.pid()));
    (running, child.unwrap().trim().into())
}

fn rte(sandbox: &Sandbox, secs: i64, args: &[&str]) -> Run {
    Run::of(shifted(sandbox, secs, rte_program()).args(args))
}

fn outermost_age_ns(stack: &Value) -> u64 {
    number(&stack["processes"][0]["threads"][0]["spans"][0]["age_ns"])
}

/// The offset that makes a new namespace's clock start at about zero.
fn rewound_secs() -> i64 {
    -((runtime_events::tools::monotonic_ns() / 1_000_000_000) as i64)
}

#[test]
#[ignore = "needs root, for a time namespace"]
fn ages_are_right_whichever_clock_is_ahead() {
    let sandbox = Sandbox::new();
    let behind = rewound_secs();
    for (writer, reader) in
        [(AHEAD_SECS, 0), (0, AHEAD_SECS), (behind, 0), (0, behind), (behind, behind)]
    {
        let began = std::time::Instant::now();
        let (_program, pid) = start(&sandbox, writer, scenario_program(), &["hang", "1"]);
        std::thread::sleep(std::time::Duration::from_millis(20));
        rte(&sandbox, reader, &["snapshot", "-o", "now.rte", &pid]).text();
        for source in [&pid, "now.rte"] {
            let age_ns =
                outermost_age_ns(&rte(&sandbox, reader, &["stack", "--json", source]).json());
            let possible = 20_000_000..began.elapsed().as_nanos() as u64;
            assert!(possible.contains(&age_ns), "{age_ns} ns, with {writer} and {reader}");
        }
    }
}

#[test]
#[ignore = "needs root, for a time namespace"]
fn processes_and_pauses_merge_in_the_order_in_which_they_happened() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_PRESERVE", "1");
    let mut programs =
        [AHEAD_SECS, 5, 0].map(|secs| start(&sandbox, secs, scenario_program(), &["hang", "1"]));
    rte(&sandbox, 2 * AHEAD_SECS, &["pause", &programs[0].1]).text();
    let pids = programs.each_ref().map(|(_, pid)| pid.clone());
    let expected: Vec<_> = pids.iter().chain(&pids[..1]).cloned().collect();
    let order = || {
        let dump =
            sandbox.rte(&["dump", "--json", "--filter", "hang.tick,ring_pause", sandbox.rings()]);
        let lines = dump.json_lines();
        assert!(number(&lines[3]["time_ns"]) - number(&lines[0]["time_ns"]) < HOUR_NS);
        lines.iter().map(|line| line["pid"].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(order(), expected);
    programs.iter_mut().for_each(|(program, _)| _ = program.finish());
    assert_eq!(order(), expected);
}

#[test]
#[ignore = "needs root, for a time namespace"]
fn triggers_and_top_see_a_writer_that_is_ahead() {
    let sandbox = Sandbox::new();
    let (_program, pid) = start(&sandbox, AHEAD_SECS, scenario_program(), &["hang", "7"]);
    let when = ["--when", "hang.query open > 50ms", "--after", "0s", "-o", "saved"];
    sandbox.start_rte(&[&["watch", &pid][..], &when].concat()).wait_for("hang.query");

    let (mut program, pid) = start(&sandbox, AHEAD_SECS, scenario_program(), &["utc-steps", "0"]);
    let mut top = sandbox.start_rte(&["top", "--json", &pid]);
    top.wait_for("time_ns");
    program.step();
    let interval: Value = serde_json::from_str(&top.wait_for("utc.last")).unwrap();
    assert_eq!(named(&interval["spans"], "utc.last")["count"], 1);
}

#[test]
#[ignore = "needs OCaml 5.3, and root for a time namespace"]
fn an_ocaml_program_is_placed_by_its_process() {
    let sandbox = Sandbox::new();
    let producer = crate::ocaml::compiler::compile(&sandbox, "producer", &[]);
    let (_program, pid) = start(&sandbox, AHEAD_SECS, &producer, &[]);
    let age_ns =
        outermost_age_ns(&rte(&sandbox, 3 * AHEAD_SECS, &["stack", "--json", &pid]).json());
    assert!((1..HOUR_NS).contains(&age_ns), "{age_ns}");
}
