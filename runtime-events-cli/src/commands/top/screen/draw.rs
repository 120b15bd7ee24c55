//! Draws the whole view: a header, the panes, and the keys.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use runtime_events_analysis::stack::ProcessState;
use runtime_events_analysis::top::{ProcessSummary, Report};

use super::controls::{Controls, OUTPUT, PANES};
use super::grid;
use crate::commands::top::panes::{self, Pane, TABLES};
use crate::term::units::{counted, duration, percent};
use crate::term::{Escaped, process_title};

/// The most lines that the output takes from the other panes, unless it has the focus.
const OUTPUT_LINES: usize = 6;
/// The key hints, most important first. A narrow screen omits the last ones.
const KEYS: &[(&str, &str)] = &[
    ("q", "quit"),
    ("/", "filter"),
    ("←→", "sort"),
    ("tab", "pane"),
    ("↑↓", "scroll"),
    ("w", "window"),
    ("z", "zoom"),
    ("p", "freeze"),
    ("r", "reverse"),
];

type PerPane = [usize; PANES];

/// Everything that the view shows.
#[derive(Default)]
pub struct ViewData {
    pub summary: ProcessSummary,
    pub tables: Option<(Report, [Pane; TABLES])>,
    /// The captured output, escaped.
    pub output: VecDeque<String>,
}

pub fn draw(frame: &mut Frame<'_>, data: &ViewData, controls: &mut Controls, is_colored: bool) {
    let (mut area, buffer) = (frame.area(), frame.buffer_mut());
    header(data, controls).render(take_rows(&mut area, 1), buffer);
    let rows = usize::from(area.height);
    let body = take_rows(&mut area, rows.saturating_sub(1));
    footer(controls, area.width.into()).render(area, buffer);
    draw_panes(body, buffer, data, controls);
    if !is_colored {
        buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
}

/// Removes up to `rows` rows from the top of `area`, and returns them.
pub fn take_rows(area: &mut Rect, rows: usize) -> Rect {
    let taken = Rect { height: rows.min(area.height.into()) as u16, ..*area };
    area.y = taken.bottom();
    area.height -= taken.height;
    taken
}

fn header(data: &ViewData, controls: &Controls) -> Line<'static> {
    let ProcessSummary { process, processes, running, loss, .. } = &data.summary;
    let count = |count: &usize| counted(*count as u64, "process").bold();
    let mut parts = match process {
        None => vec!["waiting for a process".bold()],
        Some(_) if *running > 1 => vec![count(running), "running".green()],
        Some(_) if *running == 0 && *processes > 1 => vec![count(processes), "ended".yellow()],
        Some(process) => {
            let title = Escaped(process_title(&process.program, process.pid));
            vec![title.to_string().bold(), state(&data.summary)]
        }
    };
    parts.extend(controls.is_frozen.then(|| "view frozen".yellow().reversed()));
    let report = data.tables.as_ref().map(|(report, _)| report);
    let (lost, words) =
        (loss.fell_behind + loss.damaged, loss.words_fell_behind + loss.words_damaged);
    let recent =
        report.and_then(|report| panes::loss(report.lost, report.lost_words, report.dropped));
    parts.push(match (recent, panes::loss(lost, words, loss.dropped())) {
        (Some(recent), _) => recent.red().bold(),
        (None, _) if report.is_some_and(|report| report.partial) => "partly overwritten".yellow(),
        (None, Some(earlier)) => format!("earlier {earlier}").yellow(),
        (None, None) => "no loss".into(),
    });
    if let Some(report) = report {
        let (rate, length) = (panes::rate_text(report.rate), duration(report.length_ns));
        parts.push(format!("{rate} records/s over {length}").into());
        let lacking = report.profile.as_ref().filter(|profile| profile.unsampled_ns > 0);
        let share = lacking.map(|profile| percent(profile.unsampled_ns, profile.self_ns));
        parts.extend(share.map(|share| format!("{share} of self time unsampled").into()));
        if report.profile.as_ref().is_some_and(|profile| profile.brief_threads > 0) {
            parts.push("brief threads may skew shares: try --stack-period 1ms".into());
        }
        parts.extend(panes::clock(report).map(|clock| format!("to {clock}").dim()));
    }
    parts.into_iter().flat_map(|part| [part, "  ".into()]).collect()
}

