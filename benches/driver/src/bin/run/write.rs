//! The cost of writing: ours beside the floor and the peers.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::Result;
use driver::build;
use driver::figures::Figures;
use driver::process::{ALL_OFF, Scratch, output};
use driver::table::{Table, Verdict, number};

/// Times that the whole list of measurements is run, each in a new process.
const ROUNDS: usize = 3;
const OURS: &str = "runtime-events";

struct Case {
    name: &'static str,
    label: &'static str,
    most_floors: f64,
    /// The peers' cases that this one has to beat.
    rivals: &'static [&'static str],
}

const CASES: [Case; 5] = [
    Case { name: "unit", label: "unit event", most_floors: 1.25, rivals: &["unit", "int"] },
    Case { name: "int", label: "int event", most_floors: 1.25, rivals: &["int"] },
    Case { name: "four", label: "four u64", most_floors: 1.35, rivals: &[] },
    Case { name: "span", label: "span", most_floors: 2.5, rivals: &["span"] },
    Case { name: "poll", label: "async poll", most_floors: 3.0, rivals: &[] },
];

struct Measurement {
    recorder: &'static str,
    program: PathBuf,
    mode: &'static str,
    case: &'static str,
    figures: Figures,
}

impl Measurement {
    fn cells(&self, contender: &str) -> [String; 3] {
        let [min, median] = self.figures.cells(contender);
        [min, median, number(self.figures.floors(contender))]
    }

    fn floors(&self) -> f64 {
        self.figures.floors("case")
    }
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let ours = build::program("ours")?;
    let mut measurements = plan(&ours)?;
    let tracy_reader = build::tracy_reader()?;
    for _ in 0..ROUNDS {
        for measurement in &mut measurements {
            // Each run gets new folders, so that none finds the files of the one before.
            let scratch = Scratch::new()?;
            let mut command =
                scratch.command(&measurement.program, &[measurement.mode, measurement.case]);
            let free_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            command.env("TRACY_PORT", free_port.to_string()).env("TRACY_READER", &tracy_reader);
            command.envs((measurement.mode == "off").then_some(ALL_OFF));
            measurement.figures.add(&output(&mut command)?)?;
        }
    }
    let (on, off): (Vec<_>, Vec<_>) =
        measurements.iter().partition(|measurement| measurement.mode == "on");
    println!("{}\n{}\n{}", recording(&on), against_peers(&on), not_recording(&off));
    println!("{}", two_threads(&Figures::of(&mut scratch.command(ours, &["threads"]))?));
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
            figures: Figures::default(),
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
    table.row("floor", on[0].cells("floor"), Verdict::none());
    table.row("empty call", on[0].cells("empty"), Verdict::none());
    for case in &CASES {
        for measurement in on.iter().filter(|measurement| measurement.case == case.name) {
            let verdict = match measurement.recorder {
                OURS => Verdict::at_most(measurement.floors(), case.most_floors, "floors"),
                _ => Verdict::none(),
            };
            table.row(
                format!("{}: {}", case.label, measurement.recorder),
                measurement.cells("case"),
                verdict,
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
        let rivals = peers.iter().filter(|peer| case.rivals.contains(&peer.case));
        if let Some(peer) = rivals.min_by(|a, b| a.floors().total_cmp(&b.floors())) {
            let verdict = Verdict::of("faster than every peer", ours.floors() < peer.floors());
            let label = format!("{} against {}'s {}", case.label, peer.recorder, peer.case);
            table.row(label, [ours.floors(), peer.floors()].map(number), verdict);
        }
    }
    table
}

fn not_recording(off: &[&Measurement]) -> Table<3> {
    let mut table =
        Table::new("Not recording, in ns per call", ["minimum", "median", "over an empty call"]);
    for Measurement { recorder, mode, case, figures, .. } in off {
        let extra = figures.min("case") - figures.min("empty");
        let [min, median] = figures.cells("case");
        let verdict = if *recorder == OURS {
            Verdict::at_most(extra, 0.5, "ns over")
        } else {
            Verdict::none()
        };
        table.row(format!("{case}, {mode}: {recorder}"), [min, median, number(extra)], verdict);
    }
    table
}

/// By medians: the minimum would be a batch during which the other thread happened not to run.
fn two_threads(figures: &Figures) -> Table<3> {
    let mut table =
        Table::new("Two threads, in median ns per call", ["alone", "together", "% slower"]);
    for (label, contender) in [("floor", "floor"), ("int event", "case")] {
        for thread in 0..2 {
            let [alone, together] = ["alone", "together"]
                .map(|how| figures.median(&format!("{contender}.{thread}.{how}")));
            let slower = (together / alone - 1.0) * 100.0;
            let verdict = if contender == "case" {
                Verdict::at_most(slower, 10.0, "%")
            } else {
                Verdict::none()
            };
            table.row(
                format!("{label}, thread {thread}"),
                [alone, together, slower].map(number),
                verdict,
            );
        }
    }
    table
}
