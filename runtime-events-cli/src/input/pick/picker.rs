//! Runs the scout and the sieve for the reading loop, and tells the reader what is picked.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::time::{Duration, Instant};

use runtime_events::Cursor;
use runtime_events::tools::{HistoryAreas, Item, Order, Reader};

use super::condition::Condition;
use super::delay::{Delay, MAX_HELD_BYTES, MAX_WAIT_NS};
use super::scout::{Scout, Task};
use super::sieve::{Outlet, Purpose, Sieve};
use super::tree::{Mask, Patience};
use crate::failure::{Failure, Result};
use crate::input::batch::{BATCH_ITEMS, Batch, read_batch};
use crate::input::pace::Timer;
use crate::os;
use crate::term::notice;
use crate::term::units::{bytes, counted, duration};

pub const MAX_CONDITIONS: usize = Mask::BITS as usize;

const PUBLISH_PERIOD: Duration = Duration::from_millis(100);
/// How often the histories of processes that keep losing records are searched.
const HISTORY_PERIOD: Duration = Duration::from_secs(1);
/// How long a program has to record a field, before a near name is suggested.
const TYPO_DELAY: Duration = Duration::from_secs(2);
/// Longer than the reader's reordering delay.
const SETTLING_NS: u64 = 5_000_000;
const SPANS: HistoryAreas = HistoryAreas { totals: false, ..HistoryAreas::ALL };

pub struct Picker {
    scout: Scout,
    sieve: Sieve,
    /// `None` after a first pass.
    delay: Option<Delay>,
    /// The processes that have not been closed.
    open: BTreeSet<usize>,
    /// Those that have lost records since their histories were searched.
    lossy: BTreeSet<usize>,
    publish: Timer,
    search_histories: Timer,
    /// When reading began, until a mistyped field has been reported.
    typo_check: Option<Instant>,
    has_warned_of_delay: bool,
}

impl Picker {
    fn new(scout: Scout, purpose: Purpose, delay: Option<Delay>) -> Self {
        Self {
            sieve: Sieve::new(scout.all(), purpose),
            scout,
            delay,
            open: BTreeSet::new(),
            lossy: BTreeSet::new(),
            publish: Timer::new(PUBLISH_PERIOD),
            search_histories: Timer::new(HISTORY_PERIOD),
            typo_check: Some(Instant::now()),
            has_warned_of_delay: false,
        }
    }

    /// For an input that grows while it is read.
    pub fn following(conditions: &[Condition], purpose: Purpose) -> Self {
        Self::new(Scout::new(conditions, Task::Following), purpose, Some(Delay::default()))
    }

    /// Searches all of `copy`, which is the input opened a second time. Fails if nothing is picked.
    pub fn after_first_pass(
        (conditions, purpose): (&[Condition], Purpose),
        copy: &mut Cursor,
        hides_values: bool,
    ) -> Result<Self> {
        let mut scout = Scout::new(conditions, Task::FirstPass);
        copy.reader_mut().copy_ahead()?;
        for process in 0..copy.reader().processes().len() {
            search_history(&mut scout, process, copy.reader_mut())?;
        }
        let mut items = BATCH_ITEMS;
        while items == BATCH_ITEMS {
            if os::interrupts() > 0 {
                return Err(Failure::new("interrupted while `--where` searched the input"));
            }
            let (batch, read) = read_batch(copy, Order::ByTime, |item| {
                scout.item(&item);
                Ok(())
            })?;
            items = read.map(|()| batch)?;
            scout.decide(Patience::ENDLESS);
        }
        for (process, read) in copy.reader().processes().iter().enumerate() {
            let read_ns = &scout.lineage(process, read.info()).life.read_ns;
            read_ns.set(read_ns.get().max(read.status().last_alive_ns().unwrap_or(0)));
        }
        match scout.start_again() {
            true => Ok(Self::new(scout, purpose, None)),
            false => Err(Failure::new(why_none(&scout, copy.reader(), hides_values))),
        }
    }

