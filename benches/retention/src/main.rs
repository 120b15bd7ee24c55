//! Simulates days of a busy service on the library's own retention code, and prints the share of
//! rare incidents that the history still has later. Fails if the default misses its target.

#[allow(dead_code, unused_imports, reason = "the simulation needs only part of this")]
#[path = "../../../runtime-events-core/src/atomics.rs"]
mod atomics;
#[allow(dead_code, reason = "the simulation needs only part of this")]
#[path = "../../../runtime-events-core/src/producer/file/history/baseline.rs"]
mod baseline;
#[allow(dead_code, reason = "the simulation needs only part of this")]
#[allow(clippy::enum_variant_names, reason = "the library exports those enums")]
#[path = "../../../runtime-events-core/src/format/mod.rs"]
mod format;
#[allow(dead_code, reason = "the simulation needs only part of this")]
#[path = "../../../runtime-events-core/src/producer/file/history/retention.rs"]
mod retention;

mod day;
mod incidents;
mod random;
mod request;
mod service;
mod storms;
mod writer;

use std::process::ExitCode;

use day::{Day, Finding, Subject};
use format::WORD_BYTES;
use format::history::{Area, DEFAULT_BYTES, HistoryLayout, INCIDENT_WORDS};
use incidents::Difference;
use service::Size;

const HOUR: f64 = 3600.0;
/// The percentage of the incidents that differ from the storms that must be there an hour later.
const TARGET: f64 = 95.0;
const USAGE: &str =
    "usage: retention [--seeds COUNT] [--only default|harsh|small] [--every-request]";

struct Scenario {
    name: &'static str,
    size: Size,
    history_bytes: u64,
    has_target: bool,
}

const USUAL: Size = Size { routes: 12, calls: 16, span_names: 20 };
/// Nearly as many routes as a span can have keys.
const LARGE: Size = Size { routes: 120, calls: 100, span_names: 100 };
const SCENARIOS: [Scenario; 3] = [
    Scenario { name: "default", size: USUAL, history_bytes: DEFAULT_BYTES, has_target: true },
    Scenario { name: "harsh", size: LARGE, history_bytes: DEFAULT_BYTES, has_target: false },
    // What a process gets in a 64 MiB file system.
    Scenario { name: "small", size: USUAL, history_bytes: (64 << 20) / 3 / 8, has_target: false },
];

struct Options {
    seeds: u64,
    only: Option<String>,
    has_every_request: bool,
}

fn options() -> Option<Options> {
    let mut options = Options { seeds: 6, only: None, has_every_request: false };
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let is_scenario = |name: &String| SCENARIOS.iter().any(|scenario| scenario.name == name);
        match argument.as_str() {
            "--seeds" => {
                options.seeds = arguments.next()?.parse().ok().filter(|&seeds| seeds > 0)?
            }
            "--only" => options.only = Some(arguments.next().filter(is_scenario)?),
            "--every-request" => options.has_every_request = true,
            _ => return None,
        }
    }
    Some(options)
}

/// Prints a row of the table, and returns its percentage an hour later.
fn print_row(label: &str, days: &[Vec<Finding>], is_wanted: impl Fn(Subject) -> bool) -> f64 {
    let share = |days: &[Vec<Finding>], age: usize| {
        let findings = days.iter().flatten();
        let wanted = findings.filter(|finding| finding.age == age && is_wanted(finding.subject));
        let (present, count) =
            (wanted.clone().filter(|finding| finding.is_present), wanted.count());
        (100.0 * present.count() as f64 / count as f64, count)
    };
    let ((after_one, count), (after_three, _)) = (share(days, 0), share(days, 1));
    let worst = days.chunks(1).map(|day| share(day, 0).0).fold(f64::INFINITY, f64::min);
    println!(
        "| {label:<38} | {count:>5} | {after_one:>5.1}% | {worst:>9.1}% | {after_three:>6.1}% |"
    );
    after_one
}

/// Prints the scenario's table, and returns the percentage that the target applies to.
fn simulate(scenario: &Scenario, options: &Options) -> f64 {
    let layout = HistoryLayout::new(0, scenario.history_bytes as usize);
    // The history keeps two entries spare.
    let entries = layout.sizes[Area::Incidents as usize] / (INCIDENT_WORDS * WORD_BYTES) - 2;
    let run = |seed| Day::new(scenario.size, seed, options.has_every_request).run(entries);
    let outcomes = (1..=options.seeds).map(run);
    let (days, stores): (Vec<_>, Vec<_>) =
        outcomes.map(|day| (day.findings, day.stores_per_second)).unzip();

    let (Size { routes, span_names, .. }, seeds) = (scenario.size, options.seeds);
    let stores = stores.iter().sum::<f64>() / seeds as f64;
    println!(
        "{}: {routes} routes, {span_names} inner span names, {entries} entries",
        scenario.name
    );
    println!("seeds 1 to {seeds}; {stores:.0} entries written a second\n");
    println!("| {:<38} | Count | 1 hour | Worst seed | 3 hours |", "Still present");
    println!("|{:-<40}|------:|-------:|-----------:|--------:|", "");
    for (class, label) in Difference::ALL {
        print_row(
            label,
            &days,
            |subject| matches!(subject, Subject::Incident { difference, .. } if difference == class),
        );
    }
    let differs = |subject, needs_storm: bool| match subject {
        Subject::Incident { difference, is_in_storm } => {
            !difference.is_twin() && (is_in_storm || !needs_storm)
        }
        _ => false,
    };
    let share = print_row("all that differ", &days, |subject| differs(subject, false));
    print_row("all that differ, during a storm", &days, |subject| differs(subject, true));
    print_row("any request of each storm", &days, |subject| subject == Subject::Storm);
    print_row("any of the slow route, each 10 minutes", &days, |subject| {
        subject == Subject::SlowRoute
    });
    println!();
    share
}

fn main() -> ExitCode {
    let Some(options) = options() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let mut status = ExitCode::SUCCESS;
    for scenario in &SCENARIOS {
        if options.only.as_ref().is_some_and(|only| only != scenario.name) {
            continue;
        }
        let share = simulate(scenario, &options);
        if scenario.has_target && share < TARGET {
            eprintln!(
                "only {share:.1}% of those that differ were kept for an hour; the target is {TARGET}%"
            );
            status = ExitCode::FAILURE;
        }
    }
    status
}
