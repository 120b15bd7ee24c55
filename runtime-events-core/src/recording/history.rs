//! The chunks that hold a copy of a process's history.

use std::sync::Arc;

use super::definitions::{ChunkIds, Definitions};
use super::wire::{BodyReader, BodyWriter};
use crate::format::history::INCIDENT_WORDS;
use crate::format::history::key::KeyKind;
use crate::format::history::totals::BUCKETS;
use crate::format::{WORD_BYTES, bytes_of, pack_words};
use crate::model::{
    History, HistoryAreas, ProcessInfo, Refused, Totals, first_step, open_begin_ns,
};

/// A chunk is closed once its entries reach this size.
const CHUNK_BYTES: usize = 4 << 20;
/// A longer incident or open span is damaged. The limit bounds the depth of a path, and leaves room
/// for a later release to keep more.
const MAX_PARTS_BYTES: usize = 8 * INCIDENT_WORDS * WORD_BYTES;

/// The kinds of entries, which are also the bits that say which areas a copy has.
mod entry {
    pub(super) const TOTALS: u64 = 1;
    pub(super) const OPEN_SPAN: u64 = 2;
    pub(super) const INCIDENT: u64 = 4;
}

pub(crate) fn area_bits(areas: HistoryAreas) -> u64 {
    u64::from(areas.totals) * entry::TOTALS
        + u64::from(areas.open_spans) * entry::OPEN_SPAN
        + u64::from(areas.incidents) * entry::INCIDENT
}

pub(crate) fn areas_of(bits: u64) -> HistoryAreas {
    let [totals, open_spans, incidents] =
        [entry::TOTALS, entry::OPEN_SPAN, entry::INCIDENT].map(|bit| bits & bit != 0);
    HistoryAreas { totals, open_spans, incidents }
}

/// Encodes `history` as bodies. Entries past `max_bytes` are left out, and count as refused.
pub(crate) fn write(
    history: &History,
    process: (u64, &Arc<ProcessInfo>),
    max_bytes: u64,
) -> Vec<BodyWriter> {
    let mut definitions = Definitions::default();
    let index = definitions.process(process.0, process.1);
    let mut addresses = Vec::from_iter(history.addresses());
    addresses.sort_by_key(|address| address.0);
    for event in addresses.iter().filter_map(|address| history.events.get(address)) {
        definitions.event(index, event);
    }
    let mut start = BodyWriter::default();
    definitions.write(&mut start);

    let (mut room, mut refused) = (max_bytes.saturating_sub(start.0.len() as u64), history.refused);
    let mut entries = vec![BodyWriter::default()];
    let mut add = |kind: u64, bytes: &[u8]| {
        let left = room.checked_sub(bytes.len() as u64)?;
        room = left;
        if entries.last()?.0.len() >= CHUNK_BYTES {
            entries.push(BodyWriter::default());
        }
        let out = entries.last_mut()?;
        out.number(kind);
        out.bytes(bytes);
        Some(())
    };
    for totals in &history.totals {
        let left_out = add(entry::TOTALS, &write_totals(totals).0).map_or(totals.count, |()| 0);
        refused.totals = refused.totals.saturating_add(left_out);
    }
    // The slowest and the oldest come first, and so are the last to be left out.
    let (mut incidents, mut open) =
        (Vec::from_iter(&history.incidents), Vec::from_iter(&history.open_spans));
    incidents
        .sort_by_key(|words| std::cmp::Reverse(first_step(words).map(|step| step.duration_ns)));
    open.sort_by_key(|words| open_begin_ns(words));
    for (kind, lists, refused) in [
        (entry::INCIDENT, incidents, &mut refused.incidents),
        (entry::OPEN_SPAN, open, &mut refused.open_spans),
    ] {
        let left_out = lists.into_iter().filter(|words| add(kind, bytes_of(words)).is_none());
        *refused = refused.saturating_add(left_out.count() as u64);
    }

    start.numbers([history.shift_ns as u64, refused.totals, refused.open_spans, refused.incidents]);
    start.bytes(&history.key_field);
    entries.into_iter().map(|entries| BodyWriter([&start.0[..], &entries.0].concat())).collect()
}

fn write_totals(totals: &Totals) -> BodyWriter {
    let mut out = BodyWriter::default();
    out.numbers([totals.id.into(), totals.event.into(), totals.key_kind as u64]);
    out.bytes(&totals.key);
    out.numbers([totals.count, totals.sum_ns as u64, (totals.sum_ns >> u64::BITS) as u64]);
    out.numbers([
        totals.repeated_ns,
        totals.max_ns,
        totals.failed,
        totals.cancelled,
        totals.panicked,
    ]);
    out.list(&totals.buckets, |out, &(bucket, count)| out.numbers([bucket.into(), count]));
    out
}

