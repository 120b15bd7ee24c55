//! The cost of reading a ring in the process that wrote it.

use anyhow::Result;
use driver::build;
use driver::process::{Scratch, output};
use driver::results::Results;
use driver::table::{Table, number};

pub fn run(scratch: &Scratch) -> Result<()> {
    let programs = [build::program("ours")?, build::ocaml()?];
    let mut table = Table::new(
        "Reading, in ns per record",
        ["minimum", "median", "floors", "times OCaml's rate"],
    );
    for (case, label) in [("int", "int event"), ("four", "four u64")] {
        let mut results = [Results::default(), Results::default()];
        for _ in 0..3 {
            for (program, results) in programs.iter().zip(&mut results) {
                results.add(&output(&mut scratch.command(program, &["read", case]))?)?;
            }
        }
        let [ours, ocaml] = &results;
        let speed = |reader: &Results| ocaml.floors("case") / reader.floors("case");
        let cells = |reader: &Results| {
            [reader.min("case"), reader.median("case"), reader.floors("case"), speed(reader)]
                .map(number)
        };
        table.row(format!("{label}: Cursor::read and decode"), cells(ours));
        table.row(format!("{label}: OCaml's read_poll"), cells(ocaml));
    }
    println!("{table}");
    Ok(())
}