    /// Call this before reading on, with the processes that are open.
    pub fn add_processes(&mut self, processes: &[usize], reader: &mut Reader) -> Result {
        for &process in processes {
            if self.open.insert(process) {
                if self.delay.is_some() {
                    search_history(&mut self.scout, process, reader)?;
                }
                self.tell_reader(process, reader);
            }
        }
        Ok(())
    }

    pub fn batch(
        &mut self,
        cursor: &mut Cursor,
        order: Order,
        outlet: Outlet<'_>,
    ) -> Result<Batch> {
        read_batch(cursor, order, |item| self.item(item, outlet))
    }

    fn item(&mut self, item: Item<'_>, outlet: Outlet<'_>) -> Result {
        let owner = self.scout.item(&item);
        let Some(delay) = &mut self.delay else { return self.sieve.item(item, &owner, outlet) };
        if let Item::Gap(gap) = item {
            self.lossy.insert(gap.thread.process);
        }
        delay.hold(&item, owner);
        if delay.is_full() { self.release(outlet) } else { Ok(()) }
    }

    fn release(&mut self, outlet: Outlet<'_>) -> Result {
        let stages = (&mut self.scout, &mut self.sieve);
        self.delay.as_mut().map_or(Ok(()), |delay| delay.release(stages, outlet))
    }

    /// Passes on what has been decided. `caught_up_ns` is when a pass began that is now complete.
    pub fn advance(
        &mut self,
        caught_up_ns: Option<u64>,
        reader: &mut Reader,
        outlet: Outlet<'_>,
    ) -> Result {
        if self.delay.is_none() {
            return Ok(());
        }
        if let Some(now_ns) = caught_up_ns {
            for lineage in self.scout.processes.values() {
                let read_ns = &lineage.life.read_ns;
                read_ns.set(read_ns.get().max(now_ns.saturating_sub(SETTLING_NS)));
            }
            if !self.lossy.is_empty() && self.search_histories.is_due() {
                for process in mem::take(&mut self.lossy) {
                    search_history(&mut self.scout, process, reader)?;
                }
            }
        }
        self.release(outlet)?;
        if self.publish.is_due() {
            self.open.clone().into_iter().for_each(|process| self.tell_reader(process, reader));
            self.warn_early();
        }
        Ok(())
    }

    /// The time up to which items have been passed on, if later ones are held back.
    pub fn held_from_ns(&self) -> Option<u64> {
        self.delay.as_ref()?.first_ns()
    }

    /// No more of these processes will be read. Keeps in the list those that can be closed: the
    /// items of the others wait behind those of a process that still runs.
    pub fn end_processes(
        &mut self,
        ended: &mut Vec<usize>,
        reader: &mut Reader,
        outlet: Outlet<'_>,
    ) -> Result {
        for &process in &*ended {
            let life = &self.scout.lineage(process, reader.processes()[process].info()).life;
            let is_news = !life.is_over.replace(true);
            if is_news && self.delay.is_some() && reader.processes()[process].loss().records() > 0 {
                search_history(&mut self.scout, process, reader)?;
            }
        }
        self.release(outlet)?;
        ended.retain(|&process| {
            self.delay.as_ref().is_none_or(|delay| !delay.holds_any_of(process))
        });
        for &process in &*ended {
            self.tell_reader(process, reader);
            self.scout.processes.remove(process);
            self.open.remove(&process);
            self.lossy.remove(&process);
        }
        Ok(())
    }

