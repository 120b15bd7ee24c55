//! Runs the real `rte` against real processes.

mod dump;
mod examples;
mod instrumented;
mod launching;
mod processes;
mod sources;
mod stack;
mod stats;
