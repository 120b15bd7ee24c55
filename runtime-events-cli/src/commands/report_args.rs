//! The arguments shared by the commands that print a report.

use std::io;
use std::path::PathBuf;

use serde::Serialize;

use crate::failure::Result;
use crate::input::{Input, InputArgs};
use crate::term::{Output, json};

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

    /// Show every column and field whole, even if the terminal is too narrow
    #[arg(long)]
    pub wide: bool,

    /// Write to FILE, to keep the report separate from a launched program's output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    /// Opens the file given with `-o`, or else standard output.
    pub fn open(&self, input: &mut Input) -> Result<Output> {
        let out = match &self.output {
            Some(path) => input.create_output(path)?,
            None => Output::stdout(),
        };
        Ok(out.wide(self.wide))
    }

    /// Prints `report` as JSON, or as text with `render`, and finishes the output.
    pub fn print<T: Serialize>(
        &self,
        mut out: Output,
        report: &T,
        render: impl FnOnce(&mut Output, &T) -> io::Result<()>,
    ) -> Result {
        if self.json { json::write_line(&mut out, report) } else { render(&mut out, report) }?;
        Ok(out.finish()?)
    }
}
