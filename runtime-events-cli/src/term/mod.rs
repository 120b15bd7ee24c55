//! How `rte` prints: where output goes, and how text, numbers and tables look.

pub mod advice;
mod escape;
mod fit;
pub mod json;
pub mod near_names;
pub mod notice;
mod output;
mod output_file;
pub mod records;
pub mod style;
mod table;
pub mod units;

pub use escape::{Escaped, is_unsafe};
pub use output::Output;
pub use output_file::{OutputFile, Source};
pub use table::{Cell, Table};
pub use units::{process_title, processes_title};
