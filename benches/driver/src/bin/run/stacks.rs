//! What `--stacks` costs the program and `rte`, how many stacks are complete, and how often the right
//! function is named.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use driver::build;
use driver::process::{Running, Scratch, Usage, output, pin, usage};
use driver::results::Results;
use driver::table::{Table, number};
use harness::Samples;
use serde_json::Value;

use crate::examples::Example;
use crate::follow::{RECORDING, Rig};

const ROUNDS: usize = 7;
const HTTP_PAIRS: usize = 20;
/// The stalls that `stacks/src/stalls.rs` makes.
const STALLS: usize = 250;

pub fn run(scratch: &Scratch) -> Result<()> {
    let (rig, program) = (Rig::build(scratch)?, build::program("stacks")?);
    let (files, http) = (Example::files()?, Example::http()?);
    println!("{}", cost(&rig, &program)?);
    println!("{}", http_cost(&rig, &http)?);
    println!("{}", completeness(&rig, &program, [("files", &files), ("http", &http)])?);
    println!("{}", stalls(&rig, &program)?);
    Ok(())
}

/// Runs `work` while `rte record` follows the folder of rings. Also returns what `rte` used.
fn followed<T>(mut rte: Command, work: impl FnOnce() -> Result<T>) -> Result<(T, Usage)> {
    let rte = Running::start(&mut rte)?;
    // Time to open perf's rings.
    thread::sleep(Duration::from_millis(100));
    let result = work()?;
    // SAFETY: `kill` touches no memory, and the pid is that of our child, not yet reaped.
    unsafe { libc::kill(rte.child.id() as libc::pid_t, libc::SIGINT) };
    Ok((result, rte.finish()?))
}

fn record(rig: &Rig<'_>, has_stacks: bool) -> Command {
    let mut rte = rig.rte(&["record", "-o", RECORDING]);
    rte.arg(rig.scratch.rings()).args(has_stacks.then_some("--stacks"));
    rte
}

fn counts(rig: &Rig<'_>, program: &Path) -> Result<Results> {
    Results::of(&mut rig.scratch.command(program, &["count", RECORDING]))
}

fn cost(rig: &Rig<'_>, program: &Path) -> Result<Table<5>> {
    let headings = ["alone", "rte record", "with --stacks", "added by --stacks", "rte itself"];
    let title = "A busy thread: % of a core that goes to interrupts and switches, and to rte";
    let (mut table, [its_core, our_core]) = (Table::new(title, headings), harness::two_cores());
    for naps in ["0", "2000"] {
        let spin = || {
            let mut command = rig.scratch.command(program, &["spin", naps]);
            pin(&mut command, its_core);
            Results::of(&mut command)
        };
        let (mut rounds, mut switches) = (Vec::new(), 0.0);
        for _ in 0..ROUNDS {
            let alone = spin()?.get("percent");
            let [plain, sampled] = [false, true].map(|has_stacks| {
                let mut rte = record(rig, has_stacks);
                pin(&mut rte, our_core);
                followed(rte, spin)
            });
            let (plain, (sampled, rte)) = (plain?.0.get("percent"), sampled?);
            ensure!(counts(rig, program)?.get("running") > 100.0, "rte took too few samples");
            let rte_percent = rte.cpu_seconds / rte.wall_seconds * 100.0;
            let percent = sampled.get("percent");
            rounds.push([alone, plain, percent, percent - plain, rte_percent]);
            switches = sampled.get("switches");
        }
        let median =
            |column| rounds.iter().map(|round| round[column]).collect::<Samples>().median();
        table.row(
            format!("{switches:.0} switches a second"),
            [0, 1, 2, 3, 4].map(median).map(number),
        );
    }
    Ok(table)
}

fn recording_command(rig: &Rig<'_>, example: &Example) -> Command {
    let mut command = rig.scratch.command(&example.program, &[]);
    command.args(&example.arguments).env("RUNTIME_EVENTS_START", "1");
    command
}

fn http_cost(rig: &Rig<'_>, http: &Example) -> Result<Table<3>> {
    let (mut added, mut switches) = (Samples::default(), Samples::default());
    for pair in 0..HTTP_PAIRS {
        let mut cpu_seconds = [0.0; 2];
        for has_stacks in [pair % 2 == 0, pair % 2 == 1] {
            let serve = || usage(&mut recording_command(rig, http));
            let (used, _) = followed(record(rig, has_stacks), serve)?;
            cpu_seconds[usize::from(has_stacks)] = used.cpu_seconds;
            switches.extend([used.switches / used.wall_seconds]);
        }
        added.extend([(cpu_seconds[1] / cpu_seconds[0] - 1.0) * 100.0]);
    }
    let title = format!("The HTTP example under rte record; medians of {HTTP_PAIRS} pairs");
    let mut table = Table::new(title, ["switches a second", "% added by --stacks", "95% interval"]);
    let (low, high) = added.median_interval();
    let interval = format!("{} to {}", number(low), number(high));
    table.row("CPU time", [number(switches.median()), number(added.median()), interval]);
    Ok(table)
}

fn completeness(
    rig: &Rig<'_>,
    program: &Path,
    examples: [(&str, &Example); 2],
) -> Result<Table<5>> {
    let headings = ["running", "% complete", "blocked", "% complete", "lost"];
    let mut table = Table::new("Stacks of release builds", headings);
    for (name, example) in examples {
        let runs =
            || (0..10).try_for_each(|_| usage(&mut recording_command(rig, example)).map(drop));
        followed(record(rig, true), runs)?;
        let counts = counts(rig, program)?;
        let [running, blocked] = ["running", "blocked"].map(|state| {
            let (all, complete) = (counts.get(state), counts.get(&format!("{state}.complete")));
            (all.to_string(), if all > 0.0 { number(complete / all * 100.0) } else { "-".into() })
        });
        ensure!(counts.get("running") > 0.0, "rte took no samples of {name}");
        table.row(
            name,
            [running.0, running.1, blocked.0, blocked.1, counts.get("lost").to_string()],
        );
    }
    Ok(table)
}

fn stalls(rig: &Rig<'_>, program: &Path) -> Result<Table<2>> {
    let title = format!("The verdicts on {STALLS} stalls, running and blocked");
    let mut table = Table::new(title, ["% that name the right function", "% that name another"]);
    for ms in ["5", "10", "20"] {
        let mut rte =
            rig.rte(&["explain", "--stacks", "--json", "--span", "*", "--top", "1000", "--"]);
        let report: Value = serde_json::from_str(&output(rte.arg(program).args(["stalls", ms]))?)?;
        let (mut right, mut wrong) = (0.0, 0.0);
        for finding in report["findings"].as_array().context("rte explain gave no findings")? {
            let verdict = finding["verdict"].as_str().unwrap_or_default();
            // The verdict starts with the span's name.
            let function = verdict.trim_start_matches('`').split('.').next().unwrap_or_default();
            match verdict.contains(&format!("stalls::{function}")) {
                true => right += 1.0,
                false => wrong += f64::from(verdict.contains("bench_stacks::")),
            }
        }
        table.row(
            format!("{ms} ms"),
            [right, wrong].map(|count| number(count / STALLS as f64 * 100.0)),
        );
    }
    Ok(table)
}
