//! The commands. Each has its `Args`, its `EXAMPLES` and a `run` that wires the rest together.

mod clean;
mod completions;
mod control;
mod dump;
mod explain;
mod export;
mod gc_stats;
mod list;
mod ps;
mod record;
#[cfg(any(feature = "prometheus", feature = "otlp"))]
mod serve;
mod stack;
mod stats;
mod top;
mod watch;

use std::process::ExitCode;

use crate::failure::Result;
use crate::output::OutputArgs;
use crate::source::SourceArgs;

/// The arguments of a command that reads a source and has no flags of its own.
#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List recorded processes, live and dead
    #[command(after_help = ps::EXAMPLES)]
    Ps(ps::Args),
    /// Remove the ring files of dead processes
    #[command(after_help = clean::EXAMPLES)]
    Clean(clean::Args),
    /// List a process's events, with kind, schema, source line and switch
    #[command(after_help = list::EXAMPLES)]
    List(ReportArgs),
    /// Print records in time order
    #[command(after_help = dump::EXAMPLES)]
    Dump(ReportArgs),
    /// Report the latency and self time of spans, and the values of counters
    #[command(after_help = stats::EXAMPLES)]
    Stats(ReportArgs),
    /// Show spans, counters, threads and loss, live
    #[command(after_help = top::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Top(top::Args),
    /// Report the pauses and allocation of an OCaml program's garbage collector
    #[command(after_help = gc_stats::EXAMPLES, mut_arg("filter", |filter| filter.hide(true)))]
    GcStats(ReportArgs),
    /// Show the spans that each thread is in, or died in
    #[command(after_help = stack::EXAMPLES)]
    Stack(stack::Args),
    /// Tell why the slowest instances of a span were slow
    #[command(after_help = explain::EXAMPLES)]
    Explain(explain::Args),
    /// Save all that is recorded, until the end or Ctrl-C
    #[command(after_help = record::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Record(record::Args),
    /// Save what the rings hold now
    #[command(after_help = record::SNAPSHOT_EXAMPLES)]
    Snapshot(record::SnapshotArgs),
    /// Save the time around a slow span, a hang, an event or a death
    #[command(after_help = watch::EXAMPLES, mut_arg("follow", |follow| follow.hide(true)))]
    Watch(watch::Args),
    /// Write a timeline, a flame graph or a table for other tools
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
    /// Go on recording after a pause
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
            Self::Record(args) => record::run(args),
            Self::Snapshot(args) => record::snapshot(args),
            Self::Watch(args) => watch::run(args),
            Self::Export(args) => export::run(args),
            Self::Enable(args) => control::switch(args, true),
            Self::Disable(args) => control::switch(args, false),
            Self::Pause(target) => control::pause(target, true),
            Self::Resume(target) => control::pause(target, false),
            #[cfg(any(feature = "prometheus", feature = "otlp"))]
            Self::Serve(args) => serve::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
