//! The parts of the history that all threads share: its areas in the file, and their private
//! indexes. Nothing here waits or allocates. What finds no room is counted in the file's header.

mod area;
pub(crate) mod baseline;
pub(crate) mod details;
mod free_list;
pub(crate) mod retention;
pub(crate) mod tallies;
#[cfg(feature = "tokio")]
pub(crate) mod trails;

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::area::AreaStorage;
use self::details::Details;
use self::free_list::FreeList;
use self::retention::{Offer, Retention};
use self::tallies::Tallies;
use super::storage::{Storage, write_text};
use crate::format::WORD_BYTES;
use crate::format::history::note::{self, NoteWords};
use crate::format::history::{Area, INCIDENT_WORDS, checksum, entry, word};
use crate::sys;

const NOTE_BYTES: usize = note::WORDS * WORD_BYTES;
const INCIDENT_BYTES: usize = INCIDENT_WORDS * WORD_BYTES;
/// How many free notes a thread takes or gives back at a time.
pub(crate) const NOTE_BATCH: usize = 16;

/// Where an async span's note is among the notes in the file, in words. A poll then needs no shift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NoteId(pub(crate) u32);

impl NoteId {
    /// The bits of an index.
    pub(crate) const BITS: u32 = 20;
    /// Past the end of every area, so that a bounds check also tests for it.
    pub(crate) const NONE: Self = Self::new((1 << Self::BITS) - 1);

    #[inline(always)]
    pub(crate) const fn new(index: u32) -> Self {
        Self(index * note::WORDS as u32)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize / note::WORDS
    }
}

pub(crate) struct History {
    storage: &'static Storage,
    areas: [AreaStorage; 3],
    pub(crate) notes: &'static [NoteWords],
    free_notes: FreeList<'static>,
    pub(crate) details: Details,
    #[cfg(feature = "tokio")]
    pub(crate) trails: trails::Trails,
    tallies: Tallies,
    retention: Retention<'static>,
    /// The entries that retention no longer refers to. They stay readable until they are reused.
    spare_entries: FreeList<'static>,
}

impl History {
    /// Creates the private state, and describes the history in the file's header.
    pub(crate) fn new(
        storage: &'static Storage,
        key_field: &'static str,
    ) -> io::Result<&'static Self> {
        let layout = storage.history;
        let areas = [Area::Totals, Area::OpenSpans, Area::Incidents]
            .map(|area| AreaStorage::new(storage, area));
        let notes = areas[Area::OpenSpans as usize].chunks();
        let entries = layout.sizes[Area::Incidents as usize] / INCIDENT_BYTES;
        let history = sys::leak(Self {
            storage,
            notes,
            free_notes: FreeList::new(sys::leak_zeroed(FreeList::words_for(notes.len()))?),
            details: Details::new(layout.bytes())?,
            #[cfg(feature = "tokio")]
            trails: trails::Trails::new()?,
            tallies: Tallies::new(key_field)?,
            // Some entries are left over, so that a new incident need not overwrite a kept one.
            retention: Retention::new(sys::leak_zeroed(Retention::words_for(entries - 2))?),
            spare_entries: FreeList::new(sys::leak_zeroed(FreeList::words_for(entries))?),
            areas,
        })?;
        let header = storage.words_from(0);
        header[word::OFFSET].store(layout.offset as u64, Relaxed);
        for (word, size) in header[word::SIZES].iter().zip(layout.sizes) {
            word.store(size as u64, Relaxed);
        }
        write_text(&header[word::KEY_FIELD], key_field.as_bytes());
        header[word::CHECKSUM].store(checksum(|index| header[index].load(Relaxed)), Relaxed);
        Ok(history)
    }

    fn area(&self, area: Area) -> &AreaStorage {
        &self.areas[area as usize]
    }

    /// Counts a span instance that found no room in `area`.
    #[cold]
    pub(crate) fn refuse(&self, area: Area) {
        self.storage.words_from(0)[word::REFUSED.start + area as usize].fetch_add(1, Relaxed);
    }

    /// Fills the start of `ids` with free notes, and returns how many there are.
    #[cold]
    pub(crate) fn take_notes(&self, ids: &mut [u32; NOTE_BATCH], now_ns: u64) -> usize {
        if let count @ 1.. = self.free_notes.pop(ids) {
            return count;
        }
        let area = self.area(Area::OpenSpans);
        let Some(offset) = area.allocate(NOTE_BATCH * NOTE_BYTES, now_ns) else { return 0 };
        // The last is used first, so the area fills in order.
        *ids = std::array::from_fn(|index| (offset / NOTE_BYTES + NOTE_BATCH - 1 - index) as u32);
        NOTE_BATCH
    }

    /// Makes notes that have been freed available to every thread.
    #[cold]
    pub(crate) fn return_notes(&self, ids: &[u32]) {
        self.free_notes.push(ids);
    }

    /// Keeps an incident if retention wants it. `contents` fills in its parts, and is called only
    /// then.
    pub(crate) fn offer(&self, offer: Offer, contents: impl FnOnce(&dyn Fn(&[u64], &[u64]))) {
        let area = self.area(Area::Incidents);
        let (mut contents, lacks_room) = (Some(contents), Cell::new(false));
        let mut store = |replaced: Option<u32>| {
            let mut spare = [0];
            let spare = (self.spare_entries.pop(&mut spare) > 0).then_some(spare[0]);
            let new =
                || Some((area.allocate(INCIDENT_BYTES, offer.time_ns)? / INCIDENT_BYTES) as u32);
            // Writing elsewhere means that a kill in mid-write loses no earlier incident.
            let index = spare.or_else(new).or(replaced);
            lacks_room.set(index.is_none());
            let index = index?;
            let words: &[AtomicU64; INCIDENT_WORDS] = area.chunks().get(index as usize)?;
            contents.take()?(&|first, second| {
                entry::write(words, first.iter().chain(second).copied().chain([0]));
            });
            if let Some(unused) = replaced.filter(|&replaced| replaced != index) {
                self.spare_entries.push(&[unused]);
            }
            Some(index)
        };
        // Another thread may be replacing the same entry. On a full file system, the history must
        // not stop at its first incidents.
        let is_handled = self.retention.offer(offer, &mut store)
            || match lacks_room.get() {
                false => self.retention.offer(offer, &mut store),
                true => self.retention.offer_as_replacement(offer, &mut store),
            };
        // A second collision is with a similar incident, which stands for this one.
        if !is_handled && lacks_room.get() {
            self.refuse(Area::Incidents);
        }
    }
}
