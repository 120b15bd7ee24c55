//! A value that works with `to_string`, but panics if the recorder formats it carelessly.

use std::cell::Cell;
use std::fmt;

/// Panics if it is formatted twice (as if it drained an iterator) or if the formatter fails.
pub struct FormatOnce(Cell<Option<String>>);

impl FormatOnce {
    pub fn new(text: &str, times: usize) -> Self {
        Self(Cell::new(Some(text.repeat(times))))
    }
}

impl fmt::Display for FormatOnce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.take().expect("the value was formatted twice");
        text.split_inclusive(' ').for_each(|word| f.write_str(word).unwrap());
        Ok(())
    }
}
