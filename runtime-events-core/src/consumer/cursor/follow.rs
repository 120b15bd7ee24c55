//! Waits for records, so that no user has to write a sleep loop.

use std::iter::FusedIterator;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;
use std::{mem, thread};

use super::owned_record::OwnedRecord;
use super::{Cursor, Schedule};
use crate::Error;

/// A reader that spins on a ring's tail slows its writer severalfold.
const MIN_SLEEP: Duration = Duration::from_micros(100);
const MAX_SLEEP: Duration = Duration::from_millis(10);

impl Cursor {
    /// Turns the cursor into an iterator that waits for each record, and ends when every producer
    /// has ended and been read.
    ///
    /// On an [`ordered`](Self::ordered) cursor, a running producer's records are held back for two
    /// milliseconds. Timestamps then decrease only if a thread is interrupted for longer than that
    /// in the middle of a record.
    #[cfg_attr(on_demand, inline)]
    pub fn follow(mut self) -> Follow {
        if self.schedule == Schedule::ByTime {
            self.schedule = Schedule::Settled;
        }
        Follow { lost_reported: self.lost(), cursor: self, has_ended: false }
    }

    /// Gives the producers time to write more, and returns true. Returns false at once if the cursor
    /// [is finished](Self::is_finished).
    ///
    /// The call sleeps for 100 µs while records keep coming, and for up to 10 ms while none do, so a
    /// loop around it can also do periodic work. Unlike [`follow`](Self::follow), such a loop copies
    /// no record. It does not sleep if the last read stopped before it had caught up.
    ///
    /// ```no_run
    /// let mut cursor = runtime_events::Cursor::attach(4711)?.ordered();
    /// while cursor.wait() {
    ///     while let Some(record) = cursor.read()? {
    ///         println!("{}", record.name());
    ///     }
    /// }
    /// # Ok::<(), runtime_events::Error>(())
    /// ```
    #[cfg_attr(on_demand, inline)]
    pub fn wait(&mut self) -> bool {
        let has_backlog = !self.turns.is_empty() || self.reader.is_in_pass();
        if has_backlog {
            !self.is_finished()
        } else {
            self.next_sleep().map(thread::sleep).is_some()
        }
    }

    /// How long to sleep before reading again. `None` if the cursor is finished.
    #[cfg_attr(on_demand, inline)]
    fn next_sleep(&mut self) -> Option<Duration> {
        self.idle_sleep = (self.idle_sleep * 2).clamp(MIN_SLEEP, MAX_SLEEP);
        (!self.is_finished()).then_some(self.idle_sleep)
    }
}

/// The iterator that [`Cursor::follow`] returns.
///
/// An error concerns one file, and is yielded once: iterating further reads the other files. Lost
/// records are no error. They show in [`OwnedRecord::lost_before`] and in [`lost`](Self::lost).
#[derive(Debug)]
#[must_use = "an iterator does nothing until it is used"]
pub struct Follow {
    cursor: Cursor,
    /// The part of the cursor's loss that earlier records have reported.
    lost_reported: u64,
    has_ended: bool,
}

impl Follow {
    /// Returns the number of records lost so far, as [`Cursor::lost`] counts them. To call this
    /// after a loop, write `for record in &mut records`.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn lost(&self) -> u64 {
        self.cursor.lost()
    }

    /// Returns the cursor, to ask for its warnings, catalog or open spans, or to add a process.
    pub fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }

    /// Breaks with the iterator's next item, or continues with how long to sleep first.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn step(&mut self) -> ControlFlow<Option<Result<OwnedRecord, Error>>, Duration> {
        if self.has_ended {
            return Break(None);
        }
        let mut record = match self.cursor.read() {
            Ok(Some(record)) => record.to_owned_record(),
            Err(error) => return Break(Some(Err(error))),
            Ok(None) => {
                let sleep = self.cursor.next_sleep();
                self.has_ended = sleep.is_none();
                return sleep.map_or(Break(None), Continue);
            }
        };
        // Adding up the loss visits every process.
        if mem::take(&mut self.cursor.may_have_new_loss) {
            let lost = self.cursor.lost();
            record.lost_before = lost.saturating_sub(mem::replace(&mut self.lost_reported, lost));
        }
        Break(Some(Ok(record)))
    }
}

impl Iterator for Follow {
    type Item = Result<OwnedRecord, Error>;

    #[cfg_attr(on_demand, inline)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.step() {
                Break(item) => return item,
                Continue(sleep) => thread::sleep(sleep),
            }
        }
    }
}

impl FusedIterator for Follow {}
