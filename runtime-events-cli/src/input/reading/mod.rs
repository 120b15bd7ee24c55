//! The loop that reads an input to its end.

mod picking;

use std::mem;
use std::time::{Duration, Instant};

use runtime_events::Cursor;
use runtime_events::tools::{Order, monotonic_ns};
use runtime_events_analysis::spans::{Engine, Flow, MAX_OPEN, SpanSink};
use runtime_events_analysis::window::{TimeWindow, Windowed};

use crate::failure::{Failure, Result};
use crate::input::args::InputArgs;
use crate::input::batch::{BATCH_ITEMS, Batch, deliver, deliver_any, read_batch};
use crate::input::files::Scope;
use crate::input::filter::{EventFilter, FilterCheck};
use crate::input::launch::Launch;
use crate::input::open::Input;
use crate::input::pace::{Backoff, Timer};
use crate::input::pick::{Outlet, Picker, Purpose};
use crate::input::stacks::StackTaker;
use crate::os;
use crate::term::notice;
use crate::term::units::{count, counted};

const TICK_PERIOD: Duration = Duration::from_millis(10);
const SCAN_PERIOD: Duration = Duration::from_millis(50);
/// Shorter than the reader's reordering delay, so that a new process's records arrive in order.
const LAUNCH_SCAN_PERIOD: Duration = Duration::from_millis(1);
/// How often to check which processes are alive, which takes system calls for each of them.
const LIVENESS_PERIOD: Duration = Duration::from_millis(200);
/// How long an ended process stays open. Longer than the reader's reordering delay.
const CLOSE_DELAY: Duration = Duration::from_millis(5);
/// How long a program has to register its events before its filter is checked against them.
const FILTER_CHECK_PERIOD: Duration = Duration::from_secs(1);

impl Input {
    /// The time window, if one was given. The first call may take a pass over the input.
    pub fn window(&mut self) -> Result<Option<&TimeWindow>> {
        if self.window.is_none() && self.has_window() {
            let first_pass = |window: &mut TimeWindow| {
                self.open_again()?.read_windowed(Windowed::new(window, None))
            };
            self.window = Some(self.args.window.resolve(self.liveness(), first_pass)?);
        }
        Ok(self.window.as_ref())
    }

    /// The same sources without any flags, for a first pass.
    fn open_again(&self) -> Result<Self> {
        let (sources, ocaml) = (self.args.sources.clone(), self.args.ocaml);
        Self::open(InputArgs { sources, ocaml, ..InputArgs::default() })
    }

    /// Launches the program, if any, and feeds `sink` until the input ends, `--for` expires, `--to`
    /// passes, the user interrupts or the sink returns `Stop`.
    pub fn read<S: SpanSink<Failure>>(&mut self, sink: S) -> Result {
        self.window()?;
        let mut window = self.window.take();
        let read = self.read_windowed(Windowed::new(sink, window.as_mut()));
        self.window = window;
        read
    }

    fn read_windowed<S: SpanSink<Failure>>(&mut self, mut sink: Windowed<'_, S>) -> Result {
        os::catch_interrupts();
        os::survive_size_limit();
        let stacks = StackTaker::new(self)?;
        let purpose = self.purpose_of_where(&mut sink)?;
        if !self.args.command.is_empty() {
            // `--where` may need the fields of the spans that the filter leaves out.
            let filter = self.args.filter().filter(|_| !self.has_where());
            let launch = Launch::start(&self.args.command, filter.as_deref())?;
            self.folders.add(Scope::Folder(launch.folder.path().into()));
            self.launch = Some(launch);
        }
        self.cursor.reader_mut().filter_histories(&self.args.filter().unwrap_or_default());
        let mut reading = Reading {
            filter: self.args.filter().map(EventFilter::new),
            filter_check: FilterCheck::new(self.args.filter()),
            picker: None,
            unchecked: Vec::new(),
            deadline: self.args.duration.map(|duration| Instant::now() + duration),
            engine: Engine::new(sink, self.forgets && !self.is_only_recordings()),
            input: self,
            stacks,
            tick: Timer::new(TICK_PERIOD),
            open: Vec::new(),
            unannounced: Vec::new(),
            processes_seen: 0,
            forgotten: Vec::new(),
            stopped: false,
            has_warned_of_limit: false,
            held_warnings: 0,
        };
        // Without a first pass, the window counts from the first item, which must be the oldest.
        let needs_oldest = reading.input.has_window() && reading.input.follows();
        // A task must be read after the span that spawned it.
        let order = if needs_oldest || purpose.is_some() {
            Order::ByTime
        } else {
            Engine::<S, Failure>::ORDER
        };
        if reading.input.follows() {
            reading.start_picking(purpose)?;
            reading.follow(order)?;
            reading.stacks.finish(reading.input.reader());
        } else {
            reading.track_new_processes();
            reading.stacks.finish(reading.input.reader());
            reading.input.reader().copy_ahead()?;
            reading.start_picking(purpose)?;
            reading.engine.prepare(reading.input.reader())?;
        }
        reading.finish(order)
    }
}

