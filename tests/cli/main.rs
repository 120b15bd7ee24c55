//! Runs the real `rte` against real processes.

mod dump;
mod examples;
mod instrumented;
mod http_example;
mod format_1;
mod launching;
mod processes;
mod recording;
mod sources;
mod stack;
mod stats;
mod watching;
