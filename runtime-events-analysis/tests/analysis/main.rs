//! Tests the span engine and the analyses on ring files with chosen records and timestamps.

mod async_spans;
mod gaps;
mod nesting;
mod recursion;
mod reports;
mod ring_file;
