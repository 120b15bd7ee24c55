//! A value that `to_string` can format, and a careless recorder cannot.

use std::cell::Cell;
use std::fmt;

/// Formats only once, as one that drains an iterator does, and unwraps its formatter's errors.
pub struct Fussy(Cell<Option<String>>);

impl Fussy {
    pub fn new(text: &str, times: usize) -> Self {
        Self(Cell::new(Some(text.repeat(times))))
    }
}

impl fmt::Display for Fussy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.take().expect("this is the first time that it is formatted");
        text.split_inclusive(' ').for_each(|word| f.write_str(word).unwrap());
        Ok(())
    }
}
