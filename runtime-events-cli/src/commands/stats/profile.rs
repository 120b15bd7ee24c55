//! Prints where the stack samples say that the time went.

use std::io::{self, Write};

use runtime_events_analysis::explain::phrases::state;
use runtime_events_analysis::profile::{NoFunction, Profile, Unsampled};
use runtime_events_analysis::stats::Report;

use crate::term::units::{count, counted, duration, percent};
use crate::term::{Cell, Output, Table, style};

const MAX_ROWS: usize = 10;
const MAX_IDLE_ROWS: usize = 2;

pub fn write(out: &mut Output, report: &Report) -> io::Result<()> {
    let Some(profile) = &report.profile else { return Ok(()) };
    let rows = profile.heaviest(MAX_ROWS, MAX_IDLE_ROWS);
    let mut table =
        Table::new(&["sampled span", "state", ">time", ">of span", ">samples", "function", "in"])
            .optional(&["samples"]);
    for row in &rows {
        let hotspot = &row.hotspot;
        table.row([
            Cell::styled(
                if row.span.is_some() { style::NAME } else { style::FAINT },
                row.span_label(),
            ),
            state(hotspot.state).into(),
            duration(hotspot.ns).into(),
            format!("{:.0}%", hotspot.share * 100.0).into(),
            count(hotspot.samples).into(),
            hotspot.function_label().into(),
            hotspot.callee_label().into(),
        ]);
    }
    if !table.is_empty() {
        writeln!(out)?;
        table.write(out)?;
    }
    writeln!(out)?;
    let shown_ns: u64 = rows.iter().map(|row| row.hotspot.ns).fold(0, u64::saturating_add);
    if shown_ns < profile.sampled_ns {
        let rest = percent(profile.sampled_ns - shown_ns, profile.sampled_ns);
        writeln!(out, "Smaller rows have another {rest} of the sampled time.")?;
    }
    if report.before_samples_ns > report.history_ns / 10 {
        let before = duration(report.before_samples_ns);
        writeln!(out, "The table leaves out the {before} before sampling began.")?;
    }
    writeln!(out, "{}", summary(profile))?;
    if let Some(skew) = profile.skew() {
        writeln!(out, "{skew}.")?;
    }
    let is_lacking = profile.samples == 0 || profile.unsampled_ns > profile.self_ns / 5;
    // The remedy for brief threads is given above, and is worth trying before a privilege.
    let is_open = |reason: &&Unsampled| {
        profile.brief_threads == 0 || !matches!(reason, Unsampled::Kernel | Unsampled::BriefThreads)
    };
    let open = profile.unsampled_reasons.iter().filter(is_open);
    let rights = open.filter_map(|reason| reason.remedy());
    let lacks = |why: &NoFunction| {
        let unnamed =
            rows.iter().filter(|row| !row.may_be_idle && row.hotspot.no_function == Some(*why));
        unnamed.map(|row| row.hotspot.ns).fold(0, u64::saturating_add)
            > profile.sampled_ns.min(profile.self_ns) / 10
    };
    let names = [NoFunction::Stripped, NoFunction::NotOnStack].into_iter().filter(lacks);
    let mut remedies = rights.filter(|_| is_lacking).chain(names.filter_map(NoFunction::remedy));
    remedies.try_for_each(|remedy| writeln!(out, "  {}", out.paint(style::FAINT, remedy)))
}

fn summary(profile: &Profile) -> String {
    let (samples, time) = (counted(profile.samples, "stack sample"), duration(profile.sampled_ns));
    match (profile.samples, profile.unsampled()) {
        (0, Some(unsampled)) => format!("No stack was sampled. {unsampled}."),
        (0, None) => "No stack was sampled. A thread must run or block for some milliseconds to get a sample.".into(),
        (_, Some(unsampled)) => format!("{samples}, standing for {time}. {unsampled}."),
        (_, None) => format!("{samples}, standing for {time}."),
    }
}
