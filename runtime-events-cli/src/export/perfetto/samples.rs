//! Writes stack samples as Perfetto's own profiler does, so that its UI shows them on their threads.

use std::sync::Arc;

use runtime_events::tools::{NativeFrame, NativeModule, StackSample};
use runtime_events_analysis::call_tree::{blocked_frame, missing_frames};
use runtime_events_analysis::native::short_name;
use rustc_hash::FxHashMap;

use super::packet::sample_packet;
use super::proto::*;
use crate::export::protobuf::Message;
use crate::export::timeline::Track;
use crate::term::Escaped;

/// Once this much has been defined, all is forgotten, and defined again under new numbers.
const MAX_DEFINED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Samples {
    last_id: u64,
    defined_bytes: usize,
    /// The interned data that the sample which is being written is the first to use.
    definitions: Message,
    /// The `ModuleSymbols` of its new frames.
    symbols: Vec<Message>,
    mappings: FxHashMap<Arc<NativeModule>, u64>,
    /// By pid, because Perfetto has a copy of a frame for each process, and each needs its lines.
    /// A frame comes with those that were inlined into it.
    frames: FxHashMap<u32, FxHashMap<Vec<Arc<NativeFrame>>, u64>>,
    /// The frames that are not functions.
    markers: FxHashMap<String, u64>,
    callstacks: FxHashMap<Vec<u64>, u64>,
}

impl Samples {
    pub fn write(
        &mut self,
        trace: &mut Message,
        thread: Track,
        time_ns: u64,
        sample: &StackSample,
    ) {
        if self.last_id == 0 {
            start_sequence(trace);
        }
        if self.defined_bytes > MAX_DEFINED_BYTES {
            *self = Self { last_id: self.last_id, ..Self::default() };
        }
        let callstack = self.callstack(thread.pid, sample);
        let definitions = std::mem::take(&mut self.definitions.bytes);
        self.defined_bytes += definitions.len();
        sample_packet(trace, |packet| {
            packet.uint(trace_packet::TIMESTAMP, time_ns);
            packet.uint(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_NEEDS_INCREMENTAL_STATE);
            if !definitions.is_empty() {
                packet.blob(trace_packet::INTERNED_DATA, &definitions);
            }
            packet.nested(trace_packet::PERF_SAMPLE, |out| {
                out.uint(perf_sample::PID, thread.pid.into());
                out.uint(perf_sample::TID, thread.tid.into());
                out.uint(perf_sample::CALLSTACK_IID, callstack);
            });
        });
        // Perfetto gives lines only to frames that it has met in a sample.
        for symbols in self.symbols.drain(..) {
            self.defined_bytes += symbols.bytes.len();
            sample_packet(trace, |packet| {
                packet.uint(trace_packet::TIMESTAMP, time_ns);
                packet.blob(trace_packet::MODULE_SYMBOLS, &symbols.bytes);
            });
        }
    }

    fn callstack(&mut self, pid: u32, sample: &StackSample) -> u64 {
        let state = if sample.blocked.is_some() { "(blocked)" } else { "(running)" };
        let mut ids = vec![self.marker(state)];
        ids.extend(missing_frames(sample.stack.end).map(|name| self.marker(name)));
        for chain in sample.stack.frames.chunk_by(|inner, _| inner.is_inlined).rev() {
            ids.push(self.frame(pid, chain));
        }
        ids.extend(sample.blocked.as_ref().map(|call| self.marker(&blocked_frame(call))));
        if let Some(&id) = self.callstacks.get(&ids) {
            return id;
        }
        let id = self.define(interned_data::CALLSTACKS, |out| {
            ids.iter().for_each(|&frame| out.uint(callstack::FRAME_IDS, frame));
        });
        self.callstacks.insert(ids, id);
        id
    }

    fn marker(&mut self, name: &str) -> u64 {
        self.markers.get(name).copied().unwrap_or_else(|| {
            let id = self.define_frame(name, &Arc::default(), 0);
            self.markers.insert(name.into(), id);
            id
        })
    }

