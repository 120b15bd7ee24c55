//! Aligned columns.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::fit::{self, Column, Layout};
use super::{Escaped, Output, style};

/// Text is cut to this width before a column of numbers is left out, and then to the least.
const READABLE_TEXT: usize = 22;
const LEAST_TEXT: usize = 12;
/// Where text is whole, a wider cell pushes the rest of its own row aside, and no other row.
const MAX_ALIGNED: usize = 160;

/// One cell. Its text is escaped.
#[derive(Default)]
pub struct Cell {
    text: String,
    brief: Option<String>,
    style: Style,
}

impl Cell {
    pub fn styled(style: Style, text: impl Display) -> Self {
        Self { text: Escaped(text).to_string(), brief: None, style }
    }

    /// Gives the cell a shorter text for a pipe or a file, which no width limits.
    pub fn brief(self, text: impl Display) -> Self {
        Self { brief: Some(Escaped(text).to_string()), ..self }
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
    optional: &'static [&'static str],
    /// The headings, then the rows.
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right. Such a column holds numbers,
    /// and is never cut.
    pub fn new(headings: &[&str]) -> Self {
        let heading = |text: &&str| Cell::styled(style::HEADING, text.trim_start_matches('>'));
        Self {
            right_aligned: headings.iter().map(|text| text.starts_with('>')).collect(),
            optional: &[],
            rows: vec![headings.iter().map(heading).collect()],
        }
    }

    /// Names the columns that a narrow terminal may leave out, the least useful first.
    pub fn optional(self, headings: &'static [&'static str]) -> Self {
        Self { optional: headings, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.resize_with(self.right_aligned.len(), Cell::default);
        self.rows.push(cells);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Writes the table. In a terminal, it is made to fit.
    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        let has_text = |&index: &usize| self.texts(index).skip(1).any(|text| text.width() > 0);
        let used = (0..self.right_aligned.len()).filter(has_text);
        let Some(width) = out.width() else {
            let (columns, briefs): (Vec<_>, Vec<_>) =
                used.map(|index| self.unfitted(index, out.is_wide())).unzip();
            return self.write_block(out, &columns, &briefs);
        };
        let columns = Vec::from_iter(used.map(|index| self.column(index)));
        let Layout { blocks, left_out } = fit::lay_out(&columns, width);
        left_out.into_iter().for_each(|index| out.note_left_out(&self.rows[0][index].text));
        for (number, block) in blocks.iter().enumerate() {
            if number > 0 {
                writeln!(out)?;
            }
            let cut = |&(index, width): &(usize, usize)| fit::cut_apart(self.texts(index), width);
            let cuts = Vec::from_iter(block.iter().map(cut));
            if cuts.iter().any(|cuts| !cuts.is_empty()) {
                out.note_cut();
            }
            self.write_block(out, block, &cuts)?;
        }
        Ok(())
    }

    /// A column's heading, then its cells.
    fn texts(&self, index: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| &*row[index].text)
    }

    /// A column that need not fit: its index and width, and the brief texts that it shows.
    fn unfitted(&self, index: usize, is_wide: bool) -> ((usize, usize), BTreeMap<&str, String>) {
        let cells = self.rows.iter().map(|row| &row[index]).filter(|_| !is_wide);
        let briefs =
            BTreeMap::from_iter(cells.filter_map(|cell| Some((&*cell.text, cell.brief.clone()?))));
        let widths =
            self.texts(index).map(|text| briefs.get(text).map_or(text, |brief| brief).width());
        ((index, widths.filter(|&width| width <= MAX_ALIGNED).max().unwrap_or(0)), briefs)
    }

    fn column(&self, index: usize) -> Column {
        let (heading, is_text) = (&self.rows[0][index].text, !self.right_aligned[index]);
        let whole = self.texts(index).map(str::width).max().unwrap_or(0);
        let [readable, least] = [READABLE_TEXT, LEAST_TEXT].map(|letters| match is_text {
            true => self.texts(index).map(|text| fit::least_width(text, letters)).max(),
            false => None,
        });
        let rank = self.optional.iter().position(|optional| optional == heading);
        let [readable, least] = [readable, least].map(|width| width.unwrap_or(whole));
        Column { index, is_text, rank, whole, readable, least }
    }

    /// Writes the `columns`, each given as its index and width. `cuts` has their shortened texts.
    fn write_block(
        &self,
        out: &mut Output,
        columns: &[(usize, usize)],
        cuts: &[BTreeMap<&str, String>],
    ) -> io::Result<()> {
        for row in &self.rows {
            // Spaces are written only before text, so that no line ends in them.
            let mut pending_spaces = 0;
            for (place, &(index, width)) in columns.iter().enumerate() {
                let Cell { text, style, .. } = &row[index];
                let text = cuts.get(place).and_then(|cuts| cuts.get(&**text)).unwrap_or(text);
                let spare = width.saturating_sub(text.width());
                let before = if self.right_aligned[index] { spare } else { 0 };
                pending_spaces += before;
                if !text.is_empty() {
                    let text = out.paint(*style, text);
                    write!(out, "{}{text}", " ".repeat(std::mem::take(&mut pending_spaces)))?;
                }
                pending_spaces += spare - before + fit::GAP;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
