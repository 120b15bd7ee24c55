//! Relates a running or dead process's timestamps to the reader's clock, and to UTC.
//!
//! Each time namespace adds its own offset to `CLOCK_MONOTONIC`. Timestamps are converted to the
//! reader's clock as they are read, so that no other code has to know of namespaces.

use std::sync::OnceLock;

use crate::consumer::file::ring_file::RingFile;
use crate::format::file::word;
use crate::format::record::{Header, PREFIX_WORDS};
use crate::format::utc_log;
use crate::model::{ProcessInfo, Segment, Status};
use crate::sys::{self, inspect};
use crate::utc;

/// The time on the clock of a [`Reader`](crate::tools::Reader)'s timestamps: `CLOCK_MONOTONIC`, or
/// the host's if ours is behind it, since an older record would then have a negative timestamp.
#[cfg_attr(on_demand, inline)]
pub fn monotonic_ns() -> u64 {
    sys::monotonic_ns().wrapping_add(own_first_offset_ns().min(0).unsigned_abs())
}

/// Converts a time of the host's monotonic clock, which perf uses in any namespace, to that of
/// [`monotonic_ns`].
pub fn from_host_clock(time_ns: u64) -> u64 {
    time_ns.wrapping_add(own_first_offset_ns().max(0).unsigned_abs())
}

/// [`own_offset_ns`], read only once.
#[cfg_attr(on_demand, inline)]
fn own_first_offset_ns() -> i64 {
    static OFFSET_NS: OnceLock<i64> = OnceLock::new();
    *OFFSET_NS.get_or_init(own_offset_ns)
}

#[cfg_attr(on_demand, inline)]
fn own_offset_ns() -> i64 {
    sys::time_namespace_offset_ns("self").unwrap_or(0)
}

/// The clock to which a reader converts timestamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ReaderClock {
    /// That of [`monotonic_ns`].
    #[default]
    Tools,
    /// This process's own `CLOCK_MONOTONIC`, for a program that compares timestamps with it.
    Own,
}

impl ReaderClock {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn now_ns(self) -> u64 {
        match self {
            Self::Tools => monotonic_ns(),
            Self::Own => sys::monotonic_ns(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProcessClock {
    /// What to add to the file's timestamps to get the reader's.
    pub(crate) shift_ns: i64,
    steps_read: u64,
    /// The total of the rings' tails in the last pass.
    written: u64,
    has_ended: bool,
}

impl ProcessClock {
    /// `pid` is the writer's pid in our namespace, if that is known.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(file: &RingFile, pid: Option<u32>, clock: ReaderClock) -> Self {
        let own_ns = own_offset_ns();
        let in_header = file.field(word::TIME_NAMESPACE) as i64;
        let writer_ns = (in_header & 1 == 1).then_some(in_header >> 1).or_else(|| {
            let pid = pid.unwrap_or(file.field(word::PID) as u32);
            let offset_ns = sys::time_namespace_offset_ns(&pid.to_string());
            offset_ns.filter(|&ns| ns != own_ns && inspect::may_write(pid, file.id))
        });
        let reader_ns = if clock == ReaderClock::Own { own_ns } else { own_ns.max(0) };
        let shift_ns = reader_ns.saturating_sub(writer_ns.unwrap_or(own_ns));
        let fits =
            file.is_ocaml() || file.field(word::START_NS).checked_add_signed(shift_ns).is_some();
        Self { shift_ns: if fits { shift_ns } else { 0 }, ..Self::default() }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn convert(&self, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.shift_ns)
    }

    /// The present, on the writer's clock.
    pub(crate) fn writer_now_ns(&self) -> u64 {
        monotonic_ns().saturating_add_signed(self.shift_ns.saturating_neg())
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn convert_info(&self, info: &mut ProcessInfo, is_running_ocaml: bool) {
        info.start_ns = info.start_ns.map(|start_ns| self.convert(start_ns));
        info.utc_offset_ns = info.utc_offset_ns.map(|ns| ns.wrapping_sub(self.shift_ns));
        // OCaml's files have no UTC time, but a running program shares ours.
        if is_running_ocaml {
            info.utc_offset_ns = Some(utc::offset_ns(monotonic_ns));
        }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn convert_status(&self, status: Status) -> Status {
        let mut crash = status.crash;
        crash.iter_mut().for_each(|crash| crash.time_ns = self.convert(crash.time_ns));
        Status { end_ns: status.end_ns.map(|end_ns| self.convert(end_ns)), crash, ..status }
    }

    /// Converts the records' own timestamps, up to the first record that has an invalid length.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn convert_records(&self, segment: &mut Segment) {
        let (Segment::Copied { words, .. } | Segment::Built(words)) = segment else { return };
        let mut words = if self.shift_ns == 0 { &mut [] } else { &mut words[..] };
        while let Some(len @ 1..) = words.first().map(|&header| Header(header).words()) {
            let Some((record, rest)) = words.split_at_mut_checked(len) else { return };
            if len >= PREFIX_WORDS {
                record[1] = self.convert(record[1]);
            }
            words = rest;
        }
    }

    /// Adds the steps of UTC since the last pass to `info`. Call this after reading the rings'
    /// tails, whose total is `written`.
    pub(crate) fn follow_utc(
        &mut self,
        file: &RingFile,
        info: &ProcessInfo,
        written: u64,
        is_alive: impl FnOnce() -> bool,
    ) {
        let has_written = std::mem::replace(&mut self.written, written) != written;
        let has_log = file.field(word::UTC_OFFSET_NS) != 0;
        let count = file.field(word::UTC_LOG_COUNT);
        // An entry may be counted before it is written, so read them all until none is missing.
        if has_log && count != self.steps_read {
            let entries = (count.saturating_sub(utc_log::CAPACITY)..count)
                .map(|number| utc_log::entry(file.words(), number));
            let mut is_complete = true;
            for entry in entries {
                is_complete &= entry.is_some();
                let Some((time_ns, offset_ns)) = entry else { continue };
                info.utc_steps.add(self.convert(time_ns), offset_ns.wrapping_sub(self.shift_ns));
            }
            self.steps_read = if is_complete { count } else { self.steps_read };
        }

        // A writer notices a step only when it records, so our own clock covers the time since.
        if has_written {
            info.utc_steps.postpone_observed(monotonic_ns);
        }
        if self.has_ended {
            return;
        }
        let now_ns = monotonic_ns();
        let Some(known_ns) = info.utc_offset_at(now_ns) else { return };
        let Some(offset_ns) = utc::stepped(known_ns, now_ns, monotonic_ns) else { return };
        match (is_alive(), has_log) {
            (false, _) => self.has_ended = true,
            (true, true) => info.utc_steps.observe(now_ns, offset_ns),
            (true, false) => info.utc_steps.add(now_ns, offset_ns),
        }
    }
}
