//! What each report says of the period that it covers.

use std::env;

use runtime_events::Cursor;
use runtime_events_analysis::{Stats, analyze};

use super::{HISTORY_SIZE, in_every_form, ms, simulated};
use crate::support::{OcamlFixture, Run, Running, Sandbox, number, rte_program, scenario_program};

const REPORTS: [&[&str]; 5] =
    [&["stats"], &["stack"], &["dump"], &["export", "-o", "t.json"], &["export", "-o", "t.folded"]];

/// Standard output and standard error together.
#[track_caller]
fn all_output(sandbox: &Sandbox, command: &[&str], source: &str) -> String {
    let run = sandbox.rte(&[command, &[source]].concat());
    format!("{}{}", run.text(), run.stderr)
}

/// Starts the `rte watch` line of a report in a shell.
fn start_watch_line(sandbox: &Sandbox, report: &Run) -> Running {
    let line = report.text().lines().find_map(|line| line.split_once("next time: ")).unwrap().1;
    let path =
        format!("{}:{}", rte_program().parent().unwrap().display(), env::var("PATH").unwrap());
    Running::start(sandbox.command("sh").env("PATH", path).args(["-c", &format!("exec {line}")]))
}

#[test]
fn each_report_says_once_what_it_covers_and_what_was_not_kept() {
    let sandbox = simulated();
    in_every_form(&sandbox, "slow=500 wrap slow=40", |source| {
        for command in REPORTS {
            let output = all_output(&sandbox, command, source);
            let ending = output.split_once("Covered in full: 20").unwrap().1;
            let [full, before, advice] = Vec::from_iter(ending.lines())[..] else {
                panic!("{command:?}: {ending}");
            };
            assert_eq!(full.matches(" UTC ").count(), 2, "{full}");
            assert!(
                before.contains("kept incidents go back to ") && before.contains(" UTC. "),
                "{before}"
            );
            assert!(advice.contains("Siblings, events and short calls are not kept"), "{advice}");
            assert!(advice.contains("next time: rte watch "), "{advice}");
        }
    });
}

#[test]
fn the_full_period_begins_where_the_rings_do() {
    let sandbox = simulated();
    let file = sandbox.record("history sleep=60000 slow=500 wrap sleep=2000");
    let stats = sandbox.rte(&["stats", "--json", &file]).json();
    let coverage = &stats["coverage"];
    let [kept_ns, from_ns, to_ns] =
        ["kept_from_ns", "from_ns", "to_ns"].map(|key| number(&coverage[key]));
    let records = sandbox.rte(&["dump", "--json", &file]).json_lines();
    assert_eq!(ms(&(number(&records[1]["time_ns"]) - from_ns).into()), 0);
    assert_eq!([to_ns - from_ns, from_ns - kept_ns].map(|ns| ns / 100_000_000), [20, 5]);
    assert_eq!(
        number(&coverage["from_utc_ns"]) - number(&coverage["kept_from_utc_ns"]),
        from_ns - kept_ns
    );
    assert_eq!(coverage["partial"], true);
    assert_eq!(sandbox.rte(&["stack", "--json", &file]).json()["coverage"], *coverage);
    let library = analyze(Cursor::open(&file).unwrap(), Stats::new()).unwrap().coverage.unwrap();
    assert_eq!((library.kept_from_ns, library.from_ns), (Some(kept_ns), from_ns));

    let recent = all_output(&sandbox, &["stats", "--since", "1s"], &file);
    assert!(recent.contains("UTC (1.00 s).\n") && !recent.contains("Before that"), "{recent}");
    let early = all_output(&sandbox, &["stats", "--to", "-10s"], &file);
    assert!(early.contains("No time up to ") && early.contains("no incident is kept"), "{early}");
}

#[test]
fn a_report_that_lacks_nothing_gives_only_its_period() {
    let sandbox = simulated();
    let file = sandbox.record("history slow=500");
    let run = sandbox.rte(&["stats", &file]);
    assert!(run.text().ends_with(" UTC (500 ms).\n") && run.stderr.is_empty(), "{run:#?}");
    assert_eq!(sandbox.rte(&["export", "-o", "t.json", &file]).stderr, "");
}

#[test]
fn without_a_history_a_report_says_so_and_advises_larger_rings() {
    let sandbox = simulated();
    sandbox.record("history slow=500 wrap slow=40");
    let sandbox = sandbox.with_env(HISTORY_SIZE, "0");
    let file = sandbox.record("history slow=500 wrap slow=40");
    for command in REPORTS {
        let output = all_output(&sandbox, command, &file);
        assert!(
            output.contains("no history of the time before") && !output.contains("watch"),
            "{command:?}"
        );
        let advice = output.matches("raise RUNTIME_EVENTS_RING_SIZE").count();
        assert_eq!(advice, usize::from(command != ["stack"]), "{command:?}");
    }
    let both = all_output(&sandbox, &["stats"], sandbox.rings());
    assert!(both.contains("Some of the processes that lost records have no history"), "{both}");
}

#[test]
fn gc_stats_says_what_it_covers() {
    let sandbox = Sandbox::new();
    let file = OcamlFixture::load().save(&sandbox);
    let report = sandbox.rte(&["gc-stats", "--json", &file]).json();
    let [from_ns, to_ns] = ["from_ns", "to_ns"].map(|key| number(&report["coverage"][key]));
    assert_eq!(ms(&(to_ns - from_ns).into()), ms(&report["wall_time_ns"]));
    assert!(sandbox.rte(&["gc-stats", &file]).text().contains("\n\nCovered in full: "));
}

#[test]
fn the_watch_line_saves_the_next_slow_span_of_a_running_process() {
    let sandbox = simulated();
    let mut live = sandbox.start("history wrap checkpoint slow=500 sleep=5000 quick=1 checkpoint");
    let mut watch = start_watch_line(&sandbox, &sandbox.rte(&["stats", &live.pid()]));
    watch.wait_for_error("watching");
    live.step();
    assert!(watch.wait_for("saved incidents/").contains(" took 500 ms"));
}

#[test]
fn the_watch_line_of_an_ended_process_waits_for_its_next_run() {
    let sandbox = simulated();
    let file = sandbox.record("history wrap");
    let mut watch = start_watch_line(&sandbox, &sandbox.rte(&["stack", &file]));
    watch.wait_for_error("watching");
    let _next = sandbox.start("history slow=500 sleep=5000 quick=1 checkpoint");
    assert!(watch.wait_for("saved incidents/").contains(" took 500 ms"));
}

#[test]
fn the_watch_line_of_a_launched_program_launches_it_again() {
    let sandbox = simulated();
    // In the first run, the shell stops `rte` until the ring has wrapped.
    let script = "if [ -e 'ran once' ]; then exec \"$0\" history slow=500; fi; touch 'ran once'; \
                  kill -STOP $PPID; \"$0\" history wrap; kill -CONT $PPID";
    let report = sandbox.rte(&["stats", "--", "sh", "-c", script, scenario_program()]);
    let watched = start_watch_line(&sandbox, &report).finish();
    assert!(watched.text().contains(" took 500 ms"), "{watched:#?}");
}
