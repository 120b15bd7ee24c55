//! What the wrapped waker adds to a wake, to a poll, and to a process with many idle tasks.

use anyhow::Result;
use driver::build;
use driver::process::Scratch;
use driver::results::Results;
use driver::table::{Table, number};

pub fn run(scratch: &Scratch) -> Result<()> {
    let program = build::program("wakes")?;
    let results = Results::of(&mut scratch.command(&program, &["ordinary"]))?;
    let headings = ["in a plain span", "wrapped", "added", "added floors"];
    let mut table = Table::new("A task after a short wait, median ns", headings);
    for what in ["wake", "poll"] {
        let [plain, case] = ["plain", "case"].map(|name| results.median(&format!("{name}-{what}")));
        table.row(
            what,
            [plain, case, case - plain, (case - plain) / results.median("floor")].map(number),
        );
    }
    println!("{table}");

    let headings = ["no span", "a plain span", "traced", "added by wakes"];
    let mut table = Table::new("10,000 idle tasks, % of a core", headings);
    for seconds in ["60", "10", "1"] {
        let percent = |how| -> Result<f64> {
            Ok(Results::of(&mut scratch.command(&program, &["idle", how, seconds]))?.get("percent"))
        };
        let [plain, span, traced] = [percent("plain")?, percent("span")?, percent("traced")?];
        table.row(
            format!("each wakes every {seconds} s"),
            [plain, span, traced, traced - span].map(number),
        );
    }
    println!("{table}");
    Ok(())
}
