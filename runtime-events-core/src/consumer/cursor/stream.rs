//! `follow` for async code.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use tokio::time::{Sleep, sleep};

use super::Cursor;
use super::follow::Follow;
use super::owned_record::OwnedRecord;
use crate::Error;

/// After this many records in a row, the stream lets other tasks run.
const MAX_RECORDS_IN_A_ROW: u32 = 128;

impl Cursor {
    /// Like [`follow`](Self::follow), as a `Stream` that waits without blocking its thread. Needs
    /// the feature `tokio`.
    ///
    /// The stream loses nothing if a future that waits for its next item is dropped.
    ///
    /// # Panics
    ///
    /// Polling the stream panics outside a tokio runtime that has timers enabled.
    pub fn into_stream(self) -> RecordStream {
        RecordStream { records: self.follow(), sleep: None, records_in_a_row: 0 }
    }
}

/// The stream that [`Cursor::into_stream`] returns. Its items are those of [`Follow`].
#[derive(Debug)]
#[must_use = "a stream does nothing until it is polled"]
pub struct RecordStream {
    records: Follow,
    sleep: Option<Pin<Box<Sleep>>>,
    records_in_a_row: u32,
}

impl RecordStream {
    /// Returns the number of records lost so far, as [`Cursor::lost`] counts them.
    #[must_use]
    pub fn lost(&self) -> u64 {
        self.records.lost()
    }

    /// Returns the cursor, to ask for its warnings, catalog or open spans, or to add a process.
    pub fn cursor(&mut self) -> &mut Cursor {
        self.records.cursor()
    }
}

impl Stream for RecordStream {
    type Item = Result<OwnedRecord, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.records_in_a_row == MAX_RECORDS_IN_A_ROW {
            self.records_in_a_row = 0;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        loop {
            if let Some(sleep) = &mut self.sleep {
                ready!(sleep.as_mut().poll(context));
                self.sleep = None;
                self.records_in_a_row = 0;
            }
            match self.records.step() {
                Break(item) => {
                    self.records_in_a_row += 1;
                    return Poll::Ready(item);
                }
                Continue(duration) => self.sleep = Some(Box::pin(sleep(duration))),
            }
        }
    }
}
