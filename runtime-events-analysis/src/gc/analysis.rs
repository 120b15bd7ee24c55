//! What a garbage collector did, from the phases and counters of OCaml or of `runtime_events::runtime`.

mod domain;
mod pauses;
mod report;
mod role;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use runtime_events::tools::{Item, Reader, Thread};

pub use self::domain::Domain;
pub use self::pauses::PauseRow;
use self::pauses::Pauses;
pub use self::report::{DomainRow, Report, Words};
pub use self::role::Role;
use super::ByKey;
use crate::failure::Result;
use crate::source::{Flow, PeakMemory, Sink};

#[derive(Default)]
pub struct GcStats {
    roles: ByKey<Role>,
    /// By process, then by domain or thread.
    domains: BTreeMap<(usize, u32), Domain>,
    pauses: Pauses,
    memory: PeakMemory,
}

impl GcStats {
    fn domain(&mut self, thread: &Thread) -> &mut Domain {
        self.domains.entry((thread.process, thread.tid)).or_default()
    }
}

fn of_process(process: usize) -> RangeInclusive<(usize, u32)> {
    (process, 0)..=(process, u32::MAX)
}

impl Sink for GcStats {
    fn item(&mut self, item: &Item<'_>) -> Result {
        match item {
            Item::Record(record) => {
                let event = record.event();
                let role = *self.roles.get_or_insert_with(event.key(), || Role::of(event));
                if let Some(pause_ns) = self.domain(record.thread()).record(record, role) {
                    self.pauses.record(pause_ns);
                }
                if role == Role::Switched {
                    // Any domain may be in a phase whose end it will not write.
                    let all = self.domains.range_mut(of_process(record.thread().process));
                    all.for_each(|(_, domain)| domain.interrupt());
                }
            }
            Item::Gap(gap) => self.domain(gap.thread).interrupt(),
            Item::Sync(_) | Item::Sample(_) => {}
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader) -> Result<Flow> {
        self.memory.look_now_and_then(reader.processes());
        Ok(Flow::Continue)
    }

    fn closed(&mut self, process: usize, reader: &mut Reader) -> Result {
        self.memory.look_last(process, &reader.processes()[process]);
        Ok(())
    }
}
