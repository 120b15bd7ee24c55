//! A request's instructions and system calls, in all threads of the server.
//!
//! Each is the difference between a long run and a short one, so that starting and ending drop out.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Server, Shoppers, Variant, on_core};

/// The file that a tool writes its result to.
const RESULT: &str = "counts";
const SHORT_RUN: u32 = 2000;
const LONG_RUN: u32 = 6000;

/// The instructions outside the kernel. Under valgrind everything takes far longer, so `program`
/// should be built with the clock stopped.
pub fn instructions(program: &Path, variant: &Variant) -> Result<f64> {
    let valgrind = ["valgrind", "--tool=callgrind", &format!("--callgrind-out-file={RESULT}")];
    per_request(&valgrind, program, variant, |line| line.strip_prefix("totals: "))
}

/// The system calls at full speed. `strace` would slow the server, and so change their number.
pub fn system_calls(program: &Path, variant: &Variant) -> Result<f64> {
    let perf = ["perf", "stat", "-x,", "-e", "raw_syscalls:sys_enter", "-o", RESULT, "--"];
    per_request(&perf, program, variant, |line| Some(line.split_once(",,raw_syscalls")?.0))
}

fn per_request(
    tool: &[&str],
    program: &Path,
    variant: &Variant,
    total_in: fn(&str) -> Option<&str>,
) -> Result<f64> {
    let mut arguments = Vec::from_iter(tool[1..].iter().map(OsStr::new));
    arguments.push(program.as_os_str());
    arguments.extend(variant.arguments.iter().map(OsStr::new));
    let total = |requests| -> Result<f64> {
        let mut server = Server::start(tool[0], &arguments, variant.is_recording)?;
        let mut shoppers = Shoppers::connect(&server.address)?;
        shoppers.browse(requests)?;
        server.flush()?;
        let result = fs::read_to_string(server.finish()?.file(RESULT))?;
        let total = result.lines().find_map(total_in).and_then(|total| total.parse().ok());
        total.with_context(|| format!("{} counted nothing", tool[0]))
    };
    on_core(harness::two_cores()[1], || {
        Ok((total(LONG_RUN)? - total(SHORT_RUN)?) / f64::from(LONG_RUN - SHORT_RUN))
    })
}