    /// `chain` is the functions at one address, innermost first.
    fn frame(&mut self, pid: u32, chain: &[Arc<NativeFrame>]) -> u64 {
        if let Some(&id) = self.frames.get(&pid).and_then(|known| known.get(chain)) {
            return id;
        }
        let outer = &chain[chain.len() - 1];
        let id = self.define_frame(&name_of(outer), &outer.module, outer.address);
        self.frames.entry(pid).or_default().insert(chain.into(), id);
        // Lines are matched by address, so without one they would go to other frames too.
        if outer.address != 0 && (chain.len() > 1 || outer.file.is_some()) {
            self.symbols.push(symbols_of(chain, outer));
        }
        id
    }

    fn define_frame(&mut self, name: &str, module: &Arc<NativeModule>, address: u64) -> u64 {
        let name = self.string(interned_data::FUNCTION_NAMES, Escaped(name).to_string().as_bytes());
        let mapping = self.mapping(module);
        self.define(interned_data::FRAMES, |out| {
            out.uint(frame::FUNCTION_NAME_ID, name);
            out.uint(frame::MAPPING_ID, mapping);
            out.uint(frame::REL_PC, address);
        })
    }

    fn mapping(&mut self, module: &Arc<NativeModule>) -> u64 {
        if let Some(&id) = self.mappings.get(module) {
            return id;
        }
        let build_id = self.string(interned_data::BUILD_IDS, &module.build_id);
        let path = path_of(module);
        let parts = path.split('/').skip(1);
        let parts = Vec::from_iter(
            parts.map(|part| self.string(interned_data::MAPPING_PATHS, part.as_bytes())),
        );
        let id = self.define(interned_data::MAPPINGS, |out| {
            out.uint(mapping::BUILD_ID, build_id);
            parts.iter().for_each(|&part| out.uint(mapping::PATH_STRING_IDS, part));
        });
        self.mappings.insert(Arc::clone(module), id);
        id
    }

    fn string(&mut self, table: u32, bytes: &[u8]) -> u64 {
        self.define(table, |out| out.blob(interned_name::NAME, bytes))
    }

    fn define(&mut self, table: u32, fill: impl FnOnce(&mut Message)) -> u64 {
        self.last_id += 1;
        self.definitions.nested(table, |entry| {
            entry.uint(interned_name::IID, self.last_id);
            fill(entry);
        });
        self.last_id
    }
}

fn start_sequence(trace: &mut Message) {
    sample_packet(trace, |packet| {
        packet.uint(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_INCREMENTAL_STATE_CLEARED);
        packet.nested(trace_packet::TRACE_PACKET_DEFAULTS, |defaults| {
            defaults.uint(trace_packet_defaults::TIMESTAMP_CLOCK_ID, clock::MONOTONIC);
            // Perfetto always adds a counter track, which by default would claim to be CPU time.
            defaults.nested(trace_packet_defaults::PERF_SAMPLE_DEFAULTS, |samples| {
                samples.nested(perf_sample_defaults::TIMEBASE, |counter| {
                    counter.text(timebase::NAME, "(not measured)");
                });
            });
        });
    });
}

fn symbols_of(chain: &[Arc<NativeFrame>], outer: &NativeFrame) -> Message {
    let mut symbols = Message::default();
    symbols.text(module_symbols::PATH, &path_of(&outer.module));
    symbols.blob(module_symbols::BUILD_ID, &outer.module.build_id);
    symbols.nested(module_symbols::ADDRESS_SYMBOLS, |out| {
        out.uint(address_symbols::ADDRESS, outer.address);
        for frame in chain {
            out.nested(address_symbols::LINES, |out| {
                out.text(line::FUNCTION_NAME, &Escaped(name_of(frame)).to_string());
                if let Some(file) = &frame.file {
                    out.text(line::SOURCE_FILE_NAME, &Escaped(file).to_string());
                }
                if let Some(number) = frame.line {
                    out.uint(line::LINE_NUMBER, number.into());
                }
            });
        }
    });
    symbols
}

fn name_of(frame: &NativeFrame) -> String {
    if frame.is_named() { frame.function.clone() } else { short_name(frame) }
}

/// The path as Perfetto puts it together, with a slash before each part.
fn path_of(module: &NativeModule) -> String {
    let parts = module.path.split('/').filter(|part| !part.is_empty());
    parts.map(|part| format!("/{}", Escaped(part))).collect()
}
