//! The product's examples, as workloads.

use std::path::PathBuf;

use anyhow::Result;
use driver::build;

/// A built example, and its arguments.
pub struct Example {
    pub program: PathBuf,
    pub arguments: Vec<PathBuf>,
}

impl Example {
    /// The file example on the library's source, repeated so that start-up time is negligible.
    pub fn files() -> Result<Self> {
        let source = build::repository().join("runtime-events-core/src");
        let arguments = vec!["--repeat".into(), "50".into(), source];
        Ok(Self { program: build::example("files", "")?, arguments })
    }

    pub fn http() -> Result<Self> {
        Ok(Self { program: build::example("http", "http")?, arguments: vec!["--healthy".into()] })
    }
}
