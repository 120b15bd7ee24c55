//! The loop that reads a source to its end.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};
use std::{fs, mem};

use runtime_events::tools::Order;
use runtime_events_analysis::spans::{Engine, Flow, ItemSink, SpanSink};

use super::files::Scope;
use super::filter::EventFilter;
use super::launch::Launch;
use super::open::Input;
use super::pace::{Every, Nap};
use crate::failure::{Failure, Result};
use crate::os;
use crate::term::notice;

/// Items between looks at the clock and the signals.
const BATCH_ITEMS: usize = 1 << 14;
const TICK_PERIOD: Duration = Duration::from_millis(10);
const SCAN_PERIOD: Duration = Duration::from_millis(50);
/// Shorter than the reader holds records back, so that a new process's records come in order.
const LAUNCH_SCAN_PERIOD: Duration = Duration::from_millis(1);
/// Probing costs system calls for every process.
const PROBE_PERIOD: Duration = Duration::from_millis(200);
/// Longer than the reader holds records back.
const SETTLING_TIME: Duration = Duration::from_millis(5);

impl Input {
    /// Like [`Input::run`], through the span engine.
    pub fn read_spans<S: SpanSink<Failure>>(&mut self, sink: S) -> Result {
        self.run(Engine::<S, Failure>::ORDER, &mut Engine::new(sink, self.forgets_closed()))
    }

    /// Launches the program, if any, and feeds `sink` until the source ends, the time is up,
    /// the user interrupts or the sink has had enough. `order` is `ByTime` or the faster `ByBlock`.
    pub fn run(&mut self, order: Order, sink: &mut impl ItemSink<Failure>) -> Result {
        os::catch_interrupts();
        os::survive_size_limit();
        if !self.args.command.is_empty() {
            let launch = Launch::start(&self.args.command, self.args.filter().as_deref())?;
            self.folders.add(Scope::Folder(launch.folder().into()));
            self.launch = Some(launch);
        }
        let mut reading = Reading {
            selection: self.args.filter().map(EventFilter::new),
            deadline: self.args.duration.map(|duration| Instant::now() + duration),
            input: self,
            sink,
            tick: Every::new(TICK_PERIOD),
            open: Vec::new(),
            untold: Vec::new(),
            processes_seen: 0,
            forgotten: Vec::new(),
            stopped: false,
        };
        if reading.input.follows() {
            reading.follow(order)?;
        } else {
            reading.input.reader.copy_ahead()?;
        }
        reading.finish(order)
    }
}

struct Reading<'a, S> {
    input: &'a mut Input,
    sink: &'a mut S,
    selection: Option<EventFilter>,
    deadline: Option<Instant>,
    tick: Every,
    /// The processes that the sink has not been told are closed.
    open: Vec<usize>,
    /// Those that it has not been told of at all.
    untold: Vec<usize>,
    processes_seen: usize,
    /// The indexes that a new process may take.
    forgotten: Vec<usize>,
    /// Whether to leave even what the rings hold now unread.
    stopped: bool,
}

