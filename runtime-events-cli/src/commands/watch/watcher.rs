//! Passes items to the triggers and the archive, and reports each saved recording.

use std::io::Write;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use runtime_events::tools::{Item, Reader, Thread, monotonic_ns};
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};
use rustc_hash::FxHashSet;

use super::archive::Archive;
use super::render;
use super::triggers::{Triggers, lint};
use crate::failure::{Failure, Result};
use crate::input::Every;
use crate::os::has_told_program_to_end;
use crate::term::units::counted;
use crate::term::{Output, notice, process_title};

/// How long after its timestamp a record may arrive: written late, or delayed by the time merge.
const LATENESS_NS: u64 = 5_000_000;
const OPEN_SPANS_PERIOD: Duration = Duration::from_millis(50);

pub struct Options {
    pub json: bool,
    pub filter: Option<String>,
    pub is_launched: bool,
    /// Folders are being watched, so a process that ends may be followed by another.
    pub has_folders: bool,
}

pub struct Watcher {
    triggers: Triggers,
    archive: Archive,
    out: Output,
    options: Options,
    has_linted: bool,
    /// The open processes that were still running when they were opened.
    seen_alive: FxHashSet<usize>,
    /// All records before this time have been read.
    now_ns: u64,
    /// The time of the last tick. `None` if an item has arrived since.
    idle_since_ns: Option<u64>,
    open_spans: Every,
    saved: u64,
}

impl Watcher {
    pub fn new(triggers: Triggers, archive: Archive, options: Options) -> Self {
        Self {
            triggers,
            archive,
            out: Output::stdout(),
            options,
            has_linted: false,
            seen_alive: FxHashSet::default(),
            now_ns: 0,
            idle_since_ns: None,
            open_spans: Every::new(OPEN_SPANS_PERIOD),
            saved: 0,
        }
    }

    fn report_saved(&mut self) -> Result {
        for file in self.archive.saved.drain(..) {
            self.saved += 1;
            render::write(&mut self.out, &file, self.options.json)?;
        }
        Ok(self.out.flush()?)
    }

    /// Returns whether saving has ever failed.
    pub fn finish(mut self, reader: &mut Reader) -> Result<bool> {
        self.archive.step(self.triggers.take_matches(), self.now_ns, reader);
        self.archive.finish(reader);
        self.report_saved()?;
        let mut summary = format!("saved {}", counted(self.saved, "recording"));
        if let removed @ 1.. = self.archive.retention.removed {
            summary += &format!("; removed the oldest {removed} for `--max-size`");
        }
        if let suppressed @ 1.. = self.triggers.suppressed() {
            let times = counted(suppressed, "more time");
            summary += &format!("; a condition held {times} within `--cooldown`");
        }
        notice::note(summary);
        Ok(self.archive.has_failed)
    }
}

impl SpanSink<Failure> for Watcher {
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
        self.archive.open_process(number);
        let process = &reader.processes()[number];
        let info = process.info();
        self.seen_alive.extend((process.status().alive && !info.recorded).then_some(number));
        if self.options.has_folders {
            notice::note(format_args!("watching {}", process_title(&info.program, info.pid)));
        }
        if !mem::replace(&mut self.has_linted, true) {
            let warnings = lint(&self.triggers.conditions, reader, self.options.filter.as_deref())?;
            warnings.iter().for_each(notice::warning);
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, open: &OpenSpans) -> Result<Flow> {
        // Advance by the clock only when the rings are drained; otherwise timestamps set the time.
        if let Some(idle_ns) = self.idle_since_ns.replace(monotonic_ns()) {
            self.now_ns = self.now_ns.max(idle_ns.saturating_sub(LATENESS_NS));
        }
        if self.open_spans.is_due() {
            self.triggers.open_spans(open, reader, self.now_ns);
        }
        self.archive.step(self.triggers.take_matches(), self.now_ns, reader);
        self.report_saved()?;
        Ok(Flow::Continue)
    }

    fn closed(&mut self, number: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        let was_seen_alive = self.seen_alive.remove(&number);
        let process = &reader.processes()[number];
        let (info, status) = (process.info(), process.status());
        let was_stopped_by_rte = self.options.is_launched && has_told_program_to_end();
        if !status.alive && !was_stopped_by_rte {
            self.triggers.ended(number, process, was_seen_alive);
            if self.options.has_folders {
                let title = process_title(&info.program, info.pid);
                notice::note(format_args!("{title} has ended; waiting for a restart"));
            }
        }
        self.triggers.forget(number);
        self.archive.close_process(number, self.now_ns.max(status.observed_ns), reader)
    }
}
