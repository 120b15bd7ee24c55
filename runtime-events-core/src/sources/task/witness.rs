//! Describes the wake that ends a long wait, and records it when the task next runs.

use std::hash::{Hash, Hasher};
use std::task::RawWakerVTable;

use super::waker::{HasVTable, LongWait, Witness, vtable};
use crate::EventPayload;
use crate::format::bytes_of;
use crate::format::history::wake::{Hop, LONG_WAIT_NS, NATIVE_FRAMES, WAKE_EVENT, WakeParts};
use crate::producer::macro_support::{emit, event_site};
use crate::producer::wakes::{CURRENT_TASK, Waiter, is_inherited};
use crate::producer::{Name, Site, now_ns, thread_id};
use crate::sys;

/// The frames of `describe` and of the wrapper's `wake`.
const OWN_FRAMES: usize = 2;

static SITE: &Site =
    crate::__site!(event_site::<Wake<'_>>(Name::Literal(WAKE_EVENT), file!(), line!()));

#[derive(EventPayload)]
#[payload(crate = crate)]
struct Wake<'a> {
    waited_ns: u64,
    /// The time from the wake to this record.
    delay_ns: u64,
    thread: u32,
    detail: &'a [u8],
}

pub(super) struct LastWake {
    waiter: Waiter,
    /// The first hop of `parts`.
    hop: Hop,
    is_recorded: bool,
    /// `None` until the first long wait, so that a new task need not clear it.
    parts: Option<WakeParts>,
}

impl LastWake {
    #[inline]
    pub(super) fn new(waiter: Waiter) -> Self {
        static CALLBACK: fn() -> Option<u64> = current_task;
        if CURRENT_TASK.get().is_none() {
            _ = CURRENT_TASK.set(&CALLBACK);
        }
        Self { waiter, hop: Hop::default(), is_recorded: true, parts: None }
    }

    /// Records the wake, inside the poll that it caused. Returns whether there was one.
    #[cold]
    pub(super) fn record(&mut self, woken_ns: u64) -> bool {
        let hop @ Hop { waited_ns, tid: thread, .. } = self.hop;
        let is_current = woken_ns.abs_diff(hop.woken_ns) < LONG_WAIT_NS && !is_inherited(&hop);
        if std::mem::replace(&mut self.is_recorded, true) || !is_current {
            return false;
        }
        let Some(parts) = &self.parts else { return false };
        let (now_ns, detail) = (now_ns(), bytes_of(parts.words()));
        let delay_ns = now_ns.saturating_sub(hop.woken_ns);
        emit(SITE, &Wake { waited_ns, delay_ns, thread, detail });
        self.waiter.begin_woken_poll(&hop, parts, now_ns);
        true
    }
}

impl Witness for LastWake {
    const LONG_WAIT_NS: u64 = LONG_WAIT_NS;

    #[inline]
    fn now_ns() -> u64 {
        now_ns()
    }

    #[cold]
    #[inline(never)]
    fn describe(&mut self, wait: LongWait) {
        let bit = |is_set, flag| if is_set { flag } else { 0 };
        let hop = Hop {
            tid: thread_id(),
            flags: bit(wait.is_by_ref, Hop::BY_REF)
                | bit(wait.is_one_of_several, Hop::ONE_OF_SEVERAL),
            woken_ns: wait.woken_ns,
            waited_ns: wait.woken_ns - wait.begin_ns,
            ..Hop::default()
        };
        if is_inherited(&hop) || !SITE.enabled() {
            return;
        }
        let (mut native, mut count) = ([0; NATIVE_FRAMES], 0);
        if sys::HAS_NATIVE_FRAMES && self.waiter.may_take_frames(&hop) {
            count = sys::native_frames(OWN_FRAMES, &mut native);
        }
        let parts = self.parts.get_or_insert_with(WakeParts::new);
        self.hop = self.waiter.describe_waker(parts, (hop, &native[..count], self.hop));
        self.is_recorded = false;
    }
}

impl HasVTable for LastWake {
    #[inline]
    fn vtable() -> &'static RawWakerVTable {
        static VTABLE: RawWakerVTable = vtable::<LastWake>();
        &VTABLE
    }
}

/// Tokio shows the number in a task's id only to a hasher.
fn current_task() -> Option<u64> {
    struct Number(u64);

    impl Hasher for Number {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().fold(self.0, |all, &byte| all.rotate_left(8) ^ u64::from(byte));
        }

        fn write_u64(&mut self, number: u64) {
            self.0 = number;
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }

    let mut number = Number(0);
    tokio::task::try_id()?.hash(&mut number);
    Some(number.finish())
}
