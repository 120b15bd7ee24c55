//! `rte diff`

mod cells;
mod limit;
mod markdown;
mod saved;
mod sentences;
mod text;

use std::io;
use std::path::{Path, PathBuf};

use runtime_events_analysis::diff::{self, Gate, Report, Summary};
use runtime_events_analysis::{Analysis, Stats};

use self::sentences::Sentences;
use super::report_args::{OutputArgs, ReportArgs};
use crate::failure::{ExitCode, Failure, Result, first_failure, status_of_check};
use crate::input::{Input, InputArgs};
use crate::term::units::counted;
use crate::term::{Output, json, notice};

pub const EXAMPLES: &str = "\
OLD and NEW are each a pid, a ring file, a recording, a folder, or a saved `rte stats --json`
(`-` for standard input). NEW may also be a program to launch.

Examples:
  rte diff before.rte after.rte                      What changed between two recordings
  rte stats --json -o base.json -- ./load-test       Save a baseline...
  rte diff base.json --fail-over 20% -- ./load-test  ...and fail if a median is over 20% slower
  rte diff old.json new.json --fail-over 'db.* p99 50%' -o comment.md";

pub const USAGE: &str = "rte diff [OPTIONS] OLD NEW\n       rte diff [OPTIONS] OLD -- COMMAND...";

#[derive(clap::Args)]
pub struct Args {
    /// Exit with status 1 if a span's median rose by more than this, beyond noise: 20%. A statistic,
    /// and a glob for spans, may come first: 'p99 50%', 'db.* bytes 10%'. Can be repeated
    #[arg(long, value_name = "LIMIT", allow_hyphen_values = true, value_parser = limit::parse)]
    fail_over: Vec<Gate>,

    /// Print Markdown, for a pull request. `-o FILE.md` does so too
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    #[command(flatten)]
    report: ReportArgs,
}

/// Rewords the common arguments that mean something else here.
pub fn adapt(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "sources" => arg.help("OLD, then NEW"),
        "stacks" | "stack_period" => arg.hide(true),
        _ => arg,
    }
}

enum Run {
    Saved(Box<Summary>),
    Unread(Box<Input>),
}

pub fn run(
    Args { fail_over, markdown, report: ReportArgs { input, output } }: Args,
) -> Result<ExitCode> {
    let sides = split(&input)?;
    let names = sides.each_ref().map(name_of);
    let is_saved =
        sides.each_ref().map(|side| side.sources.iter().any(|named| saved::is_saved(named)));
    check_flags(&input, &names, is_saved)?;
    let open = |side: usize| -> Result<Run> {
        Ok(match is_saved[side] {
            true => Run::Saved(saved::read(&sides[side].sources[0])?.into()),
            false => Run::Unread(Input::open(sides[side].clone())?.into()),
        })
    };
    let mut runs = [open(0)?, open(1)?];
    for run in &mut runs {
        if let (Run::Unread(input), Some(path)) = (run, &output.output) {
            input.exclude_output(path)?;
        }
    }
    let mut out = output.open(&mut Input::empty(input))?;

    let [old, new] = runs;
    let ((old, _), (new, program_status)) = (read(old)?, read(new)?);
    let [old_name, new_name] = names;
    let report = diff::compare([(old_name, old), (new_name, new)], &fail_over);
    let written = write(&mut out, &report, &output, markdown);
    // The text on standard output has these.
    if output.json || markdown || output.output.is_some() || written.is_err() {
        let sentences = Sentences::plain(&report);
        sentences.endings().into_iter().for_each(notice::warning);
        report.spans.iter().flat_map(|span| sentences.problems(span)).for_each(notice::warning);
        for gate in &report.gates {
            sentences.failures(gate).into_iter().for_each(notice::error);
            sentences.doubts(gate).into_iter().for_each(notice::note);
        }
    }
    let status = status_of_check(written.map_err(Failure::from), report.passed != Some(false));
    Ok(first_failure(program_status, status))
}

/// The arguments for each side alone.
fn split(args: &InputArgs) -> Result<[InputArgs; 2]> {
    let of = |source: &PathBuf| InputArgs {
        sources: vec![source.clone()],
        command: Vec::new(),
        ..args.clone()
    };
    match (&args.sources[..], args.command.is_empty()) {
        ([old, new], true) if [old, new].iter().all(|source| saved::is_standard_input(source)) => {
            Err(Failure::usage("cannot read both runs from standard input; name a file for one"))
        }
        ([old, new], true) => Ok([of(old), of(new)]),
        ([old], false) => Ok([of(old), InputArgs { sources: Vec::new(), ..args.clone() }]),
        (sources, launches_nothing) => Err(Failure::usage(format_args!(
            "cannot compare {}{}: write `rte diff OLD NEW` or `rte diff OLD -- COMMAND`{}",
            counted(sources.len() as u64, "source"),
            if launches_nothing { "" } else { " and a program" },
            if sources.len() > 2 {
                "; for several files on one side, name their folder"
            } else {
                ""
            },
        ))),
    }
}

/// A program's arguments may hold secrets, so they are left out.
fn name_of(side: &InputArgs) -> String {
    match side.sources.first() {
        Some(source) if saved::is_standard_input(source) => "standard input".into(),
        Some(source) => source.display().to_string(),
        None => side.command[0].display().to_string(),
    }
}

/// A flag that acted on only one side would make up a change.
fn check_flags(args: &InputArgs, names: &[String; 2], is_saved: [bool; 2]) -> Result {
    if args.stacks {
        return Err(Failure::usage("cannot compare native stacks; leave out `--stacks`"));
    }
    let Some(side) = is_saved.iter().position(|&is_saved| is_saved) else { return Ok(()) };
    let follows = is_saved == [true; 2] && (args.follow || args.duration.is_some());
    let flags = [
        ("`--filter`", !args.filter.is_empty()),
        ("`--where`", !args.conditions.is_empty()),
        ("`--redact`", !args.redact.is_empty()),
        ("a time window", args.window.is_given()),
        ("`--follow` or `--for`", follows),
    ];
    match flags.into_iter().find(|&(_, is_given)| is_given) {
        None => Ok(()),
        Some((flag, _)) => Err(Failure::usage(format_args!(
            "cannot apply {flag} to `{}`: it holds totals, not records; pass that to \
             `rte stats --json` for each run instead, or compare recordings",
            names[side]
        ))),
    }
}

/// The run's figures, and the exit status of a launched program.
fn read(run: Run) -> Result<(Summary, ExitCode)> {
    match run {
        Run::Saved(summary) => Ok((*summary, ExitCode::SUCCESS)),
        Run::Unread(mut input) => {
            let mut stats = Stats::new();
            input.read(&mut stats)?;
            let mut summary = Summary::of(&stats.finish(input.reader()));
            let status = input.finish()?;
            summary.has_failed = status != ExitCode::SUCCESS;
            Ok((summary, status))
        }
    }
}

fn write(out: &mut Output, report: &Report, args: &OutputArgs, markdown: bool) -> io::Result<()> {
    let extension = args.output.as_deref().and_then(Path::extension).unwrap_or_default();
    let is_named = |name: &str| extension.eq_ignore_ascii_case(name);
    if args.json || !markdown && is_named("json") {
        json::write_line(out, report)?;
    } else if markdown || is_named("md") || is_named("markdown") {
        markdown::write(out, report)?;
    } else {
        text::write(out, report)?;
    }
    out.finish()
}
