//! The arguments that the commands which print a report share.

use std::path::PathBuf;

use crate::failure::Result;
use crate::input::{Input, InputArgs};
use crate::term::Output;

/// The arguments of a command that has no flags of its own.
#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

/// The flags of a command that prints a report.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Print JSON, for programs to read
    #[arg(long)]
    pub json: bool,

    /// Write to FILE, away from a launched program's own output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    /// Opens the output of a command that reads `source`.
    pub fn open(&self, input: &mut Input) -> Result<Output> {
        match &self.output {
            Some(path) => input.create_output(path),
            None => Ok(Output::stdout()),
        }
    }
}
