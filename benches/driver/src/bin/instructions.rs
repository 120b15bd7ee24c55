//! Holds the write path to a count of instructions, which unlike a time is the same on a busy machine.
//!
//! Callgrind tells how often each instruction ran. Those that ran in at least one call in
//! [`RARE`] are the hot path. The rest open a block or renew the clock's anchor, and how often the
//! anchor is renewed depends on valgrind's speed, so they are shown and not budgeted.

use std::collections::HashMap;
use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use driver::build;
use driver::process::{ALL_OFF, Scratch, output};
use driver::table::{Table, Verdict, number};

const CALLS: u64 = 200_000;
const RARE: u64 = 16;
const BUDGET_FILE: &str = "instruction-budget.txt";

fn main() -> ExitCode {
    let Err(error) = check() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn check() -> Result<()> {
    ensure!(std::env::args().len() == 1, "benches/instructions takes no arguments");
    let (ours, scratch) = (build::program("ours")?, Scratch::new()?);
    let mut table = Table::new("Instructions per call", ["hot path", "rare paths, averaged"]);
    let mut over_budget = Vec::new();
    let budgets = fs::read_to_string(build::benches().join(BUDGET_FILE))?;
    for line in budgets.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [mode, case, budget] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("`{line}` in {BUDGET_FILE} is not a mode, a case and a count");
        };
        let budget: f64 = budget.parse().with_context(|| format!("`{line}` in {BUDGET_FILE}"))?;

        let mut valgrind =
            scratch.command("valgrind", &["--tool=callgrind", "--callgrind-out-file=counts"]);
        valgrind.args([
            "--toggle-collect=counted_by_callgrind",
            "--dump-instr=yes",
            "--dump-line=no",
        ]);
        valgrind
            .args(["--compress-strings=no", "--compress-pos=no"])
            .envs((mode == "off").then_some(ALL_OFF));
        output(valgrind.arg(&ours).args(["count", mode, case, &CALLS.to_string()]))?;
        let Counts { hot, rare } = per_call(&fs::read_to_string(scratch.file("counts"))?, CALLS)?;

        let label = format!("{case}, {mode}");
        table.row(
            &label,
            [hot.to_string(), number(rare)],
            Verdict::at_most(hot, budget, "instructions"),
        );
        over_budget.extend((hot > budget).then_some(label));
    }
    println!("{table}");
    ensure!(
        over_budget.is_empty(),
        "over the budget in benches/{BUDGET_FILE}: {}",
        over_budget.join("; ")
    );
    Ok(())
}

#[derive(Debug, PartialEq)]
struct Counts {
    hot: f64,
    rare: f64,
}

/// Reads callgrind's uncompressed output, leaving out the loop that makes the calls.
fn per_call(profile: &str, calls: u64) -> Result<Counts> {
    let mut runs: HashMap<(&str, &str), u64> = HashMap::new();
    let mut function = "";
    let mut lines = profile.lines();
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("fn=") {
            function = name;
        } else if line.starts_with("calls=") {
            // The next line is the callee's whole cost, which is listed again under the callee.
            lines.next();
        } else if line.starts_with("0x") && !function.starts_with("harness::") {
            let (address, count) = line.split_once(' ').context("an address without a count")?;
            *runs.entry((function, address)).or_default() += count.parse::<u64>()?;
        }
    }
    let (mut hot, mut rare) = (0, 0);
    for ((function, _), count) in runs {
        let is_hot = count >= calls / RARE;
        ensure!(
            !(is_hot && function.contains("clock_gettime")),
            "the write path reads the system clock. The budgets are for the cycle counter: \
             check that this machine's kernel trusts it"
        );
        *if is_hot { &mut hot } else { &mut rare } += count;
    }
    ensure!(hot >= calls, "callgrind counted none of the calls");
    Ok(Counts { hot: (hot as f64 / calls as f64).round(), rare: rare as f64 / calls as f64 })
}

#[cfg(test)]
mod tests {
    use super::{Counts, per_call};

    #[test]
    fn the_hot_path_leaves_out_the_loop_and_rare_calls() {
        let profile = "fn=harness::batch::{{closure}}\n0x10 1000\ncfn=int\ncalls=1000 0x20\n0x14 2500\n\
                       fn=int\n0x20 1000\n0x24 990\ncfn=renew\ncalls=10 0x30\n0x28 500\n0x24 10\n\
                       fn=renew\n0x30 10\n0x34 40\n";
        assert_eq!(per_call(profile, 1000).unwrap(), Counts { hot: 2.0, rare: 0.05 });
    }

    #[test]
    fn an_empty_profile_or_the_system_clock_is_an_error() {
        assert!(per_call("", 1000).is_err());
        assert!(per_call("fn=clock_gettime@@GLIBC_2.17\n0x20 1000\n", 1000).is_err());
    }
}
