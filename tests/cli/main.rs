//! Runs the real `rte` against real processes.

mod dump;