struct Reading<'a, 'w, S> {
    input: &'a mut Input,
    engine: Engine<Windowed<'w, S>, Failure>,
    stacks: StackTaker,
    filter: Option<EventFilter>,
    filter_check: FilterCheck,
    picker: Option<Picker>,
    /// The processes whose filter has not been checked, each with the time when it was found.
    unchecked: Vec<(usize, Instant)>,
    deadline: Option<Instant>,
    tick: Timer,
    /// The processes for which the sink's `closed` has not been called, sorted.
    open: Vec<usize>,
    /// The processes for which the sink's `opened` has not been called.
    unannounced: Vec<usize>,
    processes_seen: usize,
    /// The indexes of forgotten processes, which new processes may reuse.
    forgotten: Vec<usize>,
    /// Whether to stop at once, without a final pass.
    stopped: bool,
    has_warned_of_limit: bool,
    held_warnings: usize,
}

impl<S: SpanSink<Failure>> Reading<'_, '_, S> {
    fn start_picking(&mut self, purpose: Option<Purpose>) -> Result {
        self.picker = purpose.map(|purpose| self.input.picker(purpose)).transpose()?;
        self.tell_picker_of_processes()
    }

    fn tell_picker_of_processes(&mut self) -> Result {
        if self.picker.is_some() {
            self.track_new_processes();
        }
        let (open, reader) = (&self.open, self.input.cursor.reader_mut());
        self.picker.iter_mut().try_for_each(|picker| picker.add_processes(open, reader))
    }

