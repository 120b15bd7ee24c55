//! UTC times on either side of a step of the clock. Only the scenario's own clock is stepped.

use std::fs;
use std::process::Command;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, named, number, repository, wait_until};

const SECOND_NS: i64 = 1_000_000_000;
/// The scenario's arguments: three hours forward, then to one hour before where it began.
const STEPPED: &str = "utc-steps 10800 -14400";
const HOURS_AHEAD: [i64; 3] = [0, 3, -1];

fn now_secs() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// How many hours `HH:MM:SS`, at the start of `time`, is ahead of the real time of day.
fn hours_ahead(time: &str) -> i64 {
    let digits = time.replace(':', "");
    let part = |at: usize| digits[at..at + 2].parse::<i64>().unwrap();
    let ahead_secs = part(0) * 3600 + part(2) * 60 + part(4) - now_secs();
    (ahead_secs + 1800 + 12 * 3600).rem_euclid(24 * 3600) / 3600 - 12
}

/// The time of day of each `utc.mark`, as `rte dump` prints it.
fn marks(dump: &str) -> Vec<&str> {
    let lines = dump.lines().filter(|line| line.contains("utc.mark"));
    lines.map(|line| line.split(' ').next().unwrap()).collect()
}

#[track_caller]
fn assert_right_times(dump: &str) {
    assert_eq!(marks(dump).into_iter().map(hours_ahead).collect::<Vec<_>>(), HOURS_AHEAD, "{dump}");
}

#[test]
fn records_have_the_utc_of_their_moment_live_after_a_crash_and_in_recordings() {
    let sandbox = Sandbox::new();
    let mut program = sandbox.start(STEPPED);
    let pid = program.pid();
    let mut follower = sandbox.start_rte(&["dump", "--follow", &pid]);
    let mut recorder = sandbox.start_rte(&["record", "-o", "followed.rte", &pid]);
    follower.wait_for("utc.mark");
    wait_until("the first mark is saved", || {
        sandbox.rte(&["dump", "followed.rte"]).stdout.contains("utc.mark")
    });
    program.step();
    program.step();
    assert_right_times(sandbox.rte(&["dump", &pid]).text());
    program.kill();
    assert_right_times(follower.finish().text());
    recorder.finish().text();
    sandbox.rte(&["snapshot", "-o", "after.rte", &pid]).text();
    sandbox.rte(&["snapshot", "-o", "copy.rte", "followed.rte"]).text();
    for source in [&pid, "followed.rte", "after.rte", "copy.rte"] {
        assert_right_times(sandbox.rte(&["dump", source]).text());
    }
}

#[test]
fn the_present_has_the_readers_utc_until_an_idle_writer_notices_a_step() {
    let sandbox = Sandbox::new();
    let mut program = sandbox.start(STEPPED);
    program.step();
    // The writer last saw a clock three hours ahead, so to the reader it has been set back since.
    let pid = program.pid();
    sandbox.rte(&["snapshot", "-o", "idle.rte", &pid]).text();
    let stack = sandbox.rte(&["stack", "idle.rte"]);
    let title = stack.text().lines().next().unwrap();
    assert_eq!(hours_ahead(title.rsplit_once('T').unwrap().1), 0, "{title}");
    let dump = sandbox.rte(&["dump", "idle.rte"]);
    assert_eq!(marks(dump.text()).into_iter().map(hours_ahead).collect::<Vec<_>>(), [0, 3]);
}

#[test]
fn a_window_in_utc_selects_the_records_that_have_that_time() {
    let sandbox = Sandbox::new();
    let file = sandbox.record(STEPPED);
    let dump = sandbox.rte(&["dump", &file]);
    let times = marks(dump.text());
    let exported = |bounds: &[&str]| {
        sandbox.rte(&[&["export", "-o", "t.json", &file], bounds].concat()).text();
        let trace: Value =
            serde_json::from_slice(&fs::read(sandbox.path("t.json")).unwrap()).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let counted = events.iter().filter(|event| event["name"] == "utc.mark");
        (counted.map(|event| event["args"]["value"].clone()).collect::<Value>(), trace)
    };
    for (index, time) in times.iter().enumerate() {
        let (values, trace) = exported(&["--from", time, "--to", &format!("{time}999")]);
        assert_eq!(values, json!([index]));
        assert!(trace["otherData"]["utc"].as_str().unwrap().contains(&time[..8]), "{trace}");
    }
    assert_eq!(exported(&["--from", times[0]]).0, json!([0, 1]));
    assert_eq!(exported(&["--to", &format!("{}999", times[0])]).0, json!([0, 2]));

    let (_, trace) = exported(&[]);
    let steps =
        trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "rte_utc");
    let hours = steps.map(|step| hours_ahead(&step["args"]["utc"].as_str().unwrap()[11..]));
    assert_eq!(hours.collect::<Vec<_>>(), HOURS_AHEAD[1..]);
}

#[test]
fn explain_top_and_the_names_of_saved_files_follow_the_steps() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(STEPPED);
    let hours =
        |utc_ns: &Value| (number(utc_ns) as i64 / SECOND_NS - now_secs() + 1800).div_euclid(3600);

    let explain = sandbox.rte(&["explain", "--json", "--span", "utc.last", &file]).json();
    assert!(
        HOURS_AHEAD[1..].contains(&hours(&named(&explain["findings"], "utc.last")["begin_utc_ns"]))
    );
    let top = sandbox.rte(&["top", "--json", &file]).json_lines();
    assert_eq!(hours(&top.last().unwrap()["utc_ns"]), -1);

    sandbox.rte(&["watch", "--when", "utc.mark = 1", "-o", "saved", &file]).text();
    let saved = fs::read_dir(sandbox.path("saved")).unwrap().next().unwrap().unwrap();
    assert_eq!(hours_ahead(&saved.file_name().to_str().unwrap()["20260301T".len()..]), 3);
    assert_right_times(sandbox.rte(&["dump", saved.path().to_str().unwrap()]).text());
}

#[test]
fn the_latest_steps_are_right_when_the_log_has_wrapped() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(&format!("utc-steps{} 7200", " 3600 -3600".repeat(60)));
    let dump = sandbox.rte(&["dump", &file]);
    let hours: Vec<_> = marks(dump.text()).into_iter().map(hours_ahead).collect();
    assert_eq!(hours[hours.len() - 95..], [[1, 0].repeat(47), vec![2]].concat());
}

#[test]
#[ignore = "needs Perfetto"]
fn perfetto_gives_each_record_the_utc_of_its_moment() {
    let sandbox = Sandbox::new();
    sandbox.rte(&["export", "-o", "t.pftrace", &sandbox.record(STEPPED)]).text();
    let mut query = Command::new(repository(".ci/perfetto-query"));
    query.arg(sandbox.path("t.pftrace")).arg("select abs_time_str(ts) from counter order by ts");
    let rows = Run::of(&mut query);
    let hours = rows.text().lines().skip(1).map(|row| hours_ahead(&row["2026-03-01T".len()..]));
    assert_eq!(hours.collect::<Vec<_>>(), HOURS_AHEAD);
}
