//! `rte explain`

mod render;
mod samples;

use clap::builder::{NonEmptyStringValueParser, TypedValueParser};
use runtime_events::tools::Filter;
use runtime_events_analysis::explain::MAX_BASELINES;
use runtime_events_analysis::{Analysis, Explain};

pub(super) use self::render::{evidence, link_prefix};
use super::by_field::{self, ByField};
use super::report_args::OutputArgs;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Condition, Input, InputArgs};
use crate::parse;
use crate::term::advice::HIDDEN_SPANS;
use crate::term::units::counted;
use crate::term::{near_names, notice};

pub const EXAMPLES: &str = "\
Examples:
  rte explain 4711                       The spans with the worst tail latency
  rte explain 4711 --span http.handle    The slowest instances of one span
  rte explain 4711 --where id=7351       One request, compared with the others of its kind
  rte explain 4711 --for 1m              Also read the next minute
  rte explain 4711 --for 1m --stacks     The same, down to the function
  rte explain 4711 --since 10m           Only what was slow in the last ten minutes
  rte explain 4711 --by tenant           What was slow for its own tenant
  rte explain run.rte --span 'db.*' --top 10
  rte explain --json -o slow.json -- ./server";

#[derive(clap::Args)]
pub struct Args {
    /// The spans to explain, by name or glob [default: those with the worst tail latency]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new().try_map(|text| parse::globs(&text)))]
    span: Vec<String>,

    /// Compare an instance only with those that have its value of a field: up to 256 values, and
    /// one baseline for the rest
    #[arg(long, value_name = "FIELD", value_parser = by_field::field)]
    by: Option<Condition>,

    /// How many causes to show [default: up to five, omitting those far smaller than the worst]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,

    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let has_window = args.input.window.is_given();
    let has_filter = args.input.filter().is_some();
    let by = args.by.clone().map(|field| ByField::new(field, has_filter));
    let mut input = Input::open(args.input)?;
    let out = args.output.open(&mut input)?;
    let selected = parse::joined_globs(&args.span);
    let mut explain =
        selected.as_deref().map_or_else(Explain::new, |globs| Explain::new().spans(globs));
    if let Some(top) = args.top {
        explain = explain.top(top as usize);
    }
    if let Some(field) = by.clone() {
        explain = explain.by(field);
    }
    input.read(&mut explain)?;
    if let Some(failure) = selected.as_ref().and_then(|globs| unmatched(globs, &explain)) {
        return input.fail(failure);
    }
    if let Some(failure) = by.and_then(|field| field.missing("span")) {
        return input.fail(failure);
    }
    if let (Some(Condition { field, .. }), others @ 1..) = (&args.by, explain.without_baseline()) {
        notice::warning(format_args!(
            "`{field}` has too many values: the first, and those that recur, have a baseline \
             each, up to {MAX_BASELINES}; {} with other values share one",
            counted(others, "instance")
        ));
    }
    let has_spans = explain.has_spans();
    let report = explain.finish(input.reader());
    let wanted_of_where = input.has_where().then(|| {
        let span = selected.map_or("span".into(), |globs| format!("`{globs}`"));
        span + if has_filter { " that `--filter` keeps" } else { "" }
    });
    args.output.print(out, &report, |out, report| {
        render::write(out, report, (has_spans, has_window), wanted_of_where.as_deref())
    })?;
    if args.output.json && !has_spans && !has_window {
        notice::note(format_args!("no span was read. {HIDDEN_SPANS}"));
    }
    input.finish()
}

fn unmatched(globs: &str, explain: &Explain) -> Option<Failure> {
    if explain
        .span_events()
        .any(|event| event.is_called(globs) || Filter(globs).includes(event.name()))
    {
        return None;
    }
    if !explain.has_spans() {
        let message = format!("cannot explain `{globs}`: no span was read. {HIDDEN_SPANS}");
        return Some(Failure::new(message));
    }
    let names = || explain.span_events().map(|event| event.name());
    let mut included = Filter(globs).rules().filter(|&(included, _)| included);
    let advice = included.find_map(|(_, glob)| near_names::explain_glob(glob, names()));
    Some(Failure::new(format_args!(
        "cannot explain `{globs}`: no span of that name was read; {}",
        advice.as_deref().unwrap_or("`rte stats` lists the spans")
    )))
}
