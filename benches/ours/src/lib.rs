//! The proof that a measured program was recording.

use runtime_events::Cursor;

/// Counts the records that this process writes, by reading them.
pub struct Ledger(Cursor);

/// The records written between two readings of a [`Ledger`].
pub struct Written {
    pub delivered: u64,
    pub lost: u64,
}

impl Ledger {
    /// Starts recording, and counts from now.
    ///
    /// A thread's first probe also writes a lifecycle record, which would count if it were
    /// overwritten: call [`Ledger::take`] between that probe and the calls to be counted.
    pub fn start() -> Self {
        runtime_events::start().expect("recording starts");
        let mut ledger = Self(Cursor::current().expect("a cursor on this process"));
        ledger.take();
        ledger
    }

    /// What was written since the last reading.
    pub fn take(&mut self) -> Written {
        let lost_before = self.0.lost();
        let mut delivered = 0;
        while self.0.read().expect("the ring is readable").is_some() {
            delivered += 1;
        }
        Written { delivered, lost: self.0.lost() - lost_before }
    }

    /// Panics unless exactly `records` were written since the last reading.
    #[track_caller]
    pub fn expect(&mut self, records: u64) {
        let Written { delivered, lost } = self.take();
        assert_eq!(
            delivered + lost,
            records,
            "delivered ({delivered}) plus lost ({lost}) is not written"
        );
        assert!(delivered > 0 || records == 0, "none of {records} records was delivered");
    }
}
