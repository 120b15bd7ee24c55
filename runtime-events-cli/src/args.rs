//! The command line as a whole, and its mistakes.

use std::env;

use clap::builder::Styles;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::failure::{Failure, Result};
use crate::output::style;

const EXAMPLES: &str = "\
Examples:
  rte stats -- cargo run --release   Launch a program, and see where its time went
  rte ps                             Find the processes that are recording
  rte stats 4711 --for 10s           Measure a running process for ten seconds
  rte dump 4711 --follow             Print its records as they are written
  rte disable 4711 'http.*'          Switch some of its events off

Exit status: 0, 1 for a failure, 2 for a mistake on the command line, or a launched program's own.";

/// Find out why a program is slow, stuck or dead, from the events that it always records
#[derive(Parser)]
#[command(name = "rte", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(styles = Styles::styled().literal(style::NAME))]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

pub fn parse() -> Result<Command> {
    match Args::try_parse() {
        Ok(args) => Ok(args.command),
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayVersion
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
            _ => Err(Failure::usage(one_line(&error))),
        },
    }
}

/// Clap's cause and tips, without the usage that it spreads over several more lines.
fn one_line(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let lines = rendered.trim_start_matches("error: ").lines().map(str::trim);
    let mut message = String::new();
    for line in
        lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
    {
        match line.strip_prefix("tip: ") {
            // Here `--` launches a program, so it is no way to pass a value.
            Some(tip) if tip.contains("'-- ") => {}
            Some(tip) => message.extend(["; ", tip]),
            None if line.is_empty() => {}
            None => message.extend([" ", line]),
        }
    }
    let subcommand =
        env::args_os().nth(1).filter(|it| Args::command().find_subcommand(it).is_some());
    let subcommand = subcommand.map(|name| format!("{} ", name.display())).unwrap_or_default();
    format!("{}; see `rte {subcommand}--help`", message.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_has_examples() {
        Args::command().debug_assert();
        for command in Args::command().get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(examples.contains(&format!("rte {}", command.get_name())), "{command}");
        }
    }
}
