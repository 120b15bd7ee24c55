//! Runs the real `rte` against real processes.

mod dump;
mod examples;
mod http_example;
mod launching;
mod processes;
mod sources;
mod stats;
