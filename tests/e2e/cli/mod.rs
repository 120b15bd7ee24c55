//! The commands of `rte`, other than `serve`.

mod consistency;
mod diff;
mod examples;
mod export;
mod history;
mod idle;
mod input;
mod native;
mod output_file;
mod picking;
mod redact;
mod reports;
mod rust_module;
mod saving;
mod services;
mod tables;
mod thread_names;
mod tracing;
mod windows;
