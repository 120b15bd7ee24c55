//! The `name value` lines that measured programs print.

use std::collections::HashMap;
use std::process::Command;

use anyhow::{Context, Result};
use harness::Samples;

use crate::process::output;

/// The values printed under each name, over one or more runs. Looking up an unknown name panics.
#[derive(Default)]
pub struct Results(HashMap<String, Samples>);

impl Results {
    /// Runs `command` once and collects its results.
    pub fn of(command: &mut Command) -> Result<Self> {
        let mut results = Self::default();
        results.add(&output(command)?)?;
        Ok(results)
    }

    /// Adds the lines of another run.
    pub fn add(&mut self, lines: &str) -> Result<()> {
        for line in lines.lines() {
            let parsed =
                line.split_once(' ').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) =
                parsed.with_context(|| format!("`{line}` is not a name and a number"))?;
            self.0.entry(name.to_owned()).or_default().extend([value]);
        }
        Ok(())
    }

    pub fn samples(&self, name: &str) -> &Samples {
        self.0.get(name).unwrap_or_else(|| panic!("the program did not report `{name}`"))
    }

    /// The median of `name` over all runs.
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

    /// The fastest batch of `contender` as a multiple of the floor's in the same processes.
    pub fn floors(&self, contender: &str) -> f64 {
        self.min(contender) / self.min("floor")
    }

    /// Table cells for the minimum and the median of `contender`.
    pub fn cells(&self, contender: &str) -> [String; 2] {
        [self.min(contender), self.median(contender)].map(crate::table::number)
    }
}
