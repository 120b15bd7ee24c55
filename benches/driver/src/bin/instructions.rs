//! Checks the write path's instruction counts, which unlike timings do not vary with load.
//!
//! Callgrind counts everything that the calls execute, including the work of starting a new block.
//! The library is built with its clock stopped, which omits the work done once a millisecond.
//! Arguments name the modes to check; by default all are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use driver::build;
use driver::process::{ALL_OFF, NO_HISTORY, Scratch, output};
use driver::service::{self, Clock, Program, Server, Shoppers, Variant};
use driver::table::Table;

const CALLS: u64 = 200_000;
const BUDGET_FILE: &str = "instruction-budget.txt";

fn main() -> ExitCode {
    let Err(error) = check() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn check() -> Result<()> {
    let arguments = harness::arguments();
    let mut table = Table::new("Instructions per call or request", ["count", "budget"]);
    let mut over_budget = Vec::new();
    let budgets = fs::read_to_string(build::benches().join(BUDGET_FILE))?;
    let mut lines = Vec::new();
    for line in budgets.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [mode, case, budget] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("`{line}` in {BUDGET_FILE} is not a mode, a case and a count");
        };
        let budget: f64 = budget.parse().with_context(|| format!("`{line}` in {BUDGET_FILE}"))?;
        lines.extend(
            (arguments.is_empty() || arguments.contains(&mode)).then_some((mode, case, budget)),
        );
    }
    for argument in arguments {
        let is_mode = lines.iter().any(|(mode, ..)| *mode == argument);
        ensure!(is_mode, "`{argument}` is not a mode in {BUDGET_FILE}");
    }

    let mut ours = None;
    for (mode, case, budget) in lines {
        let count = match (mode, &ours) {
            ("request", _) => added_to_a_request(case)?,
            (_, None) => count_call(ours.insert(build_with_stopped_clock()?), mode, case)?,
            (_, Some(ours)) => count_call(ours, mode, case)?,
        };
        let label = format!("{case}, {mode}");
        table.row(&label, [format!("{count:.1}"), budget.to_string()]);
        over_budget.extend((count > budget).then_some(label));
    }
    println!("{table}");
    ensure!(
        over_budget.is_empty(),
        "over the budget in benches/{BUDGET_FILE}: {}",
        over_budget.join("; ")
    );
    Ok(())
}

fn build_with_stopped_clock() -> Result<PathBuf> {
    eprintln!("building ours, with the clock stopped");
    let mut cargo = build::cargo_build(&build::benches().join("ours"));
    build::artifact(build::with_cfg(&mut cargo, "stopped_clock")?)
}

fn count_call(ours: &Path, mode: &str, case: &str) -> Result<f64> {
    let scratch = Scratch::new()?;
    let mut valgrind =
        scratch.command("valgrind", &["--tool=callgrind", "--callgrind-out-file=counts"]);
    valgrind
        .args(["--toggle-collect=counted_by_callgrind", "--compress-strings=no"])
        .envs((mode == "off").then_some(ALL_OFF))
        .envs((mode == "no-history").then_some(NO_HISTORY));
    let state = if mode == "no-history" { "on" } else { mode };
    output(valgrind.arg(ours).args(["count", state, case, &CALLS.to_string()]))?;
    per_call(&fs::read_to_string(scratch.file("counts"))?, CALLS)
}

/// The instructions that recording adds to a request of the HTTP example, with this layer.
fn added_to_a_request(layer: &str) -> Result<f64> {
    let program = Program::Ours.build(Clock::Stopped)?;
    let [plain, recording] = Variant::ours(Program::Ours, layer);
    // A layer that recorded nothing would be well within its budget.
    let mut server = Server::of(&program, &recording)?;
    let mut shoppers = Shoppers::connect(&server.address)?;
    shoppers.browse(100)?;
    server.flush()?;
    server.records(shoppers.requests, recording.records)?;
    server.finish()?;
    Ok(service::instructions(&program, &recording)? - service::instructions(&program, &plain)?)
}

/// The instructions per call in callgrind's output, excluding the loop that makes the calls.
fn per_call(profile: &str, calls: u64) -> Result<f64> {
    let (mut function, mut total) = ("", 0);
    let mut lines = profile.lines();
    while let Some(line) = lines.next() {
        let is_cost =
            line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first));
        if let Some(name) = line.strip_prefix("fn=") {
            function = name;
        } else if line.starts_with("calls=") {
            // The next line is the callee's whole cost, which is listed again under the callee.
            lines.next();
        } else if is_cost && !function.starts_with("harness::") {
            let (_, count) = line.split_once(' ').context("a position without a count")?;
            total += count.parse::<u64>()?;
        }
    }
    ensure!(total >= calls, "callgrind counted none of the calls");
    Ok(total as f64 / calls as f64)
}

#[cfg(test)]
mod tests {
    use super::per_call;

    #[test]
    fn the_count_leaves_out_the_loop_and_takes_each_callee_once() {
        let profile = "fn=harness::batch::{{closure}}\n10 1000\ncfn=int\ncalls=1000 20\n+4 2500\n\
                       fn=int\n20 1000\n+4 990\ncfn=next_block\ncalls=10 30\n* 500\n-4 10\n\
                       fn=next_block\n0 500\n";
        assert_eq!(per_call(profile, 1000).unwrap(), 2.5);
    }

    #[test]
    fn an_empty_profile_is_an_error() {
        assert!(per_call("", 1000).is_err());
    }
}
