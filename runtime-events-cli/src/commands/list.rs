//! `rte list`

use std::collections::HashSet;
use std::io::{self, Write};
use std::rc::Rc;

use runtime_events::tools::{EventKind, Filter, Listing, Reader, Runtime};
use runtime_events_analysis::spans::{Flow, OpenSpans, SpanSink};
use serde::{Serialize, Serializer};

use super::report_args::ReportArgs;
use crate::export::rust::RustModule;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{FilterCheck, Input, StackUse};
use crate::term::units::counted;
use crate::term::{Cell, Escaped, Output, Table, notice, process_title, style};

pub const EXAMPLES: &str = "\
Examples:
  rte list 4711                     Every event of a process, recorded yet or not
  rte list 4711 --filter 'http.*'   Some of them
  rte list -- ./server              Launch a program, and list its events when it ends
  rte list 4711 --rust -o app.rs    Write a Rust module that decodes them";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    report: ReportArgs,

    /// Print the events as an `#[events]` module, for a consumer without the program's source
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    rust: bool,
}

pub fn run(Args { report: mut args, rust }: Args) -> Result<ExitCode> {
    if args.input.window.is_given() {
        return Err(Failure::usage(
            "cannot list the events of a time window: `list` shows what a program declares; \
             `rte stats` shows what it recorded in a window",
        ));
    }
    if !args.input.conditions.is_empty() {
        return Err(Failure::usage(
            "cannot limit `list` with `--where`: it shows what a program declares, which has no \
             values; `rte stats --where` shows what was recorded in the span trees that match",
        ));
    }
    // Apply the filter here, so that it does not switch events off in a launched program.
    let filter = std::mem::take(&mut args.input.filter).join(",");
    let mut input = Input::open(args.input)?.using_stacks(StackUse::None).ignoring_loss();
    let out = args.output.open(&mut input)?;
    let filter_check = FilterCheck::new(Some(filter.clone()).filter(|globs| !globs.is_empty()));
    let (follows, module) = (input.follows(), rust.then(RustModule::default));
    let mut list = List { filter, filter_check, follows, module, ..List::default() };
    input.read(&mut list)?;
    args.output.print(out, &list, |out, list| match &list.module {
        Some(module) => out.write_all(module.source().as_bytes()),
        None => list.write(out),
    })?;
    if let left_out @ 1.. = list.module.as_ref().map_or(0, RustModule::left_out) {
        notice::warning(format_args!(
            "the module leaves out {}, each with a comment that says why; \
             read such records with `Record::value`",
            counted(left_out as u64, "event")
        ));
    }
    let has_no_events = |process: &ProcessEvents| process.events.is_empty();
    let none_of = list.processes.iter().all(has_no_events).then_some("event");
    list.filter_check.report_flag(std::iter::empty(), none_of);
    if list.processes.iter().any(|process| process.is_ocaml) {
        notice::note("OCaml's files name only user events, and have no schemas or switches");
    }
    input.finish()
}

#[derive(Default, Serialize)]
struct List {
    #[serde(skip)]
    filter: String,
    #[serde(skip)]
    filter_check: FilterCheck,
    #[serde(skip)]
    follows: bool,
    #[serde(skip)]
    module: Option<RustModule>,
    /// Each distinct row, which the processes of one program share.
    #[serde(skip)]
    rows: HashSet<Rc<EventRow>>,
    processes: Vec<ProcessEvents>,
}

#[derive(Serialize)]
struct ProcessEvents {
    pid: u32,
    program: String,
    paused: bool,
    #[serde(skip)]
    is_ocaml: bool,
    #[serde(serialize_with = "serialize_rows")]
    events: Vec<Rc<EventRow>>,
}

fn serialize_rows<S: Serializer>(rows: &[Rc<EventRow>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rows.iter().map(Rc::as_ref))
}

