//! The parts of help and advice that depend on the user's shell and system.

use std::path::PathBuf;

/// The characters that need no quotes, apart from letters and digits.
pub const PLAIN_CHARACTERS: &str = "_-./:=,+@%";
/// What ends a Rust program before it can record its exit status.
pub const SUDDEN_ENDINGS: &str = "a signal, an abort or an exec";
/// What to do about a file that cannot be removed.
pub const TO_REMOVE: &str = "run as its owner";

pub fn in_quotes(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// An expression for the pid of a running program, whose name is quoted already.
pub fn pid_of(program: &str) -> String {
    format!("$(pidof {program})")
}

/// Adapts the examples of `--help`, which are written for a Unix shell.
pub fn adapt_examples(examples: String) -> String {
    examples
}

/// The shell has done this already.
pub fn expand_wildcards(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths
}
