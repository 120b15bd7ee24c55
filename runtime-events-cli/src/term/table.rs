//! Aligned columns.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{Escaped, Output, style};

/// One cell. Its text is escaped.
#[derive(Default)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(style: Style, text: impl Display) -> Self {
        Self { text: Escaped(text).to_string(), style }
    }

    /// A cell that is empty unless `shown`.
    pub fn when(shown: bool, cell: impl Into<Self>) -> Self {
        if shown { cell.into() } else { Self::default() }
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(style::PLAIN, text)
    }
}

/// A table that leaves out the columns in which every cell is empty.
pub struct Table {
    right_aligned: Vec<bool>,
    /// The headings, then the rows.
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right.
    pub fn new(headings: &[&str]) -> Self {
        let heading = |text: &&str| Cell::styled(style::HEADING, text.trim_start_matches('>'));
        Self {
            right_aligned: headings.iter().map(|text| text.starts_with('>')).collect(),
            rows: vec![headings.iter().map(heading).collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.resize_with(self.right_aligned.len(), Cell::default);
        self.rows.push(cells);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        let width = |rows: &[Vec<Cell>], column: usize| {
            rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0)
        };
        let columns: Vec<_> = (0..self.right_aligned.len())
            .filter(|&column| width(&self.rows[1..], column) > 0)
            .map(|column| (column, width(&self.rows, column)))
            .collect();
        for row in &self.rows {
            // Spaces are written only before text, so that no line ends in them.
            let mut pending_spaces = 0;
            for &(column, width) in &columns {
                let Cell { text, style } = &row[column];
                let spare = width - text.width();
                let before = if self.right_aligned[column] { spare } else { 0 };
                pending_spaces += before;
                if !text.is_empty() {
                    let text = out.paint(*style, text);
                    write!(out, "{}{text}", " ".repeat(std::mem::take(&mut pending_spaces)))?;
                }
                pending_spaces += spare - before + 2;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
