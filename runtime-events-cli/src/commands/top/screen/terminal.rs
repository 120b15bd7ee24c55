//! Switches the terminal to raw mode and the alternate screen, and back.

use std::io::{self, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute, style};

use crate::os;
use crate::term::notice;

type Backend = CrosstermBackend<BufWriter<Box<dyn Write + Send>>>;

/// Restores the terminal when dropped, which includes unwinding from a panic.
pub struct Terminal {
    /// Never dropped: ratatui's `Drop` panics if the terminal and standard error have hung up.
    inner: ManuallyDrop<ratatui::Terminal<Backend>>,
}

impl Terminal {
    /// Opens the terminal on standard output. The stream may be redirected afterwards.
    pub fn of_stdout() -> io::Result<Self> {
        let file = os::duplicate_stdout()?;
        let inner = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::new(file)))?;
        Ok(Self { inner: ManuallyDrop::new(inner) })
    }

    pub fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        execute!(self.inner.backend_mut(), EnterAlternateScreen)?;
        self.clear()
    }

    fn leave(&mut self) -> io::Result<()> {
        let mode = terminal::disable_raw_mode();
        execute!(self.inner.backend_mut(), style::ResetColor, LeaveAlternateScreen, cursor::Show)?;
        mode
    }

    /// Forces a full redraw. Uses `resize` because ratatui's `clear` queries the terminal.
    pub fn clear(&mut self) -> io::Result<()> {
        let size = self.inner.size()?;
        self.inner.resize(size.into())
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.inner.draw(draw).map(drop)
    }

    /// Does what Ctrl-Z does outside raw mode, and returns when the shell continues the job.
    pub fn suspend(&mut self) -> io::Result<()> {
        let Some(suspend) = os::SUSPEND else {
            notice::note("this system cannot suspend a job; `p` freezes the view, and `q` quits");
            return Ok(());
        };
        self.leave()?;
        suspend();
        self.enter()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.leave();
    }
}

/// Reads key and resize events on a thread that is never joined, as it blocks after a hang-up.
pub fn events() -> io::Result<Receiver<Event>> {
    let (sender, receiver) = mpsc::sync_channel(64);
    let events = std::iter::from_fn(|| event::read().ok());
    let forward = move || events.map(|event| sender.send(event)).find(Result::is_err);
    thread::Builder::new().name("keys".into()).spawn(forward)?;
    Ok(receiver)
}
