//! The library's cost in code size and build time, compared with `tracing`.

use std::process::Command;

use anyhow::{Result, ensure};
use driver::build;
use driver::process::{Scratch, output, usage};
use driver::results::Results;
use driver::table::{Table, number};

/// The bytes of a program that are loaded into memory.
#[derive(Clone, Copy)]
struct Size {
    code: f64,
    /// Constants, statics, relocations and unwinding tables.
    other: f64,
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let mut builds =
        Table::new("Clean release build of a small program, in seconds", ["wall", "CPU"]);
    let mut sizes = Vec::new();
    for library in ["", "runtime-events", "tracing"] {
        let name = if library.is_empty() { "no library" } else { library };
        eprintln!("building call-sites with {name}");
        let cargo = |features: &str| {
            let mut cargo = build::cargo_build(&build::benches().join("call-sites"));
            // A compiler cache would hide part of the build time.
            cargo.env("RUSTC_WRAPPER", "").args(["--features", features]);
            cargo.arg("--target-dir").arg(scratch.file(name));
            cargo
        };
        output(Command::new("cargo").arg("fetch").current_dir(build::benches()))?;
        let clean = usage(&mut cargo(library))?;
        builds.row(name, [clean.wall_seconds, clean.cpu_seconds].map(number));
        let (few_sites, few) = measure(scratch, &mut cargo(library))?;
        let (many_sites, many) = measure(scratch, &mut cargo(&format!("{library} many")))?;
        let per_site = |growth: f64| growth / (many_sites - few_sites);
        sizes.push(Size {
            code: per_site(many.code - few.code),
            other: per_site(many.other - few.other),
        });
    }

    let added = |size: Size| [size.code - sizes[0].code, size.other - sizes[0].other];
    let (ours, tracing) = (added(sizes[1]), added(sizes[2]));
    let mut sites =
        Table::new("Bytes that a call site adds to a function", ["code", "data and tables"]);
    sites.row("#[span]", ours.map(number));
    sites.row("#[tracing::instrument]", tracing.map(number));
    println!("{sites}\n{builds}");
    Ok(())
}

/// Builds the program, and returns how many call sites it has and its size.
fn measure(scratch: &Scratch, cargo: &mut Command) -> Result<(f64, Size)> {
    let program = build::artifact(cargo)?;
    let mut size = Size { code: 0.0, other: 0.0 };
    for line in output(Command::new("size").arg("-A").arg(&program))?.lines() {
        let [section, bytes, address] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        // The linker's padding depends on where the other sections happen to end.
        if let (Ok(bytes), true) =
            (bytes.parse::<f64>(), address != "0" && section != ".relro_padding")
        {
            *if section == ".text" { &mut size.code } else { &mut size.other } += bytes;
        }
    }
    ensure!(size.code > 0.0, "`size -A` lists no code in {}", program.display());
    Ok((Results::of(&mut scratch.command(&program, &[]))?.get("sites"), size))
}
