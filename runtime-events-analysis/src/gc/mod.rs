//! What a garbage collector did, from the records of OCaml or `runtime_events::runtime`.

mod pauses;
mod report;
mod role;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use runtime_events::tools::{Item, Runtime, Thread};
use runtime_events::{Record, RecordKind};

pub use self::pauses::PauseRow;
use self::pauses::Pauses;
pub use self::report::{DomainRow, Report, Words};
use self::role::{GcRole, TOTALS, Total};
pub use self::role::{is_pause, is_pause_phase};
use crate::collections::ByKey;
use crate::coverage::Coverage;
use crate::periods::{ProcessWindow, ProcessWindows};
use crate::spans::{Span, SpanSink};

#[derive(Default)]
pub struct GcStats {
    roles: ByKey<GcRole>,
    /// By process, then by domain or thread.
    domains: BTreeMap<(usize, u32), Domain>,
    pauses: Pauses,
    windows: ProcessWindows,
    coverage: Option<Coverage>,
}

impl GcStats {
    /// Returns whether `span` counts as a pause.
    pub(crate) fn add_if_pause(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> bool {
        let is_inside = |time_ns| self.windows.contains(thread.process, time_ns);
        let straddles = !is_inside(span.begin_ns) || !is_inside(span.end_ns);
        if straddles && !span.partial && is_pause(span, around, 0) {
            self.domain(thread).observe_whole(span);
        }
        if let Some(domain) = self.domains.get_mut(&(thread.process, thread.tid))
            && domain.observed_since_ns.is_some_and(|since_ns| is_pause(span, around, since_ns))
        {
            domain.gc_ns = domain.gc_ns.saturating_add(span.duration_ns());
            self.pauses.add(span);
            return true;
        }
        false
    }

    fn domain(&mut self, thread: &Thread) -> &mut Domain {
        self.domains.entry((thread.process, thread.tid)).or_default()
    }
}

fn of_process(process: usize) -> RangeInclusive<(usize, u32)> {
    (process, 0)..=(process, u32::MAX)
}

impl<E> SpanSink<E> for GcStats {
    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.windows.set(process, window);
    }

    fn covered(&mut self, process: usize, coverage: &Coverage) {
        let is_ocaml = coverage.process().0.runtime == Runtime::Ocaml;
        if self.domains.range(of_process(process)).any(|(_, domain)| is_ocaml || domain.collects) {
            Coverage::merge(&mut self.coverage, coverage);
        }
    }

    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        match item {
            Item::Record(record) => {
                let event = record.event();
                let role = *self.roles.get_or_insert_with(event.key(), || GcRole::of(event));
                self.domain(record.thread()).record(record, role);
                if role == GcRole::PausedOrResumed {
                    // Any domain may be in a phase whose end will not be recorded.
                    let all = self.domains.range_mut(of_process(record.thread().process));
                    all.for_each(|(_, domain)| domain.interrupt());
                }
            }
            Item::Gap(gap) => self.domain(gap.thread).interrupt(),
            _ => {}
        }
        Ok(())
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        self.add_if_pause(thread, span, around);
        Ok(())
    }
}

/// One domain's time and totals. Successive domains with the same number are added together.
#[derive(Default)]
pub struct Domain {
    /// The time from which the domain's records have been read without a gap.
    observed_since_ns: Option<u64>,
    /// The time for which the domain was observed before that.
    observed_ns: u64,
    totals: [u64; TOTALS],
    has_ended: bool,
    pub first_ns: Option<u64>,
    pub last_ns: u64,
    pub gc_ns: u64,
    /// Whether the domain wrote any phase or counter of a garbage collector.
    pub collects: bool,
    /// Whether the domain paused or resumed recording, which affects the whole process.
    pub paused_or_resumed: bool,
    pub has_gap: bool,
}

impl Domain {
    fn record(&mut self, record: &Record<'_>, role: GcRole) {
        let time_ns = record.time_ns();
        if role == GcRole::DomainBegins && self.has_ended {
            self.stop_observing();
            self.has_ended = false;
        }
        self.first_ns.get_or_insert(time_ns);
        self.observed_since_ns.get_or_insert(time_ns);
        self.last_ns = self.last_ns.max(time_ns);
        match role {
            GcRole::Phase(counts) => {
                self.collects = true;
                if let (Some(total), RecordKind::Begin) = (counts, record.kind()) {
                    self.add(total, 1);
                }
            }
            GcRole::Amount(total) => {
                self.collects = true;
                self.add(total, record.int().unwrap_or(0) as u64);
            }
            GcRole::DomainEnds => {
                self.stop_observing();
                self.has_ended = true;
            }
            GcRole::PausedOrResumed => self.paused_or_resumed = true,
            GcRole::DomainBegins | GcRole::Other => {}
        }
    }

    /// A pause that straddles a bound of the window counts whole, so the wall time must include it.
    fn observe_whole(&mut self, pause: &Span) {
        for since_ns in [&mut self.first_ns, &mut self.observed_since_ns] {
            *since_ns = Some(since_ns.map_or(pause.begin_ns, |ns| ns.min(pause.begin_ns)));
        }
        self.last_ns = self.last_ns.max(pause.end_ns);
        self.collects = true;
    }

    /// Records are missing here. The gap counts as neither the program's time nor the collector's.
    fn interrupt(&mut self) {
        self.stop_observing();
        self.has_gap = true;
    }

    fn stop_observing(&mut self) {
        self.observed_ns = self.observed_until(self.last_ns);
        self.observed_since_ns = None;
    }

    /// The time for which the domain was observed, in a process that was observed until `end_ns`.
    pub fn wall_ns(&self, end_ns: u64) -> u64 {
        self.observed_until(if self.has_ended { self.last_ns } else { end_ns })
    }

    fn observed_until(&self, end_ns: u64) -> u64 {
        let stretch_ns = self.observed_since_ns.map_or(0, |since| end_ns.saturating_sub(since));
        self.observed_ns.saturating_add(stretch_ns)
    }

    fn add(&mut self, total: Total, amount: u64) {
        self.totals[total as usize] = self.total(total).saturating_add(amount);
    }

    pub fn total(&self, total: Total) -> u64 {
        self.totals[total as usize]
    }
}
