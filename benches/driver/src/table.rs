//! Markdown tables of measurements.

use std::fmt;

/// Formats a measurement with two decimals, or with none from 100 up, where they would be noise.
pub fn number(value: f64) -> String {
    format!("{value:.*}", if value.abs() < 100.0 { 2 } else { 0 })
}

/// A table in which each row has a label and `COLUMNS` values.
pub struct Table<const COLUMNS: usize> {
    title: String,
    rows: Vec<Vec<String>>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(title: impl Into<String>, headings: [&str; COLUMNS]) -> Self {
        let mut table = Self { title: title.into(), rows: Vec::new() };
        table.row("", headings.map(String::from));
        table
    }

    pub fn row(&mut self, label: impl Into<String>, values: [String; COLUMNS]) {
        self.rows.push([label.into()].into_iter().chain(values).collect());
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<usize> = (0..=COLUMNS)
            .map(|column| {
                self.rows.iter().map(|row| row[column].chars().count()).fold(2, usize::max)
            })
            .collect();
        writeln!(out, "### {}\n", self.title)?;
        for (index, row) in self.rows.iter().enumerate() {
            write!(out, "| {:1$} ", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(out, "| {cell:>width$} ")?;
            }
            writeln!(out, "|")?;
            if index == 0 {
                for (column, width) in widths.iter().enumerate() {
                    write!(out, "|-{:-<width$}{}", "", if column == 0 { '-' } else { ':' })?;
                }
                writeln!(out, "|")?;
            }
        }
        Ok(())
    }
}
