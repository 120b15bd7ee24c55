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
use crate::commands::top::panes;
use crate::commands::top::panes::Pane;
use crate::term::units::{counted, duration};
use crate::term::{Escaped, process_title};

/// The most lines that the output takes from the other panes, unless it has the focus.
const OUTPUT_LINES: usize = 6;
/// In the order in which a narrow screen keeps them.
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

/// All that there is to show.
#[derive(Default)]
pub struct Scene {
    pub summary: ProcessSummary,
    pub figures: Option<(Report, [Pane; 3])>,
    /// Escaped.
    pub output: VecDeque<String>,
}

pub fn draw(frame: &mut Frame<'_>, scene: &Scene, controls: &mut Controls, is_colored: bool) {
    let (mut area, buffer) = (frame.area(), frame.buffer_mut());
    header(scene, controls).render(take_rows(&mut area, 1), buffer);
    let rows = usize::from(area.height);
    let mut body = take_rows(&mut area, rows.saturating_sub(1));
    footer(controls, area.width.into()).render(area, buffer);
    // A roomy screen sets the panes apart.
    let gap = usize::from(body.height >= 18);
    take_rows(&mut body, gap);
    draw_panes(body, gap, buffer, scene, controls);
    if !is_colored {
        buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
}

/// Splits rows off the top of `area`, as many as it has.
pub fn take_rows(area: &mut Rect, rows: usize) -> Rect {
    let taken = Rect { height: rows.min(area.height.into()) as u16, ..*area };
    (area.y, area.height) = (taken.bottom(), area.height - taken.height);
    taken
}

fn header(scene: &Scene, controls: &Controls) -> Line<'static> {
    let ProcessSummary { process, processes, running, loss, .. } = &scene.summary;
    let mut parts = match process {
        None => vec!["waiting for a process".bold()],
        Some(_) if *running > 1 || *running == 0 && *processes > 1 => {
            let state = if *running > 0 { "running".green() } else { "ended".yellow() };
            let shown = if *running > 0 { running } else { processes };
            vec![counted(*shown as u64, "process").bold(), state]
        }
        Some(process) => {
            let title = Escaped(process_title(&process.program, process.pid));
            vec![title.to_string().bold(), state(&scene.summary)]
        }
    };
    parts.extend(controls.is_frozen.then(|| "view frozen".yellow().reversed()));
    let report = scene.figures.as_ref().map(|(report, _)| report);
    let (lost, words) =
        (loss.fell_behind + loss.damaged, loss.words_fell_behind + loss.words_damaged);
    let recent = report.and_then(|it| panes::loss(it.lost, it.lost_words, it.dropped));
    parts.push(match (recent, panes::loss(lost, words, loss.dropped())) {
        (Some(recent), _) => recent.red().bold(),
        (None, _) if report.is_some_and(|it| it.partial) => "partly overwritten".yellow(),
        (None, Some(earlier)) => format!("earlier {earlier}").yellow(),
        (None, None) => "no loss".into(),
    });
    if let Some(report) = report {
        let (rate, length) = (panes::rate_text(report.rate), duration(report.length_ns));
        parts.push(format!("{rate} records/s over {length}").into());
        parts.extend(panes::clock(report).map(|clock| format!("to {clock}").dim()));
    }
    parts.into_iter().flat_map(|part| [part, "  ".into()]).collect()
}

fn state(summary: &ProcessSummary) -> Span<'static> {
    match ProcessState::of(&summary.status).name() {
        _ if summary.status.alive && summary.is_recorded => "recorded".into(),
        word @ "running" => word.green(),
        word @ ("paused" | "exited") => word.yellow(),
        word => word.red(),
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

fn draw_panes(
    mut area: Rect,
    gap: usize,
    buffer: &mut Buffer,
    scene: &Scene,
    controls: &mut Controls,
) {
    let tables = scene.figures.as_ref().map_or(&[][..], |(_, panes)| panes);
    let rows: Vec<_> = tables.iter().enumerate().map(|(at, it)| controls.arrange(at, it)).collect();
    let output: Vec<_> = scene.output.iter().filter(|line| controls.admits(line)).collect();
    let mut lengths = [0; PANES];
    rows.iter().zip(&mut lengths).for_each(|(rows, length)| *length = rows.len());
    lengths[OUTPUT] = output.len();
    controls.panes.iter_mut().zip(lengths).for_each(|(pane, length)| pane.exists = length > 0);
    if rows.iter().all(Vec::is_empty) {
        let text = match &scene.figures {
            Some(_) if !controls.filter.is_empty() => "No name matches the filter.",
            _ => "No records yet.",
        };
        text.dim().render(take_rows(&mut area, 1 + gap), buffer);
    } else if lengths[controls.focus] == 0 {
        controls.move_focus(1);
    }
    if controls.focus != OUTPUT {
        lengths[OUTPUT] = lengths[OUTPUT].min(OUTPUT_LINES);
    }
    let heights = share(area.height.into(), gap, lengths, controls);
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

/// Deals out the screen's rows in turn, starting at the focus, to the panes that have more to show.
fn share(
    height: usize,
    gap: usize,
    lengths: [usize; PANES],
    controls: &Controls,
) -> [usize; PANES] {
    let (mut heights, mut room) = ([0; PANES], height + gap);
    let panes =
        (0..if controls.is_zoomed { 1 } else { PANES }).map(|it| (controls.focus + it) % PANES);
    for row in 0..height {
        for pane in panes.clone().filter(|&pane| row < lengths[pane]) {
            // A pane's first row comes with its heading.
            let (rows, cost) = if heights[pane] == 0 { (2, 2 + gap) } else { (1, 1) };
            if cost <= room {
                (heights[pane], room) = (heights[pane] + rows, room - cost);
            }
        }
    }
    heights
}
