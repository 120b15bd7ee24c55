//! `rte enable`, `disable`, `pause` and `resume`

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use runtime_events::tools::{Control, Filter, LATE_FIELDS, glob_matches};

use crate::failure::{ExitCode, Failure, Result};
use crate::input::{files_named, pid_in};
use crate::term::units::counted;
use crate::term::{Escaped, Output, near_names, notice, style};

pub const SWITCH_EXAMPLES: &str = "\
Examples:
  rte disable 4711 'http.*'              Takes effect at each event's next probe
  rte disable 4711 '*,-db.query'         Everything but one event
  rte enable 4711 http.done 'cache.*'    `rte list 4711` shows the names and which are on";

pub const PAUSE_EXAMPLES: &str = "\
Examples:
  rte pause 4711    Keep the rings from being overwritten while you inspect them
  rte resume 4711   Record again; disabled events stay off";

#[derive(clap::Args)]
pub struct Target {
    /// The pid of a running process, or its ring file
    #[arg(value_name = "PID")]
    process: PathBuf,
}

#[derive(clap::Args)]
pub struct SwitchArgs {
    #[command(flatten)]
    target: Target,

    /// Event names; `*` matches any text, `?` matches one character, and `,-` starts an exclusion
    #[arg(value_name = "GLOB", required = true)]
    globs: Vec<String>,
}

impl Target {
    fn open(&self) -> Result<Vec<Control>> {
        if pid_in(&self.process).is_none() && self.process.is_dir() {
            return Err(Failure::usage(format_args!(
                "cannot control `{0}`: it is a folder; name one process, which `rte ps {0}` lists",
                self.process.display()
            )));
        }
        files_named(&self.process)?.iter().map(|file| Ok(Control::open(file)?)).collect()
    }
}

pub fn switch(args: SwitchArgs, enabled: bool) -> Result<ExitCode> {
    let mut files = Vec::new();
    for mut control in args.target.open()? {
        files.push((control.names()?, control));
    }
    let names = files.iter().flat_map(|(names, _)| names).cloned().collect();
    let globs = args.globs.join(",");
    let mut selected = select(&names, &globs, &args.target)?;
    let is_unasked = |name: &&String| {
        enabled
            && files.iter().any(|(_, control)| control.is_declared_disabled(name))
            && !Filter(&globs).enables(name, true)
    };
    let unasked: Vec<_> = selected.iter().copied().filter(is_unasked).collect();
    unasked.iter().for_each(|name| _ = selected.remove(name));
    // Otherwise a span that is enabled again after `disable '*'` would lack its late fields.
    selected.retain(|name| enabled || *name != LATE_FIELDS || Filter(&globs).enables(name, true));

    let mut changed = BTreeSet::new();
    for (names, control) in &mut files {
        for name in names.iter().filter(|name| selected.contains(name)) {
            if control.set_enabled(name, enabled)? {
                changed.insert(name.clone());
            }
        }
    }

    let mut out = Output::stdout();
    let state = if enabled { "enabled" } else { "disabled" };
    for name in selected {
        let already = if changed.contains(name) { "" } else { "already " };
        writeln!(out, "{already}{state} {}", out.paint(style::NAME, Escaped(name)))?;
    }
    out.finish()?;
    if let Some(example) = unasked.first() {
        let events = counted(unasked.len() as u64, "event");
        notice::note(format_args!(
            "`{globs}` passes over {events} declared `disabled`; name one, as in `{example}`, or \
             write '**' for all"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the names that `globs` selects. Every glob must match, so that a typo changes nothing.
fn select<'a>(
    names: &'a BTreeSet<String>,
    globs: &str,
    target: &Target,
) -> Result<BTreeSet<&'a String>> {
    let list = format!("`rte list {}` shows the events", target.process.display());
    let filter = Filter(globs);
    for (_, glob) in filter.rules() {
        if !names.iter().any(|name| glob_matches(glob, name)) {
            let suggestion = near_names::explain_glob(glob, names.iter().map(String::as_str));
            let next_step = suggestion.unwrap_or(list);
            return Err(Failure::new(format_args!("no event matches `{glob}`; {next_step}")));
        }
    }
    let selected: BTreeSet<_> = names.iter().filter(|name| filter.includes(name)).collect();
    if selected.is_empty() || filter.rules().next().is_none() {
        return Err(Failure::new(format_args!("`{globs}` selects no event; {list}")));
    }
    Ok(selected)
}

pub fn pause(target: Target, paused: bool) -> Result<ExitCode> {
    let mut changed = false;
    for mut control in target.open()? {
        changed |= control.set_paused(paused)?;
    }
    let message = match (paused, changed) {
        (true, true) => "paused",
        (true, false) => "already paused",
        (false, true) => "resumed",
        (false, false) => "already recording",
    };
    let mut out = Output::stdout();
    writeln!(out, "{message}")?;
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
