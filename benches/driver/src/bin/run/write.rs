//! The cost of writing a record, compared with the floor and with other recorders.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::Result;
use driver::build;
use driver::process::{ALL_OFF, Scratch, output};
use driver::results::Results;
use driver::table::{Table, number};

/// How many times each measurement is taken, each time in a new process.
const ROUNDS: usize = 3;
const OURS: &str = "runtime-events";

struct Case {
    name: &'static str,
    label: &'static str,
    /// The peers' cases that this case is compared with.
    comparable: &'static [&'static str],
}

const CASES: [Case; 5] = [
    Case { name: "unit", label: "unit event", comparable: &["unit", "int"] },
    Case { name: "int", label: "int event", comparable: &["int"] },
    Case { name: "four", label: "four u64", comparable: &[] },
    Case { name: "span", label: "span", comparable: &["span"] },
    Case { name: "poll", label: "async poll", comparable: &[] },
];

struct Measurement {
    recorder: &'static str,
    program: PathBuf,
    mode: &'static str,
    case: &'static str,
    results: Results,
}

impl Measurement {
    fn cells(&self, contender: &str) -> [String; 3] {
        let [min, median] = self.results.cells(contender);
        [min, median, number(self.results.floors(contender))]
    }

    fn floors(&self) -> f64 {
        self.results.floors("case")
    }
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let ours = build::program("ours")?;
    let mut measurements = plan(&ours)?;
    let tracy_reader = build::tracy_reader()?;
    for _ in 0..ROUNDS {
        for measurement in &mut measurements {
            // Each run gets new folders, so that no run finds an earlier run's files.
            let scratch = Scratch::new()?;
            let mut command =
                scratch.command(&measurement.program, &[measurement.mode, measurement.case]);
            let free_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            command.env("TRACY_PORT", free_port.to_string()).env("TRACY_READER", &tracy_reader);
            command.envs((measurement.mode == "off").then_some(ALL_OFF));
            measurement.results.add(&output(&mut command)?)?;
        }
    }
    let (on, off): (Vec<_>, Vec<_>) =
        measurements.iter().partition(|measurement| measurement.mode == "on");
    println!("{}\n{}\n{}", recording(&on), against_peers(&on), not_recording(&off));
    println!("{}", two_threads(&Results::of(&mut scratch.command(ours, &["threads"]))?));
    Ok(())
}

fn plan(ours: &Path) -> Result<Vec<Measurement>> {
    let mut measurements = Vec::new();
    let mut add = |recorder, program: &Path, mode, cases: &[&'static str]| {
        let measurement = |&case| Measurement {
            recorder,
            program: program.into(),
            mode,
            case,
            results: Results::default(),
        };
        measurements.extend(cases.iter().map(measurement));
    };
    add(OURS, ours, "on", &CASES.map(|case| case.name));
    for mode in ["off", "paused", "unstarted"] {
        add(OURS, ours, mode, &["int", "span"]);
    }
    add("Tracy", &build::program("peers/tracy")?, "on", &["int", "span"]);
    for (peer, program) in [
        ("fastrace", build::program("peers/fastrace")?),
        ("OCaml", build::ocaml()?),
        ("dial9", build::program("peers/dial9")?),
        ("tracing + tracing-chrome", build::program("peers/tracing")?),
    ] {
        add(peer, &program, "on", &["unit", "int", "four", "span"]);
        add(peer, &program, "off", &["int", "span"]);
    }
    Ok(measurements)
}

fn recording(on: &[&Measurement]) -> Table<3> {
    let mut table = Table::new("Recording, in ns per call", ["minimum", "median", "floors"]);
    table.row("floor", on[0].cells("floor"));
    table.row("empty call", on[0].cells("empty"));
    for case in &CASES {
        for measurement in on.iter().filter(|measurement| measurement.case == case.name) {
            table.row(
                format!("{}: {}", case.label, measurement.recorder),
                measurement.cells("case"),
            );
        }
    }
    table
}

fn against_peers(on: &[&Measurement]) -> Table<2> {
    let mut table = Table::new("Against the fastest peer, in floors", [OURS, "peer"]);
    let (ours, peers): (Vec<&Measurement>, Vec<_>) =
        on.iter().partition(|measurement| measurement.recorder == OURS);
    for (case, ours) in CASES.iter().zip(ours) {
        let comparable = peers.iter().filter(|peer| case.comparable.contains(&peer.case));
        if let Some(peer) = comparable.min_by(|a, b| a.floors().total_cmp(&b.floors())) {
            let label = format!("{} against {}'s {}", case.label, peer.recorder, peer.case);
            table.row(label, [ours.floors(), peer.floors()].map(number));
        }
    }
    table
}

fn not_recording(off: &[&Measurement]) -> Table<3> {
    let mut table =
        Table::new("Not recording, in ns per call", ["minimum", "median", "over an empty call"]);
    for Measurement { recorder, mode, case, results, .. } in off {
        let extra = results.min("case") - results.min("empty");
        let [min, median] = results.cells("case");
        table.row(format!("{case}, {mode}: {recorder}"), [min, median, number(extra)]);
    }
    table
}

/// Compares medians, because the fastest batch would be one in which the other thread did not run.
fn two_threads(results: &Results) -> Table<3> {
    let mut table =
        Table::new("Two threads, in median ns per call", ["alone", "together", "% slower"]);
    for (label, contender) in [("floor", "floor"), ("int event", "case")] {
        for thread in 0..2 {
            let [alone, together] = ["alone", "together"]
                .map(|how| results.median(&format!("{contender}.{thread}.{how}")));
            let slower = (together / alone - 1.0) * 100.0;
            table.row(format!("{label}, thread {thread}"), [alone, together, slower].map(number));
        }
    }
    table
}
