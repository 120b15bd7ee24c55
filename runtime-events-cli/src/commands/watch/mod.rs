//! `rte watch`

mod archive;
mod excerpt;
mod look_back;
mod triggers;

use std::io::Write;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use runtime_events::tools::{Item, Reader, Thread};
use runtime_events_analysis::periods::ProcessWindow;
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};
use rustc_hash::FxHashSet;

use self::archive::{Archive, ArchiveArgs};
use self::triggers::{Condition, Triggers, lint, refuse_redacted};
use crate::failure::{ExitCode, Failure, Result, first_failure};
use crate::input::{Input, InputArgs, Timer};
use crate::os::was_asked_to_end;
use crate::parse;
use crate::term::units::counted;
use crate::term::{Output, notice, process_title};

/// How long after its timestamp a record may arrive: written late, or delayed by the time merge.
const LATENESS_NS: u64 = 5_000_000;
const OPEN_SPANS_PERIOD: Duration = Duration::from_millis(50);

pub const EXAMPLES: &str = "\
Conditions (names are globs, and case is ignored):
  'db.query > 10ms'       A span took longer
  'db.query open > 5s'    A span is still open after this long
  'queue.depth > 100'     A counter passed a value; also >=, <, <=, = and !=
  'cache.miss fires'      An event was recorded
  dies                    The process was killed, crashed, or exited with a status other than 0
  exits                   The process ended in any way

Examples:
  rte watch 4711 --when 'db.query > 10ms' -o slow
  rte watch /dev/shm/app --when dies --when 'http.* open > 30s' -o incidents --before 1m

Given a pid or a folder, watch continues when the program restarts there. Ctrl-C stops.";

#[derive(clap::Args)]
pub struct Args {
    /// The condition that triggers a save; repeat the flag to watch for several
    #[arg(long, value_name = "CONDITION", required = true)]
    when: Vec<Condition>,

    #[command(flatten)]
    archive: ArchiveArgs,

    /// The minimum time between two recordings for the same condition
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse::duration)]
    cooldown: Duration,

    /// Print a line of JSON for each recording
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (filter, is_launched) = (args.input.filter(), !args.input.command.is_empty());
    let mut input = Input::open_across_restarts(args.input)?.omitting_coverage();
    refuse_redacted(&args.when, input.reader())?;
    // An invalid window must fail before the folder is made.
    input.window()?;
    // The cooldown is at least `--after`: earlier matches are already in the previous recording.
    let cooldown = args.cooldown.max(args.archive.after).max(Duration::from_nanos(1));
    let archive = Archive::open(args.archive, &mut input)?;
    let described: Vec<_> = args.when.iter().map(Condition::to_string).collect();
    notice::note(format_args!("watching for when {}", described.join(", or ")));
    let mut watcher = Watcher {
        triggers: Triggers::new(args.when, cooldown.as_nanos() as u64),
        archive,
        out: Output::stdout(),
        json: args.json,
        filter,
        is_launched,
        may_gain_processes: input.may_gain_processes(),
        has_linted: false,
        seen_alive: FxHashSet::default(),
        now_ns: 0,
        idle_since_ns: None,
        open_spans: Timer::new(OPEN_SPANS_PERIOD),
        saved: 0,
    };
    let read = input.read(&mut watcher);
    let has_failed = watcher.finish(input.reader())?;
    read?;
    let status = input.finish()?;
    Ok(first_failure(status, ExitCode(has_failed.into())))
}

/// Passes items to the triggers and the archive, and reports each saved recording.
struct Watcher {
    triggers: Triggers,
    archive: Archive,
    out: Output,
    json: bool,
    filter: Option<String>,
    is_launched: bool,
    /// Folders are being watched, so a process that ends may be followed by another.
    may_gain_processes: bool,
    has_linted: bool,
    /// The open processes that were still running when they were opened.
    seen_alive: FxHashSet<usize>,
    /// All records before this time have been read.
    now_ns: u64,
    /// The time of the last tick. `None` if an item has arrived since.
    idle_since_ns: Option<u64>,
    open_spans: Timer,
    saved: u64,
}

impl Watcher {
    fn report_saved(&mut self) -> Result {
        for file in self.archive.saved.drain(..) {
            self.saved += 1;
            file.report(&mut self.out, self.json)?;
        }
        Ok(self.out.flush()?)
    }

    /// Returns whether saving has ever failed.
    fn finish(mut self, reader: &mut Reader) -> Result<bool> {
        self.archive.step(self.triggers.limiter.take_matches(), self.now_ns, reader);
        self.archive.finish(reader);
        self.report_saved()?;
        let mut summary = format!("saved {}", counted(self.saved, "recording"));
        if let removed @ 1.. = self.archive.retention.removed {
            summary += &format!("; removed the oldest {removed} for `--max-size`");
        }
        if let suppressed @ 1.. = self.triggers.limiter.suppressed {
            let times = counted(suppressed, "more time");
            summary += &format!("; a condition held {times} within `--cooldown`");
        }
        notice::note(summary);
        Ok(self.archive.has_failed)
    }
}

impl SpanSink<Failure> for Watcher {
    // The window limits the triggers, but not what is saved around them.
    const APPLIES_WINDOW: bool = true;
    const SAVES_ITEMS: bool = true;

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.triggers.windows.set(process, window);
    }

    #[inline]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        self.now_ns = self.now_ns.max(item.time_ns());
        self.idle_since_ns = None;
        self.triggers.item(item);
        self.archive.push(item)
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result {
        self.triggers.span(thread, span);
        Ok(())
    }

    fn opened(&mut self, number: usize, reader: &mut Reader) -> Result {
        self.archive.chunker.open(number);
        let process = &reader.processes()[number];
        let info = process.info();
        self.seen_alive.extend((process.status().alive && !info.recorded).then_some(number));
        if self.may_gain_processes {
            notice::note(format_args!("watching {}", process_title(&info.program, info.pid)));
        }
        if !mem::replace(&mut self.has_linted, true) {
            let warnings = lint(&self.triggers.conditions, reader, self.filter.as_deref())?;
            warnings.iter().for_each(notice::warning);
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow> {
        // Advance by the clock only when the rings are drained; otherwise timestamps set the time.
        if let Some(idle_ns) = self.idle_since_ns.replace(open.now_ns()) {
            self.now_ns = self.now_ns.max(idle_ns.saturating_sub(LATENESS_NS));
        }
        if self.open_spans.is_due() {
            self.triggers.open_spans(open, reader, self.now_ns);
        }
        self.archive.step(self.triggers.limiter.take_matches(), self.now_ns, reader);
        self.report_saved()?;
        Ok(Flow::Continue)
    }

    fn closed(&mut self, number: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        let was_seen_alive = self.seen_alive.remove(&number);
        let process = &reader.processes()[number];
        let (info, status) = (process.info(), process.status());
        let was_stopped_by_rte = self.is_launched && was_asked_to_end();
        if !status.alive && !was_stopped_by_rte {
            self.triggers.ended(number, process, was_seen_alive);
            if self.may_gain_processes {
                let title = process_title(&info.program, info.pid);
                notice::note(format_args!("{title} has ended; waiting for a restart"));
            }
        }
        self.triggers.forget(number);
        self.archive.close_process(number, self.now_ns.max(status.observed_ns), reader)
    }
}