#[derive(PartialEq, Eq, Hash, Serialize)]
struct EventRow {
    name: String,
    kind: Option<&'static str>,
    enabled: Option<bool>,
    schema: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    id: bool,
    /// Whether the declaration has the option. `enabled` is the switch as it is now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    disabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<String>,
}

impl From<Listing> for EventRow {
    fn from(listing: Listing) -> Self {
        Self {
            name: listing.name,
            kind: listing.kind.map(|kind| match kind {
                EventKind::Unit => "unit",
                EventKind::Int => "int",
                EventKind::Span => "span",
                _ => "custom",
            }),
            enabled: listing.enabled,
            schema: listing.schema.map(|schema| schema.to_string()),
            line: Some(listing.line).filter(|_| !listing.file.is_empty()),
            file: Some(listing.file).filter(|file| !file.is_empty()),
            id: listing.meaning.is_id,
            disabled: listing.meaning.is_declared_disabled,
            unit: listing.meaning.unit,
            doc: listing.meaning.doc,
        }
    }
}

impl SpanSink<Failure> for List {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = false;

    /// Stops early for Rust ring files. Other inputs must be read in full to find all their events.
    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        let mut infos = reader.processes().iter().map(|process| process.info());
        let continues =
            self.follows || infos.any(|info| info.recorded || info.runtime == Runtime::Ocaml);
        Ok(if continues { Flow::Continue } else { Flow::Stop })
    }

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        self.filter_check.add(index, reader);
        let mut events = reader.catalog(index)?;
        events.retain(|event| Filter(&self.filter).includes(&event.name));
        if let Some(module) = &mut self.module {
            let runtime = reader.processes()[index].info().runtime;
            events.iter().for_each(|event| module.add(event, runtime));
        }
        let mut rows = Vec::with_capacity(events.len());
        for row in events.into_iter().map(EventRow::from) {
            let row = self.rows.get(&row).cloned().unwrap_or_else(|| Rc::new(row));
            self.rows.insert(row.clone());
            rows.push(row);
        }
        let process = &reader.processes()[index];
        self.processes.push(ProcessEvents {
            pid: process.info().pid,
            program: process.info().program.clone(),
            paused: process.status().paused,
            is_ocaml: process.info().runtime == Runtime::Ocaml,
            events: rows,
        });
        Ok(())
    }
}

impl List {
    fn write(&self, out: &mut Output) -> io::Result<()> {
        for (index, process) in self.processes.iter().enumerate() {
            let title = Escaped(process_title(&process.program, process.pid));
            let events = counted(process.events.len() as u64, "event");
            let paused = if process.paused { ", all paused (see `rte resume`)" } else { "" };
            let gap = if index > 0 { "\n" } else { "" };
            writeln!(out, "{gap}{}: {events}{paused}", out.paint(style::HEADING, title))?;
            let headings =
                ["event", "kind", "switch", "options", "unit", "source", "schema", "doc"];
            let mut table = Table::new(&headings).optional(&["doc"]);
            for event in &process.events {
                let place = event.file.as_ref().zip(event.line);
                let options = [event.id.then_some("id"), event.disabled.then_some("disabled")];
                table.row([
                    Cell::styled(style::NAME, &event.name),
                    event.kind.unwrap_or_default().into(),
                    match event.enabled {
                        Some(true) => Cell::styled(style::GOOD, "on"),
                        Some(false) => Cell::styled(style::WARNING, "off"),
                        None => Cell::default(),
                    },
                    Vec::from_iter(options.into_iter().flatten()).join(", ").into(),
                    event.unit.as_deref().unwrap_or_default().into(),
                    place.map_or_else(Cell::default, |(file, line)| {
                        Cell::styled(style::FAINT, format_args!("{file}:{line}"))
                    }),
                    event.schema.as_deref().unwrap_or_default().into(),
                    Cell::styled(style::FAINT, event.doc.as_deref().unwrap_or_default()),
                ]);
            }
            if !table.is_empty() {
                writeln!(out)?;
                table.write(out)?;
            }
        }
        Ok(())
    }
}