/// `None` if the totals are damaged, or are not as their type promises.
fn read_totals(mut input: BodyReader<'_>) -> Option<Totals> {
    let totals = Totals {
        id: input.number_as()?,
        event: input.number_as()?,
        key_kind: KeyKind::from_byte(input.number_as()?).unwrap_or(KeyKind::Other),
        key: input.text()?,
        count: input.number()?,
        sum_ns: u128::from(input.number()?) | u128::from(input.number()?) << u64::BITS,
        repeated_ns: input.number()?,
        max_ns: input.number()?,
        failed: input.number()?,
        cancelled: input.number()?,
        panicked: input.number()?,
        buckets: input.list(|input| {
            let bucket = input.number_as().filter(|&bucket: &u16| usize::from(bucket) < BUCKETS)?;
            Some((bucket, input.number().filter(|&count| count > 0)?))
        })?,
    };
    (totals.count > 0 && totals.buckets.is_sorted_by(|a, b| a.0 < b.0)).then_some(totals)
}

/// Adds the `wanted` entries of a body, after its definitions, to `history`. Their memory is taken
/// from `room_bytes`.
pub(crate) fn read(
    mut input: BodyReader<'_>,
    defined: &ChunkIds,
    (history, wanted): (&mut History, HistoryAreas),
    room_bytes: &mut usize,
) -> Option<()> {
    history
        .events
        .extend(defined.events.iter().map(|(_, event)| (event.address, Arc::clone(event))));
    history.shift_ns = input.number()? as i64;
    let Refused { totals, open_spans, incidents } = &mut history.refused;
    for refused in [totals, open_spans, incidents] {
        *refused = input.number()?.max(*refused);
    }
    history.key_field = input.text()?;
    while !input.0.is_empty() {
        let (kind, bytes) = (input.number()?, input.bytes()?);
        if !kind.is_power_of_two() || kind & area_bits(wanted) == 0 {
            continue;
        }
        let overhead = if kind == entry::TOTALS {
            8 * bytes.len() + size_of::<Totals>()
        } else {
            4 * WORD_BYTES
        };
        *room_bytes = room_bytes.checked_sub(bytes.len() + overhead)?;
        match kind {
            entry::TOTALS => history.totals.push(read_totals(BodyReader(bytes))?),
            _ if bytes.len() > MAX_PARTS_BYTES => return None,
            entry::OPEN_SPAN => history.open_spans.push(pack_words(bytes).collect()),
            _ => history.incidents.push(pack_words(bytes).collect()),
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accepted(kind: u64, bytes: &[u8]) -> bool {
        let mut body = BodyWriter::default();
        body.numbers([0; 4]);
        body.bytes("");
        body.number(kind);
        body.bytes(bytes);
        let (mut history, mut room_bytes) = (History::default(), usize::MAX);
        let wanted = (&mut history, HistoryAreas::ALL);
        let defined = ChunkIds { processes: Vec::new(), events: Vec::new() };
        read(BodyReader(&body.0), &defined, wanted, &mut room_bytes).is_some()
    }

    #[test]
    fn totals_need_a_count_and_filled_buckets_in_order() {
        let accepts = |count, buckets: &[(u16, u64)]| {
            let totals = Totals { count, buckets: buckets.into(), ..Totals::default() };
            is_accepted(entry::TOTALS, &write_totals(&totals).0)
        };
        assert!(accepts(2, &[(5, 1), (9, 1)]));
        assert!(!accepts(0, &[(5, 1), (9, 1)]));
        assert!(!accepts(2, &[(9, 1), (5, 1)]));
        assert!(!accepts(2, &[(5, 1), (5, 1)]));
        assert!(!accepts(2, &[(5, 2), (9, 0)]));
        assert!(!accepts(2, &[(5, 1), (BUCKETS as u16, 1)]));
    }

    #[test]
    fn an_overlong_list_of_parts_is_damage() {
        for kind in [entry::INCIDENT, entry::OPEN_SPAN] {
            assert!(is_accepted(kind, &[0; MAX_PARTS_BYTES]));
            assert!(!is_accepted(kind, &[0; MAX_PARTS_BYTES + WORD_BYTES]));
        }
    }
}
