//! The `rte` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    runtime_events_cli::main()
}
