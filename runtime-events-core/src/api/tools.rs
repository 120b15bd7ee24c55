//! Items that `rte` and the C library need beyond the public API. These may change in any release,
//! so both pin this crate's version.

pub use crate::consumer::{
    Control, Descendants, LaunchFolder, Order, Outlook, Process, Reader, chosen_folder,
    default_folders, files_in, files_of_pid, from_host_clock, monotonic_ns, removed_files,
};
pub use crate::consumer::{DerivedEvents, DerivedRecord, SpanStep};
#[cfg(feature = "recordings")]
pub use crate::consumer::{PickedSpans, Redaction, save};
pub use crate::format::catalog::{EventKind, MAX_NAME_BYTES};
pub use crate::format::history::SLOW_NS;
pub use crate::format::history::cpu::{CPU_RESOLUTION_NS, CpuCounters, CpuSplit};
pub use crate::format::history::key::{self as route, KeyKind};
pub use crate::format::history::parts::{Blame, Calls, Cause, Culprit};
pub use crate::format::history::totals::{BUCKETS, bucket_middle_ns, bucket_of};
pub use crate::format::history::wake::{Hop, LONG_WAIT_NS, WakerState, second_decided};
pub use crate::format::lock_slots::LastTaker;
pub use crate::format::ocaml_ids::Numbering;
pub use crate::format::record::LATE_FIELDS;
#[cfg(feature = "recordings")]
pub use crate::format::recording::RECORDING_HEADER;
pub use crate::format::schema::{Group, Scalar, Style, TypeNode, reserved};
pub use crate::model::{
    Binary, CpuSample, Ending, Event, Frame, Gap, GapCause, History, HistoryAreas, Incident, Item,
    KeptFields, KeptFrame, KeptStep, KeptThread, Listing, Loss, Meaning, OpenAsync, Origin,
    ProcessInfo, Refused, Runtime, SHORTENED, SpanKey, Stack, StartFilter, Status, SyncRecord,
    Thread, Totals, UtcStep,
};
pub use crate::model::{
    BlockedCall, Code, NativeFrame, NativeModule, NativeStack, RawCrash, SampledCpu, Sampling,
    StackEnd, StackSample, ThreadPosition,
};
pub use crate::model::{KnownEvents, RawWake, WakeHop, WakerSpan};
#[cfg(feature = "recordings")]
pub use crate::payload::internal::Findings;
pub use crate::payload::internal::{
    Json, Measure, Numbers, Schema, describe, describe_struct, distinct_keys, distinct_keys_by,
    non_finite_name, with_encoded_by,
};
pub use crate::producer::macro_support::{emit, enter};
pub use crate::producer::{Site, begin_with, custom};
#[cfg(feature = "recordings")]
pub use crate::recording::{cut::Cut, encoder::Chunk, encoder::Encoder, state::ProcessState};
pub use crate::sys::inspect::{
    open as open_without_blocking, path_from_bytes, stored_bytes, survive_truncation,
};
pub use crate::sys::{
    FileId, HAS_NATIVE_FRAMES, MAX_PANIC_FRAMES, default_folder, memory_folder, native_frames,
    uncancelled,
};
pub use crate::text::filter::{Filter, glob_matches};
pub use crate::text::size::parse_size;
pub use crate::text::variable::unquoted;
