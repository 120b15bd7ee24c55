//! Field numbers and enum values from Perfetto's `protos/perfetto/trace`, one module per message.

pub mod trace {
    pub const PACKET: u32 = 1;
}

pub mod trace_packet {
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const TRUSTED_PACKET_SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACE_PACKET_DEFAULTS: u32 = 59;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    pub const MODULE_SYMBOLS: u32 = 61;
    pub const PERF_SAMPLE: u32 = 66;

    pub const SEQ_INCREMENTAL_STATE_CLEARED: u64 = 1;
    pub const SEQ_NEEDS_INCREMENTAL_STATE: u64 = 2;
}

pub mod trace_packet_defaults {
    pub const PERF_SAMPLE_DEFAULTS: u32 = 12;
    pub const TIMESTAMP_CLOCK_ID: u32 = 58;
}

pub mod clock_snapshot {
    pub const CLOCKS: u32 = 1;
    pub const PRIMARY_TRACE_CLOCK: u32 = 2;
}

pub mod clock {
    pub const CLOCK_ID: u32 = 1;
    pub const TIMESTAMP: u32 = 2;

    pub const REALTIME: u64 = 1;
    pub const MONOTONIC: u64 = 3;
}

pub mod interned_data {
    pub const EVENT_CATEGORIES: u32 = 1;
    pub const EVENT_NAMES: u32 = 2;
    pub const DEBUG_ANNOTATION_NAMES: u32 = 3;
    pub const FUNCTION_NAMES: u32 = 5;
    pub const FRAMES: u32 = 6;
    pub const CALLSTACKS: u32 = 7;
    pub const BUILD_IDS: u32 = 16;
    pub const MAPPING_PATHS: u32 = 17;
    pub const MAPPINGS: u32 = 19;
    pub const DEBUG_ANNOTATION_STRING_VALUES: u32 = 29;
}

/// `EventCategory`, `EventName`, `DebugAnnotationName` and `InternedString` have the same fields.
/// Every other interned message has the same `IID`.
pub mod interned_name {
    pub const IID: u32 = 1;
    pub const NAME: u32 = 2;
}

pub mod track_descriptor {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT_UUID: u32 = 5;
    pub const COUNTER: u32 = 8;
    pub const DESCRIPTION: u32 = 14;
}

pub mod counter_descriptor {
    pub const UNIT: u32 = 3;
    pub const UNIT_NAME: u32 = 6;

    pub const UNIT_TIME_NS: u64 = 1;
}

pub mod process_descriptor {
    pub const PID: u32 = 1;
    pub const PROCESS_NAME: u32 = 6;
}

pub mod thread_descriptor {
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
}

pub mod track_event {
    pub const CATEGORY_IIDS: u32 = 3;
    pub const DEBUG_ANNOTATIONS: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const COUNTER_VALUE: u32 = 30;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const FLOW_IDS: u32 = 47;
    pub const TERMINATING_FLOW_IDS: u32 = 48;

    pub const TYPE_SLICE_BEGIN: u64 = 1;
    pub const TYPE_SLICE_END: u64 = 2;
    pub const TYPE_INSTANT: u64 = 3;
    pub const TYPE_COUNTER: u64 = 4;
}

pub mod debug_annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL_VALUE: u32 = 2;
    pub const UINT_VALUE: u32 = 3;
    pub const INT_VALUE: u32 = 4;
    pub const DOUBLE_VALUE: u32 = 5;
    pub const STRING_VALUE: u32 = 6;
    pub const DICT_ENTRIES: u32 = 11;
    pub const ARRAY_VALUES: u32 = 12;
    pub const STRING_VALUE_IID: u32 = 17;
}

pub mod perf_sample_defaults {
    pub const TIMEBASE: u32 = 1;
}

pub mod timebase {
    pub const NAME: u32 = 10;
}

pub mod perf_sample {
    pub const PID: u32 = 2;
    pub const TID: u32 = 3;
    pub const CALLSTACK_IID: u32 = 4;
}

pub mod mapping {
    pub const BUILD_ID: u32 = 2;
    pub const PATH_STRING_IDS: u32 = 7;
}

pub mod frame {
    pub const FUNCTION_NAME_ID: u32 = 2;
    pub const MAPPING_ID: u32 = 3;
    pub const REL_PC: u32 = 4;
}

pub mod callstack {
    pub const FRAME_IDS: u32 = 2;
}

pub mod module_symbols {
    pub const PATH: u32 = 1;
    pub const BUILD_ID: u32 = 2;
    pub const ADDRESS_SYMBOLS: u32 = 3;
}

pub mod address_symbols {
    pub const ADDRESS: u32 = 1;
    pub const LINES: u32 = 2;
}

pub mod line {
    pub const FUNCTION_NAME: u32 = 1;
    pub const SOURCE_FILE_NAME: u32 = 2;
    pub const LINE_NUMBER: u32 = 3;
}
