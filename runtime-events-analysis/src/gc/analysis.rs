//! Follows each domain's records and pauses.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use runtime_events::tools::{Item, Thread};

use super::domain::Domain;
use super::pauses::Pauses;
use super::role::{GcRole, is_pause};
use crate::collections::ByKey;
use crate::spans::{Span, SpanSink};

#[derive(Default)]
pub struct GcStats {
    roles: ByKey<GcRole>,
    /// By process, then by domain or thread.
    pub(super) domains: BTreeMap<(usize, u32), Domain>,
    pub(super) pauses: Pauses,
}

impl GcStats {
    fn domain(&mut self, thread: &Thread) -> &mut Domain {
        self.domains.entry((thread.process, thread.tid)).or_default()
    }
}

pub(super) fn of_process(process: usize) -> RangeInclusive<(usize, u32)> {
    (process, 0)..=(process, u32::MAX)
}

impl<E> SpanSink<E> for GcStats {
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
        let domain = self.domains.get_mut(&(thread.process, thread.tid));
        if let Some(domain) = domain
            && domain.observed_since_ns.is_some_and(|since_ns| is_pause(span, around, since_ns))
        {
            domain.gc_ns = domain.gc_ns.saturating_add(span.duration_ns());
            self.pauses.add(span);
        }
        Ok(())
    }
}
