//! The cost of reading a ring in the process that wrote it.

use anyhow::Result;
use driver::build;
use driver::figures::Figures;
use driver::process::{Scratch, output};
use driver::table::{Table, Verdict, number};

pub fn run(scratch: &Scratch) -> Result<()> {
    let programs = [build::program("ours")?, build::ocaml()?];
    let mut table = Table::new(
        "Reading, in ns per record",
        ["minimum", "median", "floors", "times OCaml's rate"],
    );
    for (case, label) in [("int", "int event"), ("four", "four u64")] {
        let mut figures = [Figures::default(), Figures::default()];
        for _ in 0..3 {
            for (program, figures) in programs.iter().zip(&mut figures) {
                figures.add(&output(&mut scratch.command(program, &["read", case]))?)?;
            }
        }
        let [ours, ocaml] = &figures;
        let speed = |reader: &Figures| ocaml.floors("case") / reader.floors("case");
        let cells = |reader: &Figures| {
            [reader.min("case"), reader.median("case"), reader.floors("case"), speed(reader)]
                .map(number)
        };
        let verdict = Verdict::at_least(speed(ours), 10.0, "times");
        table.row(format!("{label}: Cursor::read and decode"), cells(ours), verdict);
        table.row(format!("{label}: OCaml's read_poll"), cells(ocaml), Verdict::none());
    }
    println!("{table}");
    Ok(())
}
