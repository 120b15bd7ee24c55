//! Remembers the last recorded wake of each open task, and says who caused it.

use std::collections::HashMap;

use runtime_events::tools::{ProcessInfo, RawWake};
use runtime_events::{Record, RecordKind};

use super::report::{LastWake, SuspendedSpan};
use crate::collections::ByKey;
use crate::spans::{Span, SpanData};
use crate::symbols::Symbols;
use crate::wakes::{Wait, WakeEvents};

#[derive(Default)]
pub(super) struct LastWakes {
    events: WakeEvents,
    of_open: SpanData<Option<RawWake>>,
    /// By process and instance, those of the spans that the report shows.
    of_shown: ByKey<HashMap<u64, RawWake>>,
}

impl LastWakes {
    #[inline]
    pub fn record(&mut self, record: &Record<'_>, around: &[Span]) {
        if matches!(record.kind(), RecordKind::Begin | RecordKind::Resume | RecordKind::End) {
            self.events.note(record);
        } else if record.kind() == RecordKind::Custom && RawWake::is_event(record.event()) {
            // A wake is the first record in the poll that it caused.
            let Some(poll) = around.last().filter(|span| span.is_async()) else { return };
            *self.of_open.entry(poll.async_slot()) = RawWake::of(record);
        }
    }

    /// Keeps the wake of an async span that has been delivered, if the report shows that span.
    pub fn keep(&mut self, process: usize, span: &Span) {
        let wake = self.of_open.remove(span.async_slot()).flatten();
        if let Some((info, wake)) = span.async_info.zip(wake) {
            self.of_shown.get_or_insert_with(process, HashMap::new).insert(info.instance, wake);
        }
    }

    pub fn add_to(
        &mut self,
        spans: &mut [SuspendedSpan],
        (process, info): (usize, &ProcessInfo),
        symbols: &mut Symbols,
    ) {
        let wakes = self.of_shown.remove(process).unwrap_or_default();
        for open in spans {
            let Some(wake) = open.span.instance.and_then(|id| wakes.get(&id)) else { continue };
            let hops = self.events.decode(process, wake);
            // Who woke this task is wanted here, not who had kept that one waiting.
            let wait = Wait::new(&hops[..hops.len().min(1)], None, (symbols, info));
            open.last_wake = wait.map(|wait| LastWake {
                time_ns: wait.hop.woken_ns,
                waited_ns: wait.hop.waited_ns,
                tid: wait.hop.tid,
                kind: wait.kind.map(|kind| kind.name()),
                by: wait.woken_by(),
            });
        }
    }
}
