//! Checks that a measured program really was recording.

use runtime_events::Cursor;

/// Counts the records that this process writes, by reading them.
pub struct RecordCounter(Cursor);

/// The records written between two calls of [`RecordCounter::take`].
pub struct Written {
    pub delivered: u64,
    pub lost: u64,
}

impl RecordCounter {
    /// Starts recording, and counts from now.
    ///
    /// A thread's first probe also writes a lifecycle record, which would count if it were
    /// overwritten: call [`RecordCounter::take`] between that probe and the calls to be counted.
    pub fn start() -> Self {
        runtime_events::start().expect("recording starts");
        let mut counter = Self(Cursor::current().expect("a cursor on this process"));
        counter.take();
        counter
    }

    /// Returns the counts since the previous call.
    pub fn take(&mut self) -> Written {
        let lost_before = self.0.lost();
        let mut delivered = 0;
        while self.0.read().expect("the ring is readable").is_some() {
            delivered += 1;
        }
        Written { delivered, lost: self.0.lost() - lost_before }
    }

    /// Panics unless exactly `records` were written since the previous count.
    #[track_caller]
    pub fn expect(&mut self, records: u64) {
        let Written { delivered, lost } = self.take();
        assert_eq!(
            delivered + lost,
            records,
            "delivered ({delivered}) plus lost ({lost}) differs from the number written"
        );
        assert!(delivered > 0 || records == 0, "none of {records} records was delivered");
    }
}
