//! Lets your own tests check what your code records.

use std::collections::HashSet;
use std::fmt;

use crate::consumer::{Cursor, OwnedRecord};
use crate::model::Record;
use crate::text::filter::Filter;
use crate::{Error, ErrorKind, RecordKind, producer};

/// Runs `code` and returns the records that it wrote on this thread.
///
/// Starts recording if necessary. Other tests may run at the same time. Records from threads that
/// `code` spawns are not captured; read those with [`Cursor::current`].
///
/// ```
/// use runtime_events::testing::capture;
///
/// # runtime_events::Config::new().dir(std::env::temp_dir()).start()?;
/// let retries = runtime_events::register::<u32>("job.retries")?;
/// let captured = capture(|| retries.write(&3));
/// assert_eq!(captured.names(), ["job.retries"]);
/// assert_eq!(captured.records().next().unwrap().int(), Some(3));
/// # Ok::<(), runtime_events::Error>(())
/// ```
///
/// # Panics
///
/// Panics if recording cannot start, or if no ring is available for this thread.
#[track_caller]
pub fn capture<R>(code: impl FnOnce() -> R) -> Captured {
    capture_matching("*", || drop(code())).1
}

/// Like [`capture`], but also returns what `code` returned, and keeps only the events that `globs`
/// select, with the late fields of their spans.
///
/// `globs` is a list such as `cache.*,-cache.hit`, in which the last match wins, or `*` for all. It
/// switches no event on or off, so it does not affect other tests.
///
/// ```
/// use runtime_events::testing::capture_matching;
///
/// # runtime_events::Config::new().dir(std::env::temp_dir()).start()?;
/// let retries = runtime_events::register::<u32>("job.retries")?;
/// let (answer, captured) = capture_matching("job.*", || {
///     let _span = runtime_events::scope!("db.query");
///     retries.write(&3);
///     42
/// });
/// assert_eq!((answer, captured.names()), (42, vec!["job.retries"]));
/// # Ok::<(), runtime_events::Error>(())
/// ```
///
/// # Panics
///
/// Panics in the same cases as [`capture`].
#[track_caller]
pub fn capture_matching<R>(globs: &str, code: impl FnOnce() -> R) -> (R, Captured) {
    match try_capture(Filter(globs), code) {
        Ok(captured) => captured,
        Err(error) => panic!("{error}"),
    }
}

fn try_capture<R>(filter: Filter<'_>, code: impl FnOnce() -> R) -> Result<(R, Captured), Error> {
    crate::start()?;
    let ring = producer::own_ring_index().ok_or_else(|| {
        let message = "cannot capture records: this thread has no ring; \
                       build without the feature `off`, or raise RUNTIME_EVENTS_MAX_THREADS";
        Error::new(ErrorKind::LimitReached, message)
    })?;
    let mut cursor = Cursor::of_own_file(Some(ring))?;
    cursor.skip_to_now();
    let result = code();
    let (mut records, mut kept_spans) = (Vec::new(), HashSet::new());
    while let Some(record) = cursor.read()? {
        let is_kept = filter.includes(record.name());
        let span = |begin_ns| record.instance().ok_or(begin_ns);
        if is_kept && matches!(record.kind(), RecordKind::Begin | RecordKind::Resume) {
            kept_spans.insert(span(Some(record.time_ns())));
        }
        let is_of_kept_span = record.is_late_fields()
            && filter.enables(record.name(), false)
            && kept_spans.contains(&span(record.sync_span_begin_ns()));
        records.extend((is_kept || is_of_kept_span).then(|| record.to_owned_record()));
    }
    Ok((result, Captured { records, lost: cursor.overwritten() }))
}

/// The records that [`capture`] collected.
pub struct Captured {
    records: Vec<OwnedRecord>,
    lost: u64,
}

impl Captured {
    /// The records, in the order in which they were written.
    pub fn records(
        &self,
    ) -> impl DoubleEndedIterator<Item = Record<'_>> + ExactSizeIterator + Clone {
        self.records.iter().map(OwnedRecord::as_record)
    }

    /// The name of each record. A span appears twice: once for its begin and once for its end.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn names(&self) -> Vec<&str> {
        self.records().map(|record| record.name()).collect()
    }

    /// How many of the earliest records, of any event, were overwritten because the thread's ring
    /// was full.
    #[must_use]
    pub fn lost(&self) -> u64 {
        self.lost
    }
}

impl fmt::Debug for Captured {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.records()).finish()
    }
}
