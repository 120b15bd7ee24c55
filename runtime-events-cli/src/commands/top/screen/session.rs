//! The view runs on a thread of its own, so that a slow terminal never holds up reading.

use std::io;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ratatui::crossterm::event::{Event, KeyEventKind};
use runtime_events_analysis::spans::Flow;
use runtime_events_analysis::top::{History, Interval, ProcessSummary, Viewer};

use super::capture::{Capture, SharedTail};
use super::controls::{Controls, Request};
use super::draw::{Scene, draw};
use super::terminal;
use super::terminal::Terminal;
use crate::commands::top::panes;
use crate::failure::{Failure, Result, reason};
use crate::os::{self, interrupts};
use crate::term::style;

/// How often the view looks for news.
const GLANCE: Duration = Duration::from_millis(100);

/// Dropping it restores the terminal, then prints what was kept off it.
pub struct Screen {
    news: SharedNews,
    view: Option<JoinHandle<io::Result<()>>>,
    _capture: Capture,
}

/// What the reading thread tells the view.
#[derive(Default)]
struct News {
    history: History,
    /// How many intervals there have been.
    intervals: u64,
    summary: ProcessSummary,
    must_close: bool,
}

#[derive(Clone, Default)]
struct SharedNews(Arc<Mutex<News>>);

impl SharedNews {
    fn lock(&self) -> MutexGuard<'_, News> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Screen {
    /// Whether the output is a capable terminal, and we are its job in the foreground.
    pub fn is_possible() -> bool {
        os::is_in_foreground() && style::is_capable(&io::stdout())
    }

    pub fn open(period: Duration) -> Result<Self> {
        os::catch_interrupts();
        Self::start(period).map_err(|error| cannot_draw(&error))
    }

    fn start(period: Duration) -> io::Result<Self> {
        let (news, tail) = (SharedNews::default(), SharedTail::default());
        let is_colored = style::wants_color(&io::stdout());
        let terminal = Terminal::of_stdout()?;
        let capture = Capture::start(tail.clone())?;
        let period_ns = period.as_nanos() as u64;
        let feed = Feed { news: news.clone(), tail, period_ns, ..Feed::default() };
        let view = move || run(terminal, feed, is_colored);
        let view = thread::Builder::new().name("view".into()).spawn(view)?;
        Ok(Self { news, view: Some(view), _capture: capture })
    }

    /// With `lingers`, the last figures stay until the user has had enough.
    pub fn close(mut self, lingers: bool) -> Result {
        self.news.lock().must_close = !lingers;
        match self.view.take().map(JoinHandle::join) {
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            Some(Ok(Err(error))) if interrupts() == 0 => Err(cannot_draw(&error)),
            _ => Ok(()),
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.news.lock().must_close = true;
        self.view.take().map(JoinHandle::join);
    }
}

impl Viewer<Failure> for Screen {
    fn interval(&mut self, interval: Interval) -> Result {
        let mut news = self.news.lock();
        news.history.push(interval);
        news.intervals += 1;
        Ok(())
    }

    fn summary(&mut self, summary: &ProcessSummary) -> Flow {
        self.news.lock().summary.clone_from(summary);
        // After a signal, the source ends a launched program in its own way.
        let has_quit = self.view.as_ref().is_none_or(JoinHandle::is_finished) && interrupts() == 0;
        if has_quit { Flow::Stop } else { Flow::Continue }
    }
}

fn cannot_draw(error: &io::Error) -> Failure {
    Failure::new(format_args!(
        "cannot use the terminal: {}; for plain reports, add `-o -`",
        reason(error)
    ))
}

fn run(mut terminal: Terminal, mut feed: Feed, is_colored: bool) -> io::Result<()> {
    terminal.enter()?;
    let events = terminal::events()?;
    let (mut controls, mut has_changed) = (Controls::new(), true);
    while interrupts() == 0 && !feed.news.lock().must_close {
        if feed.refresh(&controls) || has_changed {
            terminal.draw(|frame| draw(frame, &feed.scene, &mut controls, is_colored))?;
        }
        let event = events.recv_timeout(GLANCE);
        has_changed = event.is_ok();
        match event {
            Ok(Event::Key(key)) if key.kind != KeyEventKind::Release => match controls.press(key) {
                Some(Request::Quit) => break,
                Some(Request::Suspend) => terminal.suspend()?,
                Some(Request::Repaint) => terminal.clear()?,
                None => {}
            },
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("no key can be read"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Keeps the scene up to date, working out only what has changed.
#[derive(Default)]
struct Feed {
    news: SharedNews,
    tail: SharedTail,
    period_ns: u64,
    scene: Scene,
    history: History,
    /// What the scene was made from.
    intervals: u64,
    periods: u64,
    output_version: u64,
}

impl Feed {
    /// Returns whether anything has changed.
    fn refresh(&mut self, controls: &Controls) -> bool {
        let (mut has_changed, mut is_stale) = (false, self.periods != controls.periods());
        if !controls.is_frozen {
            let news = self.news.lock();
            is_stale |= self.intervals != news.intervals;
            has_changed |= self.scene.summary != news.summary;
            (self.history, self.intervals) = (news.history.clone(), news.intervals);
            self.scene.summary.clone_from(&news.summary);
            drop(news);
            let tail = self.tail.lock();
            if self.output_version != tail.version {
                (self.scene.output, self.output_version) = (tail.lines(), tail.version);
                has_changed = true;
            }
        }
        if is_stale {
            self.periods = controls.periods();
            self.scene.figures = self.history.report(self.periods, self.period_ns).map(|report| {
                let panes = panes::of(&report);
                (report, panes)
            });
        }
        has_changed || is_stale
    }
}
