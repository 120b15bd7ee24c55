//! Perfetto's protobuf trace: track events on one packet sequence, and stack samples on another.
//!
//! Packets need not be in time order. The trace processor sorts them, and keeps the file's order
//! among packets with equal timestamps.

mod arguments;
mod names;
mod packet;
mod proto;
mod samples;

use std::io::{self, Write};

use runtime_events::tools::StackSample;
use runtime_events_analysis::aggregate::Number;

use self::names::Names;
use self::packet::packet;
use self::proto::*;
use self::samples::Samples;
use super::protobuf::Message;
use super::ties::Ties;
use super::timeline::{
    ArrowEnd, Category, Notes, Placement, Point, TimelineFormat, Track, TrackKind,
};

const BATCH_BYTES: usize = 64 * 1024;

pub struct Perfetto<W> {
    out: W,
    batch: Message,
    names: Names,
    ties: Ties,
    samples: Samples,
}

impl<W: Write> Perfetto<W> {
    pub fn new(out: W) -> Self {
        let (batch, names, ties, samples) = Default::default();
        Self { out, batch, names, ties, samples }
    }

    #[inline]
    fn add_point(&mut self, ty: u64, point: &Point<'_>) {
        track_event(&mut self.batch, ty, point.track, point.time_ns, |event| {
            event.uint(track_event::CATEGORY_IIDS, point.category as u64);
            event.uint(track_event::NAME_IID, self.names.label(point.label));
            if !point.payloads.is_empty() || !point.annotations.is_empty() {
                arguments::write(event, point, &mut self.names);
            }
            arguments::write_notes(event, point, &mut self.names);
            for end in point.arrows {
                match *end {
                    ArrowEnd::Tail { id } => event.fixed64(track_event::FLOW_IDS, id),
                    ArrowEnd::Head { id, .. } => {
                        event.fixed64(track_event::TERMINATING_FLOW_IDS, id)
                    }
                }
            }
        });
    }

    #[inline]
    fn write_if_full(&mut self) -> io::Result<()> {
        if self.batch.bytes.len() < BATCH_BYTES { Ok(()) } else { self.write_batch() }
    }

    fn write_batch(&mut self) -> io::Result<()> {
        for message in [&mut self.names.pending, &mut self.batch] {
            self.out.write_all(&message.bytes)?;
            message.bytes.clear();
        }
        Ok(())
    }
}

impl<W: Write> TimelineFormat for Perfetto<W> {
    const HAS_SAMPLES: bool = true;

    fn clock(&mut self, time_ns: u64, utc_ns: Option<u64>) -> io::Result<()> {
        packet(&mut self.batch, |packet| {
            packet.uint(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_INCREMENTAL_STATE_CLEARED);
            packet.nested(trace_packet::TRACE_PACKET_DEFAULTS, |defaults| {
                defaults.uint(trace_packet_defaults::TIMESTAMP_CLOCK_ID, clock::MONOTONIC);
            });
            snapshot_clocks(packet, time_ns, utc_ns);
        });
        self.write_batch()?;
        for category in Category::ALL {
            self.names.define(interned_data::EVENT_CATEGORIES, category as u64, category.name());
        }
        Ok(())
    }

    fn utc_step(&mut self, time_ns: u64, [before_ns, after_ns]: [u64; 2]) -> io::Result<()> {
        // Perfetto limits a UTC time to that of the next snapshot, which may be in the past.
        for (time_ns, utc_ns) in [(time_ns - 1, before_ns.saturating_sub(1)), (time_ns, after_ns)] {
            packet(&mut self.batch, |packet| snapshot_clocks(packet, time_ns, Some(utc_ns)));
        }
        Ok(())
    }

    fn track(&mut self, track: Track, kind: TrackKind<'_>, name: &str) -> io::Result<()> {
        packet(&mut self.batch, |packet| {
            packet.nested(trace_packet::TRACK_DESCRIPTOR, |out| describe(out, track, kind, name));
        });
        self.write_if_full()
    }

