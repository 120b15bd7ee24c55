//! The full-screen view. It has its own thread, so that a slow terminal never delays reading.

mod capture;
mod controls;
mod draw;
mod grid;
mod terminal;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::mpsc::RecvTimeoutError::Disconnected;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ratatui::crossterm::event::{Event, KeyEventKind};
use runtime_events_analysis::spans::Flow;
use runtime_events_analysis::top::{History, Interval, ProcessSummary, Viewer};

use self::capture::{Capture, OutputTail};
use self::controls::{Controls, Request};
use self::draw::{ViewData, draw};
use self::terminal::Terminal;
use crate::commands::top::panes;
use crate::failure::{Failure, Result, reason};
use crate::os::{self, interrupts};
use crate::term::style;

/// How often the view checks for new data.
const REFRESH_PERIOD: Duration = Duration::from_millis(100);

type Shared<T> = Arc<Mutex<T>>;

fn lock<T>(shared: &Shared<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The full-screen view. Restores the terminal and prints the captured output when dropped.
pub struct Screen {
    state: Shared<State>,
    view: Option<JoinHandle<io::Result<()>>>,
    _capture: Capture,
}

/// The state that the reading thread shares with the view's thread.
#[derive(Default)]
struct State {
    history: History,
    /// The number of intervals so far.
    intervals: u64,
    summary: ProcessSummary,
    must_close: bool,
}

impl Screen {
    /// Whether standard output is a capable terminal that has `rte` in the foreground.
    pub fn is_possible() -> bool {
        os::is_in_foreground() && style::is_capable(&io::stdout())
    }

    pub fn open(period: Duration) -> Result<Self> {
        os::catch_interrupts();
        Self::start(period).map_err(cannot_draw)
    }

    fn start(period: Duration) -> io::Result<Self> {
        let (state, tail) = (Shared::default(), Shared::default());
        let is_colored = style::wants_color(&io::stdout());
        let terminal = Terminal::of_stdout()?;
        let capture = Capture::start(tail.clone())?;
        let period_ns = period.as_nanos() as u64;
        let updater = Updater { state: state.clone(), tail, period_ns, ..Updater::default() };
        let view = move || run(terminal, updater, is_colored);
        let view = thread::Builder::new().name("view".into()).spawn(view)?;
        Ok(Self { state, view: Some(view), _capture: capture })
    }

    /// Closes the view. With `waits_for_quit`, the last statistics stay until the user quits.
    pub fn close(mut self, waits_for_quit: bool) -> Result {
        lock(&self.state).must_close = !waits_for_quit;
        match self.view.take().map(JoinHandle::join) {
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            Some(Ok(Err(error))) if interrupts() == 0 => Err(cannot_draw(error)),
            _ => Ok(()),
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        lock(&self.state).must_close = true;
        self.view.take().map(JoinHandle::join);
    }
}

impl Viewer<Failure> for Screen {
    fn interval(&mut self, interval: Interval) -> Result {
        let mut state = lock(&self.state);
        state.history.push(interval);
        state.intervals += 1;
        Ok(())
    }

    fn summary(&mut self, summary: &ProcessSummary) -> Flow {
        lock(&self.state).summary.clone_from(summary);
        // After an interrupt, `Input` forwards it to a launched program and decides when to stop.
        let has_quit = self.view.as_ref().is_none_or(JoinHandle::is_finished) && interrupts() == 0;
        if has_quit { Flow::Stop } else { Flow::Continue }
    }
}

fn cannot_draw(error: io::Error) -> Failure {
    let reason = reason(&error);
    Failure::new(format_args!("cannot use the terminal: {reason}; for plain reports, add `-o -`"))
}

fn run(mut terminal: Terminal, mut updater: Updater, is_colored: bool) -> io::Result<()> {
    terminal.enter()?;
    let events = terminal::events()?;
    let (mut controls, mut has_changed) = (Controls::new(), true);
    while interrupts() == 0 && !lock(&updater.state).must_close {
        if updater.refresh(&controls) || has_changed {
            terminal.draw(|frame| draw(frame, &updater.data, &mut controls, is_colored))?;
        }
        let event = events.recv_timeout(REFRESH_PERIOD);
        has_changed = event.is_ok();
        match event {
            Ok(Event::Key(key)) if key.kind != KeyEventKind::Release => match controls.press(key) {
                Some(Request::Quit) => break,
                Some(Request::Suspend) => terminal.suspend()?,
                Some(Request::Repaint) => terminal.clear()?,
                None => {}
            },
            Err(Disconnected) => return Err(io::Error::other("cannot read keys")),
            _ => {}
        }
    }
    Ok(())
}

/// Keeps the view's data up to date, recomputing only what has changed.
#[derive(Default)]
struct Updater {
    state: Shared<State>,
    tail: Shared<OutputTail>,
    period_ns: u64,
    data: ViewData,
    history: History,
    /// The versions of the inputs that `data` was computed from.
    intervals: u64,
    periods: u64,
    output_version: u64,
}

impl Updater {
    /// Returns whether anything has changed.
    fn refresh(&mut self, controls: &Controls) -> bool {
        let (mut has_changed, mut is_stale) = (false, self.periods != controls.periods());
        if !controls.is_frozen {
            let state = lock(&self.state);
            is_stale |= self.intervals != state.intervals;
            has_changed |= self.data.summary != state.summary;
            self.history = state.history.clone();
            self.intervals = state.intervals;
            self.data.summary.clone_from(&state.summary);
            drop(state);
            let tail = lock(&self.tail);
            if self.output_version != tail.version {
                self.data.output = tail.lines();
                self.output_version = tail.version;
                has_changed = true;
            }
        }
        if is_stale {
            self.periods = controls.periods();
            self.data.tables = self.history.report(self.periods, self.period_ns).map(|report| {
                let panes = panes::of(&report);
                (report, panes)
            });
        }
        has_changed || is_stale
    }
}
