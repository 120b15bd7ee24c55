//! The time that each of `runtime_events::sources` adds to the operation that it wraps.

use anyhow::Result;
use driver::build;
use driver::process::Scratch;
use driver::results::Results;
use driver::table::{Table, number};

pub fn run(scratch: &Scratch) -> Result<()> {
    let program = build::program("sources")?;
    let headings = ["plain minimum", "plain median", "minimum", "median", "added"];
    let mut table = Table::new("Sources, in ns per call", headings);
    for (case, label) in [
        ("alloc", "Traced<System>, allocate and free"),
        ("mutex", "Mutex::lock, uncontended"),
        ("read", "RwLock::read, uncontended"),
        ("write", "RwLock::write, uncontended"),
        ("layer", "tracing span, against an empty layer"),
    ] {
        let results = Results::of(&mut scratch.command(&program, &[case]))?;
        let added = results.min("case") - results.min("plain");
        let ([plain_min, plain_median], [min, median]) =
            (results.cells("plain"), results.cells("case"));
        let cells = [plain_min, plain_median, min, median, number(added)];
        table.row(label, cells);
    }
    println!("{table}");
    Ok(())
}
