//! Checks a site's switch. The first check binds the site to the file, and may start recording.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::format::catalog::{Entry, EventKind, MAX_ENTRIES};
use crate::format::file::word;
use crate::format::switch;
use crate::producer::file::catalog::EventId;
use crate::producer::lifecycle::startup;
use crate::producer::site::declaration::{Describe, IDLE, Site, SiteSchema};
use crate::producer::writer::current::{self, IS_COMPILED_IN};
use crate::sys;
use crate::text::filter::Filter;

impl Site {
    /// Whether the site is recording now.
    #[inline(always)]
    pub fn enabled(&'static self) -> bool {
        if !IS_COMPILED_IN {
            return false;
        }
        let state = self.switch_state();
        state <= switch::ON && (state == switch::ON || self.bind())
    }

    /// The site's event id. Valid only after `enabled` has returned true.
    #[inline(always)]
    pub fn event(&self) -> EventId {
        EventId(self.event.load(Relaxed) as u16)
    }

    /// The id of the event with the site's name and this schema. Valid only when `event` is.
    #[inline]
    pub fn event_for(&'static self, describe: Describe) -> EventId {
        // ORDERING: pairs with the Release store in `bind_late`, so that the event is published.
        let id = self.event.load(Acquire) ^ late_key(describe);
        if id < MAX_ENTRIES as u64 { EventId(id as u16) } else { self.bind_late(describe) }
    }

    #[cold]
    #[inline(never)]
    fn bind(&'static self) -> bool {
        let _os_error = sys::SavedOsError::new();
        let records = if self.kind == EventKind::Span { 2 } else { 1 };
        let Some(recorder) = startup::recorder() else {
            self.point_at(&IDLE);
            current::count_if_starting(records);
            return false;
        };
        let published = if self.is_refused.load(Relaxed) { None } else { self.publish(recorder) };
        let Some((switch, event)) = published else {
            self.refuse(recorder);
            let filter = Filter(recorder.settings.filter);
            let is_on = |entry: Entry<'_>| filter.enables(entry.name, entry.notes.is_disabled());
            if !recorder.is_paused() && self.with_entry(is_on) {
                recorder.count(word::DROPPED_NO_EVENT, records);
            }
            return false;
        };
        self.event.store(event.into(), Relaxed);
        self.point_at(switch);
        switch.load(Relaxed) == switch::ON
    }

    #[cold]
    #[inline(never)]
    fn bind_late(&'static self, describe: Describe) -> EventId {
        let _os_error = sys::SavedOsError::new();
        let Some(recorder) = startup::recorder() else { return EventId::REFUSED };
        let id =
            recorder.catalog.cached_event(ptr::from_ref(self).addr(), describe as usize, || {
                self.publish_with(recorder, SiteSchema::Described(describe)).map(|(_, id)| id)
            });
        let Some(id) = id else {
            self.refuse(recorder);
            return EventId::REFUSED;
        };
        // ORDERING: pairs with the Acquire load in `event_for`.
        self.event.store(late_key(describe) | u64::from(id), Release);
        EventId(id)
    }
}

#[inline(always)]
fn late_key(describe: Describe) -> u64 {
    (describe as usize as u64).wrapping_mul(MAX_ENTRIES as u64)
}
