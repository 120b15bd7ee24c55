//! An owned copy of a record, which outlives the read that returned it.

use std::fmt;
use std::sync::Arc;

use crate::model::{Event, Record, RecordKind, Tag, Thread};
use crate::payload::{DecodeError, EventPayload, Value};

/// A copy of a [`Record`] that can be kept, and sent to other threads. It has the same methods.
#[derive(Clone)]
pub struct OwnedRecord {
    words: Vec<u64>,
    event: Arc<Event>,
    thread: Thread,
    pub(super) lost_before: u64,
}

impl Record<'_> {
    /// Copies the record, so that it outlives the cursor's next read.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn to_owned_record(&self) -> OwnedRecord {
        OwnedRecord {
            words: self.words.to_vec(),
            event: self.event.clone(),
            thread: self.thread.clone(),
            lost_before: 0,
        }
    }
}

/// Defines methods that call the method of the same name on [`Record`].
macro_rules! as_on_record {
    ($($method:ident -> $result:ty;)*) => {$(
        #[doc = concat!("See [`Record::", stringify!($method), "`].")]
        #[inline]
        #[must_use]
        pub fn $method(&self) -> $result {
            self.as_record().$method()
        }
    )*};
}

impl OwnedRecord {
    /// Borrows the copy as a [`Record`], for code that takes one.
    #[inline]
    #[must_use]
    pub fn as_record(&self) -> Record<'_> {
        Record::new(&self.words, &self.event, &self.thread)
    }

    /// For a record from [`Cursor::follow`](crate::Cursor::follow), how many records of any thread
    /// were found lost since the previous one. Otherwise 0.
    ///
    /// OCaml does not count records: see [`Cursor::lost_words`](crate::Cursor::lost_words).
    #[must_use]
    pub fn lost_before(&self) -> u64 {
        self.lost_before
    }

    /// See [`Record::decode`].
    ///
    /// # Errors
    ///
    /// Fails if the name matches but the payload does not.
    #[inline]
    pub fn decode<T: Tag>(&self) -> Result<Option<T::Of<'_>>, DecodeError> {
        self.as_record().decode::<T>()
    }

    /// See [`Record::payload`].
    ///
    /// # Errors
    ///
    /// Fails if the types have the same name but do not match.
    #[inline]
    pub fn payload<P: EventPayload>(&self) -> Result<Option<P::Of<'_>>, DecodeError> {
        self.as_record().payload::<P>()
    }

    /// See [`Record::value`].
    ///
    /// # Errors
    ///
    /// Fails if the payload or the schema is damaged.
    #[cfg_attr(on_demand, inline)]
    pub fn value(&self) -> Result<Value, DecodeError> {
        self.as_record().value()
    }

    as_on_record! {
        name -> &str;
        kind -> RecordKind;
        time_ns -> u64;
        pid -> u32;
        tid -> u32;
        thread_name -> &str;
        duration_ns -> Option<u64>;
        busy_ns -> Option<u64>;
        polls -> Option<u64>;
        allocated_bytes -> Option<u64>;
        scheduled_ns -> Option<u64>;
        instance -> Option<u64>;
        parent -> Option<u64>;
        is_root -> bool;
        truncated -> bool;
        failed -> bool;
        cancelled -> bool;
        panicked -> bool;
        int -> Option<i128>;
        bytes -> &[u8];
    }

    /// For `tools`: overwrites this copy with `record`, reusing its memory.
    #[doc(hidden)]
    #[cfg_attr(on_demand, inline)]
    pub fn replace(&mut self, record: &Record<'_>) {
        record.words.clone_into(&mut self.words);
        if !Arc::ptr_eq(&self.event, record.event) {
            self.event = record.event.clone();
        }
        let (kept, thread) = (&self.thread, record.thread);
        if (kept.ring, kept.tid, &kept.name) != (thread.ring, thread.tid, &thread.name) {
            self.thread = thread.clone();
        }
    }
}

impl fmt::Debug for OwnedRecord {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_record().fmt(f)
    }
}