    /// With `--where`, runs a step that may release items to the engine.
    fn pick<T>(
        &mut self,
        step: impl FnOnce(&mut Picker, &mut Cursor, Outlet<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let Self { picker: Some(picker), filter, engine, input, .. } = self else {
            return Ok(None);
        };
        let result =
            step(picker, &mut input.cursor, &mut |item| deliver_any(&item, filter, engine));
        engine.set_held_from(picker.held_from_ns());
        result.map(Some)
    }

    fn follow(&mut self, order: Order) -> Result {
        let is_by_time = order == Order::ByTime || self.stacks.is_sampling();
        let order = if is_by_time { Order::Following } else { order };
        let launched = self.input.launch.is_some();
        let mut scan = Timer::new(if launched { LAUNCH_SCAN_PERIOD } else { SCAN_PERIOD });
        let (mut liveness, mut backoff) = (Timer::new(LIVENESS_PERIOD), Backoff::new());
        self.engine.prepare(self.input.reader())?;
        let (mut ended, mut checked_at) = (Vec::new(), Instant::now());
        let (mut saw_program_end, mut has_noted_descendants) = (false, false);
        loop {
            // Check for ended processes before the pass, so that it reads their last records.
            let program_ended = self.input.launch.as_mut().is_some_and(Launch::has_ended);
            let just_ended = program_ended && !mem::replace(&mut saw_program_end, true);
            if scan.is_due() || program_ended {
                self.input.folders.scan(self.input.cursor.reader_mut(), true);
            }
            if liveness.is_due() || just_ended {
                ended = self.ended_processes();
                checked_at = Instant::now();
                let is_running = self.any_is_running(&ended);
                let has_more = is_running || self.input.folders.has_waiting_files();
                let expects_more = match &mut self.input.launch {
                    Some(launch) => !program_ended || launch.awaits_descendants(has_more),
                    None => has_more || !self.input.folders.is_empty(),
                };
                if !expects_more {
                    return Ok(());
                }
                if program_ended
                    && is_running
                    && os::interrupts() == 0
                    && !mem::replace(&mut has_noted_descendants, true)
                {
                    notice::note(
                        "the program has exited, but its descendants still record; Ctrl-C stops",
                    );
                }
            }
            let may_close = checked_at.elapsed() > CLOSE_DELAY;

            if self.stacks.is_sampling() {
                self.track_new_processes();
            }
            let items = self.pass(order)?;
            let interrupted = os::interrupts() > 0 && (program_ended || !launched);
            let is_over = self.deadline.is_some_and(|at| Instant::now() >= at)
                || self.engine.sink.has_passed();
            if self.stopped || interrupted || is_over {
                return Ok(());
            }
            if may_close {
                self.close(mem::take(&mut ended))?;
            }
            self.input.show_new_warnings();
            self.warn_of_limit();
            self.warn_of_held_guards();
            self.check_running_filters();
            backoff.sleep(items, self.stacks.time_to_wait());
        }
    }

    /// Reads what is left, and closes every process.
    fn finish(&mut self, order: Order) -> Result {
        if let Some(launch) = &mut self.input.launch {
            launch.end();
            self.input.folders.scan(self.input.cursor.reader_mut(), false);
        }
        if !self.stopped {
            self.pass(order)?;
        }
        self.announce_new_processes()?;
        let mut all = self.open.clone();
        self.pick(|picker, cursor, outlet| {
            picker.end_processes(&mut all, cursor.reader_mut(), outlet)
        })?;
        for process in std::mem::take(&mut self.open) {
            self.report_closed(process)?;
        }
        self.input.notes_empty_window = self.engine.sink.is_empty();
        self.input.coverage = self.engine.sink.coverage.take();
        self.report_overflow();
        if let Some(picker) = self.picker.take() {
            picker.finish(self.input.reader());
        }
        self.warn_of_held_guards();
        self.filter_check.report_start_filters(false);
        if let Some(filter) = &self.filter {
            let seen = filter.runtime_names.iter().map(String::as_str);
            // What the filter selects may be among the lost records, and so in a history.
            let may_be_kept = self.input.cursor.lost() > 0 && self.filter_check.selects_an_event();
            let is_void = filter.excluded_everything() && !may_be_kept;
            self.filter_check.report_flag(seen, is_void.then_some("record"));
        }
        Ok(())
    }

    /// A command that follows must not wait for days to say that a program records nothing.
    fn check_running_filters(&mut self) {
        let due =
            self.unchecked.partition_point(|(_, found)| found.elapsed() > FILTER_CHECK_PERIOD);
        for (process, _) in self.unchecked.drain(..due) {
            self.filter_check.add(process, self.input.cursor.reader_mut());
        }
        if due > 0 {
            self.filter_check.report_start_filters(true);
        }
    }

    /// Warns once, as soon as it is known, since a command that follows may run for days.
    fn warn_of_limit(&mut self) {
        if self.engine.overflow().has_evicted && !mem::replace(&mut self.has_warned_of_limit, true)
        {
            notice::warning(format_args!(
                "more than {} spans were open at once, so rte kept the oldest and only counted \
                 most others until they ended; to make room, leave some out with `--filter`",
                count(MAX_OPEN as u64)
            ));
        }
    }

    fn warn_of_held_guards(&mut self) {
        let held = self.engine.held();
        let warned = mem::replace(&mut self.held_warnings, held.len());
        for event in held.skip(warned) {
            notice::warning(format_args!(
                "`{}` at {}:{} stayed entered while other work ran, so its busy time is not known; \
                 its guard was held across an `.await` (use `.instrument(span)` instead), or \
                 dropped out of order",
                event.label(),
                event.file(),
                event.line()
            ));
        }
    }

    fn report_overflow(&mut self) {
        self.warn_of_limit();
        let overflow = self.engine.overflow();
        if overflow.untracked > 0 {
            let spans = counted(overflow.untracked, "span");
            notice::warning(format_args!("{spans} past that limit had not ended"));
        }
        if overflow.has_shortened {
            notice::warning(
                "open spans had too many large fields to keep, so some were shortened and marked \
                 `rte_shortened`; `rte dump` shows them whole",
            );
        }
    }

    /// Delivers what the rings hold now, and returns the number of items.
    fn pass(&mut self, order: Order) -> Result<usize> {
        let mut items = 0;
        self.tell_picker_of_processes()?;
        let began_ns = monotonic_ns();
        loop {
            self.stacks.poll(self.input.cursor.reader_mut());
            if self.stacks.is_sampling() {
                self.engine.note_sampling(self.unannounced.iter().copied(), self.input.reader());
            }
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
            let caught_up_ns = (batch < BATCH_ITEMS).then_some(began_ns);
            self.pick(|picker, cursor, outlet| {
                picker.advance(caught_up_ns, cursor.reader_mut(), outlet)
            })?;
            if batch < BATCH_ITEMS {
                self.engine.caught_up()?;
                if self.input.follows() {
                    self.engine.make_up_for_gaps(self.input.reader())?;
                }
            }
            if self.tick.is_due() {
                self.announce_new_processes()?;
                self.stopped = self.engine.tick(self.input.cursor.reader_mut())? == Flow::Stop;
            }
            if batch < BATCH_ITEMS || self.stopped {
                return Ok(items);
            }
            // When following, the first Ctrl-C still lets this pass and a final one complete.
            if os::interrupts() > u32::from(self.input.follows()) {
                notice::warning("interrupted; the result covers only what had been read");
                self.stopped = true;
                return Ok(items);
            }
        }
    }

    fn batch(&mut self, order: Order) -> Result<Batch> {
        let picked = self.pick(|picker, cursor, outlet| picker.batch(cursor, order, outlet))?;
        if let Some(batch) = picked {
            return Ok(batch);
        }
        let (filter, engine) = (&mut self.filter, &mut self.engine);
        read_batch(
            &mut self.input.cursor,
            order,
            #[inline(always)]
            |item| deliver(&item, filter, engine),
        )
    }

    fn track_new_processes(&mut self) {
        let reader = self.input.cursor.reader();
        let (count, known) = (reader.processes().len(), self.open.len());
        self.open.extend(self.forgotten.extract_if(.., |index| !reader.is_forgotten(*index)));
        self.open.extend(mem::replace(&mut self.processes_seen, count)..count);
        if let Some(launch) = self.input.launch.as_mut().filter(|_| self.open.len() > known) {
            launch.descendants.restart_grace();
        }
        self.stacks.add(&self.open[known..]);
        self.unannounced.extend(&self.open[known..]);
        self.unchecked.extend(self.open[known..].iter().map(|&process| (process, Instant::now())));
        self.open.sort_unstable();
    }

    /// Called after reading, so that the sink sees each new process's current state.
    fn announce_new_processes(&mut self) -> Result {
        self.track_new_processes();
        self.unannounced
            .drain(..)
            .try_for_each(|process| self.engine.opened(process, self.input.cursor.reader_mut()))
    }

    fn ended_processes(&mut self) -> Vec<usize> {
        self.track_new_processes();
        let processes = self.input.cursor.reader().processes();
        self.open.iter().copied().filter(|&index| !processes[index].status().alive).collect()
    }

    /// A process in a recording may be marked alive, but can produce no more records.
    fn any_is_running(&self, ended: &[usize]) -> bool {
        let processes = self.input.cursor.reader().processes();
        let mut open = self.open.iter().filter(|index| ended.binary_search(index).is_err());
        open.any(|&index| !processes[index].info().recorded)
    }

    /// Tells the filter check, the launch and the engine that a process will be read no further.
    fn report_closed(&mut self, process: usize) -> Result {
        self.filter_check.add(process, self.input.cursor.reader_mut());
        if let Some(launch) = &mut self.input.launch {
            launch.note_signal(self.input.cursor.reader_mut(), process);
        }
        self.engine.closed(process, self.input.cursor.reader_mut())
    }

    /// Closes the processes that have `ended`, while reading goes on.
    fn close(&mut self, mut ended: Vec<usize>) -> Result {
        if ended.is_empty() {
            return Ok(());
        }
        self.announce_new_processes()?;
        self.pick(|picker, cursor, outlet| {
            picker.end_processes(&mut ended, cursor.reader_mut(), outlet)
        })?;
        self.open.retain(|process| ended.binary_search(process).is_err());
        self.unchecked.retain(|(process, _)| ended.binary_search(process).is_err());
        for process in ended {
            self.stacks.remove(process);
            self.report_closed(process)?;
            let closed = &self.input.cursor.reader().processes()[process];
            if let Some(launch) = &mut self.input.launch {
                // A script may run thousands of programs, and their files are held in memory.
                launch.folder.remove_file_of(closed);
            }
            if self.input.forgets && !closed.info().recorded {
                self.input.forgotten_totals.add(closed);
                self.input.reader().forget(process);
                self.forgotten.push(process);
                self.filter.iter_mut().for_each(EventFilter::forget_keys);
            }
        }
        // A process that ended after `ended` was made has yet to show the sink its catalog.
        self.input.reader().release_finished(|process| self.open.binary_search(&process).is_ok());
        Ok(())
    }
}
