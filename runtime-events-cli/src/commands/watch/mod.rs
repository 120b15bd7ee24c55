//! `rte watch`

mod archive;
mod excerpt;
mod look_back;
mod render;
mod triggers;

use std::io::Write;
use std::mem;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use runtime_events::tools::{Item, Reader, Thread, monotonic_ns};
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};
use rustc_hash::FxHashSet;

use self::archive::{Archive, ArchiveArgs};
use self::triggers::{Condition, Triggers, lint};
use crate::failure::{Failure, Result, first_failure};
use crate::input::{Every, Input, InputArgs};
use crate::os::has_told_program_to_end;
use crate::parse;
use crate::term::units::counted;
use crate::term::{Output, notice, process_title};

pub const EXAMPLES: &str = "\
Conditions (names are globs, and case is ignored):
  'db.query > 10ms'       A span took longer
  'db.query open > 5s'    A span is still open after this long
  'queue.depth > 100'     A counter passed a value; also >=, <, <=, = and !=
  'cache.miss fires'      An event fired
  dies                    The process was killed, crashed, or exited with a status other than 0
  exits                   The process ended in any way

Examples:
  rte watch 4711 --when 'db.query > 10ms' -o slow
  rte watch /dev/shm/app --when dies --when 'http.* open > 30s' -o incidents --before 1m

When a process ends, watch waits for its program to start again in the same folder. Ctrl-C stops.";

/// A record may be written this long after its time, or be held back this long for order.
const LATENESS_NS: u64 = 5_000_000;
const OPEN_SPANS_PERIOD: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// When to save; give it several times for any of several conditions
    #[arg(long, value_name = "CONDITION", required = true)]
    when: Vec<Condition>,

    #[command(flatten)]
    archive: ArchiveArgs,

    /// The least time between two recordings for one condition
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse::duration)]
    cooldown: Duration,

    /// Print a line of JSON for each recording
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (filter, launches) = (args.input.filter(), !args.input.command.is_empty());
    let mut input = Input::open_across_restarts(args.input)?;
    // Until then, a condition's moments are in the file of its last.
    let cooldown = args.cooldown.max(args.archive.after).max(Duration::from_nanos(1));
    let archive = Archive::open(args.archive, &mut input)?;
    let in_words: Vec<_> = args.when.iter().map(Condition::to_string).collect();
    notice::note(format_args!("watching for when {}", in_words.join(", or ")));
    let mut watch = Watch {
        triggers: Triggers::new(args.when, cooldown.as_nanos() as u64),
        archive,
        out: Output::stdout(),
        json: args.json,
        filter,
        launches,
        outlasts_processes: input.has_folders(),
        has_met_any: false,
        seen_alive: FxHashSet::default(),
        now_ns: 0,
        idle_since_ns: None,
        open_spans: Every::new(OPEN_SPANS_PERIOD),
        saved: 0,
    };
    let read = input.read_spans(&mut watch);
    let has_failed = watch.finish(input.reader())?;
    read?;
    let status = input.finish()?;
    Ok(first_failure(status, u8::from(has_failed).into()))
}

struct Watch {
    triggers: Triggers,
    archive: Archive,
    out: Output,
    json: bool,
    filter: Option<String>,
    launches: bool,
    outlasts_processes: bool,
    has_met_any: bool,
    /// The open processes that were running when they were found.
    seen_alive: FxHashSet<usize>,
    /// All records before this time have been read.
    now_ns: u64,
    /// The time of the last tick, unless an item has come since.
    idle_since_ns: Option<u64>,
    open_spans: Every,
    saved: u64,
}

impl Watch {
    fn tell_of_saved(&mut self) -> Result {
        for file in self.archive.saved.drain(..) {
            self.saved += 1;
            render::write(&mut self.out, &file, self.json)?;
        }
        Ok(self.out.flush()?)
    }

    /// Returns whether saving has ever failed.
    fn finish(mut self, reader: &mut Reader) -> Result<bool> {
        self.archive.step(self.triggers.take_moments(), self.now_ns, reader);
        self.archive.finish(reader);
        self.tell_of_saved()?;
        let mut summary = format!("saved {}", counted(self.saved, "recording"));
        if let removed @ 1.. = self.archive.removed() {
            summary += &format!("; removed the oldest {removed} for `--max-size`");
        }
        if let passed_over @ 1.. = self.triggers.passed_over() {
            let times = counted(passed_over, "more time");
            summary += &format!("; a condition held {times} within `--cooldown`");
        }
        notice::note(summary);
        Ok(self.archive.has_failed)
    }
}

impl SpanSink<Failure> for Watch {
    #[inline]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        (self.now_ns, self.idle_since_ns) = (self.now_ns.max(item.time_ns()), None);
        self.triggers.item(item);
        self.archive.push(item)
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result {
        self.triggers.span(thread, span);
        Ok(())
    }

    fn opened(&mut self, number: usize, reader: &mut Reader) -> Result {
        self.archive.open_process(number);
        let process = &reader.processes()[number];
        let info = process.info();
        self.seen_alive.extend((process.status().alive && !info.recorded).then_some(number));
        if self.outlasts_processes {
            notice::note(format_args!("watching {}", process_title(&info.program, info.pid)));
        }
        if !mem::replace(&mut self.has_met_any, true) {
            let lint = lint(self.triggers.conditions(), reader, self.filter.as_deref())?;
            lint.iter().for_each(notice::warning);
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow> {
        // The clock tells the time only once the rings are read; until then, records do.
        if let Some(idle_ns) = self.idle_since_ns.replace(monotonic_ns()) {
            self.now_ns = self.now_ns.max(idle_ns.saturating_sub(LATENESS_NS));
        }
        if self.open_spans.is_due() {
            self.triggers.open_spans(open, reader, self.now_ns);
        }
        self.archive.step(self.triggers.take_moments(), self.now_ns, reader);
        self.tell_of_saved()?;
        Ok(Flow::Continue)
    }

    fn closed(&mut self, number: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        let was_seen_alive = self.seen_alive.remove(&number);
        let process = &reader.processes()[number];
        let (info, status) = (process.info(), process.status());
        let was_dismissed = self.launches && has_told_program_to_end();
        if !status.alive && !was_dismissed {
            self.triggers.ended(number, process, was_seen_alive);
            if self.outlasts_processes {
                let title = process_title(&info.program, info.pid);
                notice::note(format_args!("{title} has ended; waiting for a restart"));
            }
        }
        self.triggers.forget(number);
        self.archive.close_process(number, self.now_ns.max(status.observed_ns), reader)
    }
}
