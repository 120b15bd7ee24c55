//! The flags that choose the rows of `rte stats`: `--by`, `--tree` and `--top`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use runtime_events_analysis::stats::{Report, split};
use serde::Serialize;

use super::require::Checked;
use crate::commands::by_field;
use crate::failure::{Failure, Result};
use crate::input::Condition;
use crate::term::units::counted;
use crate::term::{Output, json};

/// How many values of a span get a row, by default and at most.
const DEFAULT_VALUES: usize = 20;
pub const MAX_VALUES: usize = 1000;

#[derive(clap::Args)]
pub struct RowArgs {
    /// Divide each span and event by a field, its own or that of a span around it: up to 20
    /// values, and one row for the rest
    #[arg(long, value_name = "FIELD", value_parser = by_field::field)]
    pub by: Option<Condition>,

    /// Show spans as a call tree, with a row for each path
    #[arg(long)]
    pub tree: bool,

    /// Show only the first N rows of each table; with --by, also up to N values of each
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
}

impl RowArgs {
    pub fn top(&self) -> Option<usize> {
        self.top.map(|top| top as usize)
    }

    pub fn max_values(&self) -> usize {
        self.top().map_or(DEFAULT_VALUES, |top| top.min(MAX_VALUES))
    }

    pub fn check_for_lifetime(&self) -> Result {
        if let Some(Condition { field, .. }) = &self.by {
            return Err(Failure::usage(format_args!(
                "cannot divide `--lifetime` by `{field}`: the program divides its totals as it \
                 runs; start it with RUNTIME_EVENTS_HISTORY_KEY={field} and leave out `--by`, or \
                 leave out `--lifetime`"
            )));
        }
        if self.tree {
            return Err(Failure::usage(
                "cannot show `--lifetime` as a tree: the totals do not say which span called \
                 which; leave out either `--lifetime` or `--tree`",
            ));
        }
        Ok(())
    }
}

/// Says how many of `all` rows are past the first `top`, if any are.
pub fn write_left_out(out: &mut Output, noun: &str, all: usize, top: usize) -> io::Result<()> {
    match all.saturating_sub(top) as u64 {
        0 => Ok(()),
        more => {
            let more = counted(more, &format!("more {noun}"));
            writeln!(out, "{more} left out; `--top {all}` shows all.")
        }
    }
}

/// By the key of a list in JSON, how many rows `--top` has left out of it.
#[derive(Default, Serialize)]
pub struct LeftOut {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    left_out: BTreeMap<&'static str, usize>,
}

impl LeftOut {
    /// Keeps the first `top` of `rows`.
    pub fn cut<T>(&mut self, key: &'static str, rows: &mut Vec<T>, top: usize) {
        self.left_out.extend((rows.len() > top).then(|| (key, rows.len() - top)));
        rows.truncate(top);
    }
}

/// One JSON object with the keys of both.
#[derive(Serialize)]
pub struct Joined<A, B> {
    #[serde(flatten)]
    pub first: A,
    #[serde(flatten)]
    pub more: B,
}

pub fn write_json(
    out: &mut Output,
    mut report: Report,
    mut parts: split::Report,
    checked: &Checked,
    top: Option<usize>,
) -> io::Result<()> {
    let (mut left_out, top) = (LeftOut::default(), top.unwrap_or(usize::MAX));
    left_out.cut("spans", &mut report.spans, top);
    left_out.cut("counters", &mut report.counters, top);
    left_out.cut("histograms", &mut report.histograms, top);
    left_out.cut("events", &mut report.events, top);
    if let Some(by) = parts.by.as_mut().filter(|_| !left_out.left_out.is_empty()) {
        let names = BTreeSet::from_iter(report.spans.iter().map(|row| &row.name));
        by.spans.retain(|row| names.contains(&row.name));
        let names = BTreeSet::from_iter(report.events.iter().map(|row| &row.name));
        by.events.retain(|row| names.contains(&row.name));
    }
    if let Some(tree) = &mut parts.tree {
        left_out.left_out.extend((tree.len() > top).then(|| ("tree", tree.len() - top)));
        tree.retain(|path| path.rank < top);
    }
    let more = Joined { first: parts, more: Joined { first: left_out, more: checked } };
    json::write_line(out, &Joined { first: report, more })
}
