//! Runs the real `rte` against real processes.

mod dump;
mod examples;
mod instrumented;
mod launching;
mod processes;
mod recording;
mod sources;
mod stack;
mod stats;
mod watching;
