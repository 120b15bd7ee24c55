//! The helpers of `tests/e2e` that work everywhere, and this package's programs.

mod interruptible;
#[path = "../../../e2e/support/run.rs"]
mod run;
#[allow(dead_code)]
#[path = "../../../e2e/support/running.rs"]
mod running;
#[allow(dead_code)]
#[path = "../../../e2e/support/sandbox.rs"]
mod sandbox;
#[allow(dead_code)]
#[path = "../../../e2e/support/serving.rs"]
mod serving;

use std::path::{Path, PathBuf};

pub use interruptible::{interrupt, start_interruptible};
pub use run::{Run, named, number, parse_json};
pub use running::{Running, wait_until};
pub use sandbox::Sandbox;
pub use serving::Serving;

pub fn rte_program() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_portable_rte"))
}

/// The path of `programs/shop.rs`. Its scenarios are its endings.
pub fn scenario_program() -> &'static str {
    env!("CARGO_BIN_EXE_portable_shop")
}

/// Resolves a path relative to the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// How many requests have ended, according to the output of `rte stats --json`.
#[track_caller]
pub fn requests(stats: &serde_json::Value) -> u64 {
    number(&named(&stats["spans"], "request")["count"])
}

/// The JSON that `rte` printed after the output of a launched program.
#[track_caller]
pub fn last_json(run: &Run) -> serde_json::Value {
    parse_json(run.stdout.lines().last().unwrap_or_else(|| panic!("{run:#?}")))
}