    #[inline]
    fn slice(&mut self, begin: &Point<'_>, end_ns: u64, placement: Placement) -> io::Result<()> {
        let start = self.batch.bytes.len();
        self.add_point(track_event::TYPE_SLICE_BEGIN, begin);
        self.ties.order(&mut self.batch.bytes, start, begin, placement);
        track_event(&mut self.batch, track_event::TYPE_SLICE_END, begin.track, end_ns, |_| {});
        self.write_if_full()
    }

    fn instant(&mut self, point: &Point<'_>) -> io::Result<()> {
        self.add_point(track_event::TYPE_INSTANT, point);
        self.write_if_full()
    }

    #[inline]
    fn counter(&mut self, track: Track, _: &str, time_ns: u64, value: Number) -> io::Result<()> {
        track_event(
            &mut self.batch,
            track_event::TYPE_COUNTER,
            track,
            time_ns,
            |event| match value {
                Number::Int(value) | Number::Nanoseconds(value) if i64::try_from(value).is_ok() => {
                    event.uint(track_event::COUNTER_VALUE, value as u64);
                }
                _ => event.double(track_event::DOUBLE_COUNTER_VALUE, value.as_f64()),
            },
        );
        self.write_if_full()
    }

    fn sample(&mut self, thread: Track, time_ns: u64, sample: &StackSample) -> io::Result<()> {
        self.samples.write(&mut self.batch, thread, time_ns, sample);
        self.write_if_full()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.ties.release_all(&mut self.batch.bytes);
        self.write_batch()
    }
}

#[inline(always)]
fn track_event(
    trace: &mut Message,
    ty: u64,
    track: Track,
    time_ns: u64,
    fill: impl FnOnce(&mut Message),
) {
    packet(trace, |packet| {
        packet.uint(trace_packet::TIMESTAMP, time_ns);
        packet.uint(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_NEEDS_INCREMENTAL_STATE);
        packet.nested(trace_packet::TRACK_EVENT, |event| {
            event.uint(track_event::TYPE, ty);
            event.uint(track_event::TRACK_UUID, track.id);
            fill(event);
        });
    });
}

fn snapshot_clocks(packet: &mut Message, time_ns: u64, utc_ns: Option<u64>) {
    packet.nested(trace_packet::CLOCK_SNAPSHOT, |snapshot| {
        snapshot.uint(clock_snapshot::PRIMARY_TRACE_CLOCK, clock::MONOTONIC);
        let utc = utc_ns.map(|utc_ns| (clock::REALTIME, utc_ns));
        for (id, reading_ns) in [(clock::MONOTONIC, time_ns)].into_iter().chain(utc) {
            snapshot.nested(clock_snapshot::CLOCKS, |reading| {
                reading.uint(clock::CLOCK_ID, id);
                reading.uint(clock::TIMESTAMP, reading_ns);
            });
        }
    });
}

fn describe(descriptor: &mut Message, track: Track, kind: TrackKind<'_>, name: &str) {
    descriptor.uint(track_descriptor::UUID, track.id);
    match kind {
        TrackKind::Process => descriptor.nested(track_descriptor::PROCESS, |process| {
            process.uint(process_descriptor::PID, track.pid.into());
            process.text(process_descriptor::PROCESS_NAME, name);
        }),
        TrackKind::Thread => descriptor.nested(track_descriptor::THREAD, |thread| {
            thread.uint(thread_descriptor::PID, track.pid.into());
            thread.uint(thread_descriptor::TID, track.tid.into());
            thread.text(thread_descriptor::THREAD_NAME, name);
        }),
        TrackKind::Lane { parent } | TrackKind::Counter { parent, .. } => {
            descriptor.uint(track_descriptor::PARENT_UUID, parent);
            descriptor.text(track_descriptor::NAME, name);
            if let TrackKind::Counter { notes, .. } = kind {
                describe_counter(descriptor, notes);
            }
        }
    }
}

fn describe_counter(descriptor: &mut Message, notes: &Notes) {
    if let Some(doc) = &notes.doc {
        descriptor.text(track_descriptor::DESCRIPTION, doc);
    }
    descriptor.nested(track_descriptor::COUNTER, |counter| match notes.unit.as_deref() {
        Some("ns") => counter.uint(counter_descriptor::UNIT, counter_descriptor::UNIT_TIME_NS),
        Some(unit) => counter.text(counter_descriptor::UNIT_NAME, unit),
        None => {}
    });
}