impl<S: ItemSink<Failure>> Reading<'_, S> {
    fn follow(&mut self, order: Order) -> Result {
        let order = if matches!(order, Order::ByTime) { Order::Following } else { order };
        let launched = self.input.launch.is_some();
        let mut scan = Every::new(if launched { LAUNCH_SCAN_PERIOD } else { SCAN_PERIOD });
        let (mut probe, mut nap) = (Every::new(PROBE_PERIOD), Nap::new());
        let (mut ended, mut probed_at) = (Vec::new(), Instant::now());
        let mut outlived = false;
        loop {
            // Each of these is looked at before the pass, so that the pass misses nothing.
            let program_ended = self.input.launch.as_mut().is_some_and(Launch::has_ended);
            let just_ended = program_ended && !mem::replace(&mut outlived, true);
            if scan.is_due() || program_ended {
                self.input.folders.scan(&mut self.input.reader, true);
            }
            if probe.is_due() || just_ended {
                (ended, probed_at) = (self.ended_processes(), Instant::now());
                let may_grow = if launched { !outlived } else { !self.input.folders.is_empty() };
                if !may_grow && !self.any_is_running(&ended) {
                    return Ok(());
                }
                if just_ended && os::interrupts() == 0 {
                    notice::note(
                        "the program has exited, but its descendants still record; Ctrl-C stops",
                    );
                }
            }
            let has_settled = probed_at.elapsed() > SETTLING_TIME;

            let items = self.pass(order)?;
            let interrupted = os::interrupts() > 0 && (program_ended || !launched);
            if self.stopped || interrupted || self.deadline.is_some_and(|at| Instant::now() >= at) {
                return Ok(());
            }
            if has_settled {
                self.close(&mem::take(&mut ended))?;
            }
            self.input.show_new_warnings();
            nap.after(items);
        }
    }

    /// Reads what is left, and closes every process.
    fn finish(&mut self, order: Order) -> Result {
        if let Some(launch) = &mut self.input.launch {
            launch.end();
            self.input.folders.scan(&mut self.input.reader, false);
        }
        if !self.stopped {
            self.pass(order)?;
        }
        self.tell_of_new_processes()?;
        mem::take(&mut self.open)
            .into_iter()
            .try_for_each(|process| self.sink.closed(process, &mut self.input.reader))?;
        if self.selection.as_ref().is_some_and(EventFilter::held_everything) {
            notice::warning(
                "`--filter` matched no record; `rte list` shows the names of the events",
            );
        }
        Ok(())
    }

    /// Delivers what the rings hold now, and returns how many items that was.
    fn pass(&mut self, order: Order) -> Result<usize> {
        let mut items = 0;
        loop {
            let (batch, read) = self.batch(order)?;
            items += batch;
            match read {
                // One bad file among many must not end a run that may have lasted for days.
                Err(error) if self.input.follows() && !self.input.folders.is_empty() => {
                    notice::warning(error);
                    continue;
                }
                read => read?,
            }
            if batch < BATCH_ITEMS {
                self.sink.caught_up()?;
            }
            if self.tick.is_due() {
                self.tell_of_new_processes()?;
                self.stopped = self.sink.tick(&mut self.input.reader)? == Flow::Stop;
            }
            if batch < BATCH_ITEMS || self.stopped {
                return Ok(items);
            }
            // A follower's first Ctrl-C only makes this pass one of the last.
            if os::interrupts() > u32::from(self.input.follows()) {
                notice::warning("interrupted; the result covers only what had been read");
                self.stopped = true;
                return Ok(items);
            }
        }
    }

    /// Delivers up to [`BATCH_ITEMS`] items; fewer means that the pass is complete. The outer error
    /// is the sink's, and the inner one a file's.
    fn batch(&mut self, order: Order) -> Result<(usize, Result<(), runtime_events::Error>)> {
        let (mut items, mut delivered) = (0, Ok(()));
        let (selection, sink) = (&mut self.selection, &mut *self.sink);
        let read = self.input.reader.poll(
            order,
            #[inline(always)]
            |item| {
                items += 1;
                let item = match selection {
                    Some(selection) => selection.narrow(item),
                    None => Some(item),
                };
                match if let Some(item) = &item { sink.item(item) } else { Ok(()) } {
                    Ok(()) if items < BATCH_ITEMS => return Continue(()),
                    Ok(()) => {}
                    failed => delivered = failed,
                }
                Break(())
            },
        );
        delivered.map(|()| (items, read.map(drop)))
    }

    fn notice_new_processes(&mut self) {
        let reader = &self.input.reader;
        let (count, known) = (reader.processes().len(), self.open.len());
        self.open.extend(self.forgotten.extract_if(.., |index| !reader.is_forgotten(*index)));
        self.open.extend(mem::replace(&mut self.processes_seen, count)..count);
        self.untold.extend(&self.open[known..]);
        self.open.sort_unstable();
    }

    /// Comes after reading, so that what the sink tells the user of a process is already true.
    fn tell_of_new_processes(&mut self) -> Result {
        self.notice_new_processes();
        self.untold.drain(..).try_for_each(|it| self.sink.opened(it, &mut self.input.reader))
    }

    fn ended_processes(&mut self) -> Vec<usize> {
        self.notice_new_processes();
        let processes = self.input.reader.processes();
        self.open.iter().copied().filter(|&index| !processes[index].status().alive).collect()
    }

    /// A recording may tell of a process that was alive, but has nothing more to give.
    fn any_is_running(&self, ended: &[usize]) -> bool {
        let processes = self.input.reader.processes();
        let mut open = self.open.iter().filter(|index| ended.binary_search(index).is_err());
        open.any(|&index| !processes[index].info().recorded)
    }

    fn forget(&mut self, process: usize) {
        self.input.forgotten.add(&self.input.reader.processes()[process]);
        self.input.reader.forget(process);
        self.forgotten.push(process);
        self.selection.iter_mut().for_each(EventFilter::forget_keys);
    }

    fn close(&mut self, ended: &[usize]) -> Result {
        if ended.is_empty() {
            return Ok(());
        }
        self.tell_of_new_processes()?;
        self.open.retain(|process| ended.binary_search(process).is_err());
        for &process in ended {
            self.sink.closed(process, &mut self.input.reader)?;
            if self.input.launch.is_some() {
                // A script may run thousands of programs, and their files are held in memory.
                _ = fs::remove_file(&self.input.reader.processes()[process].info().path);
            }
            if self.input.forgets && !self.input.reader.processes()[process].info().recorded {
                self.forget(process);
            }
        }
        self.input.reader.release_finished();
        Ok(())
    }
}
