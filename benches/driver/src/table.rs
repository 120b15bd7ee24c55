//! Markdown tables of figures beside their targets.

use std::fmt;

/// A figure with two decimals, or none once they would be noise.
pub fn number(value: f64) -> String {
    format!("{value:.*}", if value.abs() < 100.0 { 2 } else { 0 })
}

/// A target, and whether the figure in its row met it.
pub struct Verdict {
    target: String,
    result: String,
}

impl Verdict {
    pub fn new(target: impl Into<String>, result: impl Into<String>) -> Self {
        Self { target: target.into(), result: result.into() }
    }

    /// For a figure that is only reported.
    pub fn none() -> Self {
        Self::new("", "")
    }

    pub fn of(target: impl Into<String>, met: bool) -> Self {
        Self::new(target, if met { "met" } else { "MISSED" })
    }

    pub fn at_most(value: f64, limit: f64, unit: &str) -> Self {
        Self::by_shortfall(format!("at most {limit} {unit}"), value - limit)
    }

    pub fn at_least(value: f64, limit: f64, unit: &str) -> Self {
        Self::by_shortfall(format!("at least {limit} {unit}"), limit - value)
    }

    fn by_shortfall(target: String, shortfall: f64) -> Self {
        if shortfall <= 0.0 {
            Self::of(target, true)
        } else {
            Self::new(target, format!("MISSED by {}", number(shortfall)))
        }
    }
}

/// Rows of a label, `FIGURES` figures and a verdict.
pub struct Table<const FIGURES: usize> {
    title: String,
    rows: Vec<Vec<String>>,
}

impl<const FIGURES: usize> Table<FIGURES> {
    pub fn new(title: impl Into<String>, headings: [&str; FIGURES]) -> Self {
        let mut table = Self { title: title.into(), rows: Vec::new() };
        table.row("", headings.map(String::from), Verdict::new("target", "result"));
        table
    }

    pub fn row(&mut self, label: impl Into<String>, figures: [String; FIGURES], verdict: Verdict) {
        self.rows.push(
            [label.into()]
                .into_iter()
                .chain(figures)
                .chain([verdict.target, verdict.result])
                .collect(),
        );
    }
}

impl<const FIGURES: usize> fmt::Display for Table<FIGURES> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_figure = |column| (1..=FIGURES).contains(&column);
        let has_targets = self.rows[1..].iter().any(|row| !row[FIGURES + 1].is_empty());
        let widths: Vec<usize> = (0..FIGURES + if has_targets { 3 } else { 1 })
            .map(|column| {
                self.rows.iter().map(|row| row[column].chars().count()).fold(2, usize::max)
            })
            .collect();
        writeln!(out, "### {}\n", self.title)?;
        for (index, row) in self.rows.iter().enumerate() {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                if is_figure(column) {
                    write!(out, "| {cell:>width$} ")
                } else {
                    write!(out, "| {cell:width$} ")
                }?;
            }
            writeln!(out, "|")?;
            if index == 0 {
                for (column, width) in widths.iter().enumerate() {
                    write!(out, "|-{:-<width$}{}", "", if is_figure(column) { ':' } else { '-' })?;
                }
                writeln!(out, "|")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict;

    #[test]
    fn a_target_is_met_up_to_its_limit_and_never_by_a_missing_figure() {
        assert_eq!(Verdict::at_most(1.25, 1.25, "floors").result, "met");
        assert_eq!(Verdict::at_most(1.5, 1.25, "floors").result, "MISSED by 0.25");
        assert_eq!(Verdict::at_least(8.0, 10.0, "times").result, "MISSED by 2.00");
        assert_ne!(Verdict::at_most(f64::NAN, 1.0, "floors").result, "met");
    }
}
