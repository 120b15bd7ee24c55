//! Advice that several commands give.

/// For a result without spans. A global filter leaves no trace in the records.
pub const HIDDEN_SPANS: &str = "If the program uses `tracing`, a filter ahead of the layer, as in \
    `.with(EnvFilter::..)`, may hide all spans. Give each layer its own filter instead: \
    `.with(fmt::layer().with_filter(filter))`.";

/// For a history that has had no room for something.
pub const MORE_HISTORY: &str = "raise RUNTIME_EVENTS_HISTORY_SIZE, and RUNTIME_EVENTS_MAX_BYTES if it is low (no size keeps \
     more than about 131,072 open async spans)";
