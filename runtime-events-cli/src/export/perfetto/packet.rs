//! A trace is a list of packets. Each is on a sequence, which has its own defaults and interned data.

use super::proto::{trace, trace_packet};
use crate::export::protobuf::Message;

const EVENTS_SEQUENCE: u64 = 2;
const SAMPLES_SEQUENCE: u64 = 3;

/// Appends a `TracePacket` to `trace`.
#[inline(always)]
pub fn packet(trace: &mut Message, fill: impl FnOnce(&mut Message)) {
    packet_on(EVENTS_SEQUENCE, trace, fill);
}

pub fn sample_packet(trace: &mut Message, fill: impl FnOnce(&mut Message)) {
    packet_on(SAMPLES_SEQUENCE, trace, fill);
}

#[inline(always)]
fn packet_on(sequence: u64, trace: &mut Message, fill: impl FnOnce(&mut Message)) {
    trace.nested(trace::PACKET, |packet| {
        packet.uint(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, sequence);
        fill(packet);
    });
}
