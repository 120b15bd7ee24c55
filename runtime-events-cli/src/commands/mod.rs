//! The subcommands. Each module has its `Args`, its `EXAMPLES` for `--help`, and a `run` function.

mod by_field;
mod clean;
mod completions;
mod control;
mod diff;
mod dump;
mod explain;
mod export;
mod figures;
mod gc_stats;
mod list;
mod ps;
mod record;
mod report_args;
#[cfg(any(feature = "prometheus", feature = "otlp"))]
mod serve;
mod stack;
mod stats;
mod top;
mod watch;

use std::env;

use clap::builder::Styles;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use self::report_args::ReportArgs;
use crate::failure::{ExitCode, Failure, Result};
use crate::os::shell;
use crate::term::style;

const EXAMPLES: &str = "\
Examples:
  rte stats -- cargo run --release   Launch a program, and see where its time went
  rte ps                             Find the processes that are recording
  rte stats 4711 --for 10s           Measure a running process for ten seconds
  rte dump 4711 --follow             Print its records as they are written
  rte disable 4711 'http.*'          Switch some of its events off

Exit status: 0 on success, 1 on failure, 2 for a usage error, or that of a launched program.";

/// Find out why a program is slow, stuck or dead, from the events that it records continuously
#[derive(Parser)]
#[command(name = "rte", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(styles = Styles::styled().literal(style::NAME))]
pub enum Command {
    /// List recorded processes, running or ended
    #[command(after_help = ps::EXAMPLES)]
    Ps(ps::Args),
    /// Remove the ring files of processes that have ended
    #[command(after_help = clean::EXAMPLES)]
    Clean(clean::Args),
    /// List a process's events, with their kind, schema, source line and whether they are on
    #[command(after_help = list::EXAMPLES, mut_args(hide_window))]
    List(list::Args),
    /// Print records in time order
    #[command(after_help = dump::EXAMPLES, mut_arg("wide", |wide| wide.hide(true)))]
    Dump(ReportArgs),
    /// Report the latency and self time of spans, and the values of counters
    #[command(after_help = stats::EXAMPLES)]
    Stats(stats::Args),
    /// Show a live view of spans, counters, threads and lost records
    #[command(after_help = top::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Top(top::Args),
    /// Report the pauses and allocation of an OCaml program's garbage collector
    #[command(after_help = gc_stats::EXAMPLES, mut_arg("filter", |filter| filter.hide(true)))]
    GcStats(ReportArgs),
    /// Show the spans that each thread is in, or was in when the process ended
    #[command(after_help = stack::EXAMPLES)]
    Stack(stack::Args),
    /// Explain why the slowest instances of a span were slow
    #[command(after_help = explain::EXAMPLES)]
    Explain(explain::Args),
    /// Compare two runs, and tell what changed from what is noise
    #[command(after_help = diff::EXAMPLES, override_usage = diff::USAGE, mut_args(diff::adapt))]
    Diff(diff::Args),
    /// Save records to a file until the process ends or you press Ctrl-C
    #[command(after_help = record::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Record(record::Args),
    /// Save the current contents of the rings to a file
    #[command(after_help = record::SNAPSHOT_EXAMPLES)]
    Snapshot(record::SaveArgs),
    /// Save the records around a slow span, a hang, an event or a crash
    #[command(after_help = watch::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Watch(watch::Args),
    /// Write an HTML report, a timeline, a flame graph or a table for other tools
    #[command(after_help = export::EXAMPLES)]
    Export(export::Args),
    /// Switch events on in a running process
    #[command(after_help = control::SWITCH_EXAMPLES)]
    Enable(control::SwitchArgs),
    /// Switch events off in a running process
    #[command(after_help = control::SWITCH_EXAMPLES)]
    Disable(control::SwitchArgs),
    /// Stop all recording in a running process, keeping what its rings hold
    #[command(after_help = control::PAUSE_EXAMPLES)]
    Pause(control::Target),
    /// Resume recording after a pause
    #[command(after_help = control::PAUSE_EXAMPLES)]
    Resume(control::Target),
    /// Serve Prometheus metrics and push OpenTelemetry spans, for every recorded process
    #[cfg(any(feature = "prometheus", feature = "otlp"))]
    #[command(after_help = serve::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Serve(serve::Args),
    /// Print a completion script for a shell
    #[command(after_help = completions::EXAMPLES)]
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Ps(args) => ps::run(args),
            Self::Clean(args) => clean::run(args),
            Self::List(args) => list::run(args),
            Self::Dump(args) => dump::run(args),
            Self::Stats(args) => stats::run(args),
            Self::Top(args) => top::run(args),
            Self::GcStats(args) => gc_stats::run(args),
            Self::Stack(args) => stack::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Record(args) => record::run(args),
            Self::Snapshot(args) => record::save(args, None),
            Self::Watch(args) => watch::run(args),
            Self::Export(args) => export::run(args),
            Self::Enable(args) => control::switch(args, true),
            Self::Disable(args) => control::switch(args, false),
            Self::Pause(target) => control::pause(target, true),
            Self::Resume(target) => control::pause(target, false),
            #[cfg(any(feature = "prometheus", feature = "otlp"))]
            Self::Serve(args) => serve::run(args),
            Self::Completions(args) => completions::run(args, Self::command()),
        }
    }
}

fn hide_window(arg: clap::Arg) -> clap::Arg {
    if matches!(arg.get_long(), Some("since" | "from" | "to")) { arg.hide(true) } else { arg }
}

fn adapt_examples(command: clap::Command) -> clap::Command {
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.after_help(shell::adapt_examples(examples))
}

pub fn parse() -> Result<Command> {
    let command = Command::command().mut_subcommands(adapt_examples);
    let matches = adapt_examples(command).try_get_matches();
    matches.and_then(|matches| Command::from_arg_matches(&matches)).map_err(|error| {
        match error.kind() {
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayVersion
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
            _ => Failure::usage(one_line(&error)),
        }
    })
}

/// Joins clap's error and tips into one line, and leaves out the usage text.
fn one_line(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let lines = rendered.trim_start_matches("error: ").lines().map(str::trim);
    let mut message = String::new();
    for line in
        lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
    {
        match line.strip_prefix("tip: ") {
            // Drop the tip to pass a value after `--`: in `rte`, `--` launches a program.
            Some(tip) if tip.contains("'-- ") => {}
            Some(tip) => message.extend(["; ", tip]),
            None if line.is_empty() => {}
            None => message.extend([" ", line]),
        }
    }
    let subcommand =
        env::args_os().nth(1).filter(|name| Command::command().find_subcommand(name).is_some());
    let subcommand = subcommand.map(|name| format!("{} ", name.display())).unwrap_or_default();
    format!("{}; see `rte {subcommand}--help`", message.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_has_examples() {
        Command::command().debug_assert();
        for command in Command::command().get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(examples.contains(&format!("rte {}", command.get_name())), "{command}");
        }
    }
}
