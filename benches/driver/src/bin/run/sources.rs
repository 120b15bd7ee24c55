//! What each of `runtime_events::sources` adds to the thing that it wraps.

use anyhow::Result;
use driver::build;
use driver::figures::Figures;
use driver::process::Scratch;
use driver::table::{Table, Verdict, number};

pub fn run(scratch: &Scratch) -> Result<()> {
    let program = build::program("sources")?;
    let headings = ["plain minimum", "plain median", "minimum", "median", "added"];
    let mut table = Table::new("Sources, in ns per call", headings);
    for (case, label, most_added) in [
        ("alloc", "Traced<System>, allocate and free", 5.0),
        ("mutex", "Mutex::lock, uncontended", 2.0),
        ("read", "RwLock::read, uncontended", 2.0),
        ("write", "RwLock::write, uncontended", 2.0),
        ("layer", "tracing span, against an empty layer", 60.0),
    ] {
        let figures = Figures::of(&mut scratch.command(&program, &[case]))?;
        let added = figures.min("case") - figures.min("plain");
        let ([plain_min, plain_median], [min, median]) =
            (figures.cells("plain"), figures.cells("case"));
        let cells = [plain_min, plain_median, min, median, number(added)];
        table.row(label, cells, Verdict::at_most(added, most_added, "ns added"));
    }
    println!("{table}");
    Ok(())
}
