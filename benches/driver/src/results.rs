//! The `name value` lines that measured programs print.

use std::collections::HashMap;
use std::process::Command;

use anyhow::{Context, Result};
use harness::Samples;

use crate::process::output;

/// Each figure's values, over one or more runs. Asking for one that no run printed is a bug, and panics.
#[derive(Default)]
pub struct Figures(HashMap<String, Samples>);

impl Figures {
    /// The figures of one run of `command`.
    pub fn of(command: &mut Command) -> Result<Self> {
        let mut figures = Self::default();
        figures.add(&output(command)?)?;
        Ok(figures)
    }

    /// Adds the lines of another run.
    pub fn add(&mut self, lines: &str) -> Result<()> {
        for line in lines.lines() {
            let figure =
                line.split_once(' ').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) =
                figure.with_context(|| format!("`{line}` is not a name and a number"))?;
            self.0.entry(name.to_owned()).or_default().extend([value]);
        }
        Ok(())
    }

    pub fn samples(&self, name: &str) -> &Samples {
        self.0.get(name).unwrap_or_else(|| panic!("the program did not report `{name}`"))
    }

    /// The median over the runs of the figure `name`.
    pub fn get(&self, name: &str) -> f64 {
        self.samples(name).median()
    }

    /// The fastest batch of `contender` in any run.
    pub fn min(&self, contender: &str) -> f64 {
        self.samples(&format!("{contender}.min")).min()
    }

    /// The median batch of `contender` in the median run.
    pub fn median(&self, contender: &str) -> f64 {
        self.get(&format!("{contender}.median"))
    }

    /// The minimum of `contender` over that of the floor, which ran in the same processes.
    pub fn floors(&self, contender: &str) -> f64 {
        self.min(contender) / self.min("floor")
    }

    /// The cells of the minimum and the median of `contender`.
    pub fn cells(&self, contender: &str) -> [String; 2] {
        [self.min(contender), self.median(contender)].map(crate::table::number)
    }
}