    fn tell_reader(&mut self, process: usize, reader: &mut Reader) {
        let all = self.scout.all();
        let lineage = self.scout.lineage(process, reader.processes()[process].info());
        let known = lineage.on_stacks().chain(lineage.open.values()).chain(lineage.kept.values());
        let known = Vec::from_iter(known.filter(|node| node.mask() == all));
        self.sieve.has_picked_span |= !known.is_empty();
        let mut spans = HashSet::from_iter(known.iter().map(|node| node.key));
        spans.extend(lineage.marks.iter().filter(|(_, mask)| **mask == all).map(|(key, _)| key));
        let notable = self.sieve.notable.keys().filter(|(id, _)| *id == lineage.life.id);
        spans.extend(notable.map(|(_, key)| key));
        self.sieve.has_picked |= !spans.is_empty();
        if let Purpose::Compare(picked) = &self.sieve.purpose {
            spans.iter().for_each(|&key| picked.add(process, key));
        }
        let picked = reader.picked.get_or_insert_default();
        picked.keeps_totals = matches!(self.sieve.purpose, Purpose::Compare(_));
        picked.by_process.insert(process, spans);
    }

    /// A command that follows may run for days, so this must not wait for its end.
    fn warn_early(&mut self) {
        if self.typo_check.is_some_and(|start| start.elapsed() > TYPO_DELAY)
            && let Some(typo) = self.scout.evidence.likely_typo(&self.scout.conditions)
        {
            notice::warning(format_args!("in `--where`, {typo}"));
            self.typo_check = None;
        }
        let has_all_items = matches!(self.sieve.purpose, Purpose::Compare(_));
        if self.scout.late > 0
            && !has_all_items
            && !mem::replace(&mut self.has_warned_of_delay, true)
        {
            notice::warning(format_args!(
                "`--where` matched a span tree whose first records it had already dropped: while \
                 following, it waits at most {} and holds at most {}; a recording is searched whole",
                duration(MAX_WAIT_NS),
                bytes(MAX_HELD_BYTES as u64)
            ));
        }
    }

    /// Reports what following has missed, and what was left out.
    pub fn finish(mut self, reader: &Reader) {
        self.typo_check = None;
        self.warn_early();
        if self.has_warned_of_delay {
            let trees = counted(self.scout.late, "span tree");
            notice::warning(format_args!("in all, `--where` picked {trees} only in part"));
        }
        if self.delay.is_some() && !self.sieve.has_picked {
            notice::warning(why_none(&self.scout, reader, reader.redaction().is_some()));
        } else {
            self.note_what_is_left_out();
        }
    }

    fn note_what_is_left_out(&self) {
        let Self { scout, sieve, .. } = self;
        if !scout.containers.is_empty() {
            let names = Vec::from_iter(scout.containers.iter().map(|name| format!("`{name}`")));
            notice::note(format_args!(
                "`--where` took {} for a loop over separate pieces of work, and picked only the \
                 pieces that match",
                names.join(" or ")
            ));
        }
        if matches!(sieve.purpose, Purpose::Compare(_)) {
            if !sieve.has_picked_span && !scout.has_found_span {
                notice::note("`--where` picked only events, and no span; `rte dump` shows them");
            }
        } else if !sieve.has_picked_in_rings && !scout.has_found_in_rings {
            notice::note(
                "`--where` matched only in the history, which has no records; `rte explain` shows \
                 its incidents, and `rte stack` its open spans",
            );
        }
    }
}

fn search_history(scout: &mut Scout, process: usize, reader: &mut Reader) -> Result {
    let picked = reader.picked.take();
    let history = reader.history(process, SPANS);
    reader.picked = picked;
    if let Some(history) = history? {
        scout.add_history((process, reader.processes()[process].info()), &history);
    }
    Ok(())
}

fn why_none(scout: &Scout, reader: &Reader, hides_values: bool) -> String {
    let cause = scout.evidence.why_none(&scout.conditions, hides_values);
    let loss = match reader.loss().records() {
        0 => String::new(),
        lost => format!(
            " ({} lost; of that time, the history has only slow, failed and open spans)",
            counted(lost, "record")
        ),
    };
    format!("`--where` matched nothing: {cause}{loss}")
}
