//! Compiles C programs against the header and both libraries, and runs them.

mod compiler;
mod reading;
mod writing;