fn state(summary: &ProcessSummary) -> Span<'static> {
    match ProcessState::of(&summary.status).name() {
        _ if summary.status.alive && summary.is_recorded => "recorded".into(),
        name @ "running" => name.green(),
        name @ ("paused" | "exited") => name.yellow(),
        name => name.red(),
    }
}

fn footer(controls: &Controls, width: usize) -> Line<'static> {
    let (mut line, mut keys) = (Line::default(), KEYS.to_vec());
    if controls.is_typing || !controls.filter.is_empty() {
        line.extend(["filter: ".bold(), Escaped(&controls.filter).to_string().yellow()]);
        line.extend([if controls.is_typing { " ".reversed() } else { " ".into() }, " ".into()]);
        keys.insert(1, ("esc", "clear"));
    }
    if controls.is_typing {
        keys = vec![("enter", "keep"), ("esc", "clear"), ("", "text, or globs: db.*,-db.ping")];
    }
    for (key, action) in keys {
        let hint = [key.cyan().bold(), format!(" {action}  ").into()];
        if line.width() + hint[0].width() + hint[1].width() > width + 2 {
            break;
        }
        line.extend(hint);
    }
    line
}

fn draw_panes(mut area: Rect, buffer: &mut Buffer, data: &ViewData, controls: &mut Controls) {
    // A tall screen has a blank line between panes.
    let gap = usize::from(area.height >= 18);
    take_rows(&mut area, gap);
    let tables = data.tables.as_ref().map_or(&[][..], |(_, panes)| panes);
    let rows: Vec<_> =
        tables.iter().enumerate().map(|(at, pane)| controls.visible_rows(at, pane)).collect();
    let output: Vec<_> = data.output.iter().filter(|line| controls.matches(line)).collect();
    let mut lengths = [0; PANES];
    rows.iter().zip(&mut lengths).for_each(|(rows, length)| *length = rows.len());
    lengths[OUTPUT] = output.len();
    controls.panes.iter_mut().zip(lengths).for_each(|(pane, length)| pane.exists = length > 0);
    if rows.iter().all(Vec::is_empty) {
        let text = match &data.tables {
            Some(_) if !controls.filter.is_empty() => "No name matches the filter.",
            _ => {
                "No records yet. With `tracing`, use a filter on each layer: a global one may hide all spans."
            }
        };
        text.dim().render(take_rows(&mut area, 1 + gap), buffer);
    } else if lengths[controls.focus] == 0 {
        controls.move_focus(1);
    }
    if controls.focus != OUTPUT {
        lengths[OUTPUT] = lengths[OUTPUT].min(OUTPUT_LINES);
    }
    let heights = pane_heights(area.height.into(), gap, lengths, controls);
    for (index, height) in heights.into_iter().enumerate().filter(|&(_, height)| height > 0) {
        let (place, has_focus) = (take_rows(&mut area, height), controls.focus == index);
        let pane = &mut controls.panes[index];
        match tables.get(index) {
            Some(table) => grid::draw_table(place, buffer, table, &rows[index], pane, has_focus),
            None => grid::draw_lines(place, buffer, &output, pane, has_focus),
        }
        take_rows(&mut area, gap);
    }
}

/// The height of each pane. Rows go round-robin, from the focused pane, to panes that need more.
fn pane_heights(height: usize, gap: usize, lengths: PerPane, controls: &Controls) -> PerPane {
    let (mut heights, mut room) = ([0; PANES], height + gap);
    let shown = if controls.is_zoomed { 1 } else { PANES };
    let panes = (0..shown).map(|offset| (controls.focus + offset) % PANES);
    for row in 0..height {
        for pane in panes.clone().filter(|&pane| row < lengths[pane]) {
            // A pane's first row comes with its heading.
            let (rows, cost) = if heights[pane] == 0 { (2, 2 + gap) } else { (1, 1) };
            if cost <= room {
                heights[pane] += rows;
                room -= cost;
            }
        }
    }
    heights
}
