//! Warns about globs that match no event, in `--filter` or in the filter that a program started with.

use std::collections::{BTreeMap, BTreeSet};

use runtime_events::tools::{Filter, LATE_FIELDS, Reader, Runtime, StartFilter, glob_matches};

use crate::term::{near_names, notice, process_title};

/// Bounds the memory of a command that follows processes for days.
const MAX_NAMES: usize = 1 << 16;
const LIST_ADVICE: &str = "`rte list` shows the names of the events";

/// The events of some processes. Programs often share a filter, of which each matches a part.
#[derive(Default)]
struct Events {
    names: BTreeSet<String>,
    has_enabled: bool,
    /// The first of the processes.
    title: String,
    reported: BTreeSet<String>,
}

#[derive(Default)]
pub struct FilterCheck {
    /// The value of `--filter`, and the events of all processes.
    flag: Option<(String, Events)>,
    by_start_filter: BTreeMap<StartFilter, Events>,
}

impl FilterCheck {
    pub fn new(flag: Option<String>) -> Self {
        Self { flag: flag.map(|globs| (globs, Events::default())), ..Self::default() }
    }

    /// Notes the events that a process has now.
    pub fn add(&mut self, process: usize, reader: &mut Reader) {
        let info = reader.processes()[process].info().clone();
        // `rte` passes `--filter` to a program that it launches.
        let is_flag = self.flag.as_ref().is_some_and(|(globs, _)| *globs == info.filter.globs);
        let of_start_filter = (!info.filter.globs.is_empty() && !is_flag)
            .then(|| self.by_start_filter.entry(info.filter.clone()).or_default());
        let of_flag = self.flag.as_mut().map(|(_, events)| events);
        for events in of_start_filter.into_iter().chain(of_flag) {
            // A file that cannot be read is reported when its records are read.
            let catalog = reader.catalog(process).unwrap_or_default();
            // Late fields are on under any filter, but are written only with their spans.
            let mut others = catalog.iter().filter(|event| event.name != LATE_FIELDS);
            events.has_enabled |= others.any(|event| event.enabled != Some(false));
            events.add(catalog.iter().map(|event| event.name.as_str()));
            if info.runtime == Runtime::Ocaml {
                events.add(info.numbering.phase_names().chain(info.numbering.counter_names()));
            }
            if events.title.is_empty() {
                events.title = process_title(&info.program, info.pid).to_string();
            }
        }
    }

    /// Warns about the programs' own filters. While the programs may yet register events, warns
    /// only of a filter that has a likely mistake and leaves nothing on.
    pub fn report_start_filters(&mut self, may_register_more: bool) {
        for (StartFilter { globs, is_variable }, events) in &mut self.by_start_filter {
            let setting = if *is_variable { "RUNTIME_EVENTS_FILTER" } else { "`Config::filter`" };
            let source = format!("{setting} of {}", events.title);
            let filter = Filter(globs);
            let selects_nothing =
                !events.has_enabled && !events.names.iter().any(|name| filter.includes(name));
            let effect = if selects_nothing { ", so every event is off" } else { "" };
            let unmatched = unmatched(globs, &events.names);
            let mut problems = Vec::new();
            for &(included, glob, ref mistake) in &unmatched {
                let is_certain = selects_nothing && mistake.is_some();
                if is_certain || !may_register_more && (included || mistake.is_some()) {
                    let advice = mistake.as_deref().unwrap_or(LIST_ADVICE);
                    problems
                        .push(format!("has `{glob}`, which matches no event{effect}; {advice}"));
                }
            }
            let is_undone = unmatched.is_empty() && filter.rules().any(|(included, _)| included);
            if selects_nothing && is_undone && !may_register_more {
                problems.push(format!(
                    "is `{globs}`{effect}; the last match wins, so put the exclusions first"
                ));
            }
            for problem in problems {
                if events.reported.insert(problem.clone()) {
                    notice::warning(format_args!("{source} {problem}"));
                }
            }
        }
    }

    /// Whether `--filter` selects any event that a process has declared.
    pub fn selects_an_event(&self) -> bool {
        self.flag.as_ref().is_some_and(|(globs, events)| {
            events
                .names
                .iter()
                .any(|name| name != LATE_FIELDS && Filter(globs).enables(name, false))
        })
    }

    /// Warns about `--filter`. `seen` has further names. `none_of` is the noun for what the
    /// command reads, if the filter let nothing through.
    pub fn report_flag<'a>(&mut self, seen: impl Iterator<Item = &'a str>, none_of: Option<&str>) {
        let Some((globs, events)) = &mut self.flag else { return };
        events.add(seen);
        let mistakes = mistakes(globs, &events.names);
        if let Some(noun) = none_of {
            let advice = if mistakes.is_empty() { LIST_ADVICE.into() } else { mistakes.join("; ") };
            return notice::warning(format_args!("`--filter` matched no {noun}; {advice}"));
        }
        for mistake in mistakes {
            notice::warning(format_args!("in `--filter`, {mistake}"));
        }
    }
}

/// Describes each glob that matches none of `names` because of a likely mistake.
fn mistakes(globs: &str, names: &BTreeSet<String>) -> Vec<String> {
    let describe = |(_, glob, mistake): (_, _, Option<String>)| {
        Some(format!("`{glob}` is no event's name; {}", mistake?))
    };
    unmatched(globs, names).into_iter().filter_map(describe).collect()
}

/// Each glob that matches no name: whether it is an inclusion, the glob, and the likely mistake.
fn unmatched<'a>(globs: &'a str, names: &BTreeSet<String>) -> Vec<(bool, &'a str, Option<String>)> {
    let names = || names.iter().map(String::as_str);
    let rules = Filter(globs).rules();
    let unmatched = rules.filter(|(_, glob)| !names().any(|name| glob_matches(glob, name)));
    unmatched
        .map(|(included, glob)| (included, glob, near_names::explain_glob(glob, names())))
        .collect()
}

impl Events {
    fn add<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let room = MAX_NAMES.saturating_sub(self.names.len());
        let new: Vec<_> = names.filter(|name| !self.names.contains(*name)).take(room).collect();
        self.names.extend(new.into_iter().map(String::from));
    }
}
