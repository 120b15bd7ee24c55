//! `rte`, built in this package so that the tests can run it.

use std::process::ExitCode;

fn main() -> ExitCode {
    runtime_events_cli::main()
}
