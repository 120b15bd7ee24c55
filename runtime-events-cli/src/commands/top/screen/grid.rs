//! Draws one pane, with as many of its columns as fit.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::controls::PaneControls;
use super::draw::take_rows;
use crate::commands::top::panes::{Figure, Pane};

const SPACING: usize = 2;
/// Wide enough for most figures, so that columns hold still as they change.
const NUMBER_WIDTH: usize = 7;
/// Names and stacks are shortened down to this before a column is left out.
const TEXT_WIDTH: usize = 20;
const SERIES_WIDTH: usize = 12;
/// A full block would touch the row above.
const BARS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];

/// A column that is shown.
struct Slot<'a> {
    column: usize,
    sample: &'a Figure,
    width: usize,
    full_width: usize,
}

pub fn draw_table(
    mut area: Rect,
    buffer: &mut Buffer,
    pane: &Pane,
    rows: &[&[Figure]],
    controls: &mut PaneControls,
    has_focus: bool,
) {
    let heading = take_rows(&mut area, 1);
    let hidden = settle_scroll(controls, rows.len(), area);
    let position = (hidden > 0).then(|| position(controls.scroll, controls.page, rows.len()));
    let title = format!("{}{}", pane.columns[0].heading, position.unwrap_or_default());
    let slots = fit(pane, title.width(), controls.sort, area.width.into());
    let sortable =
        slots.iter().filter(|it| !matches!(it.sample, Figure::Series(_) | Figure::Stack(_)));
    controls.sortable = sortable.map(|slot| slot.column).collect();
    buffer.set_style(heading, heading_style(has_focus));
    let mut x = area.x;
    for &Slot { column, sample, width, .. } in &slots {
        let place = |row: Rect| Rect { x, width: width as u16, ..row }.intersection(row);
        let text = if column == 0 { &title } else { pane.columns[column].heading };
        let mark = match column == controls.sort {
            true if controls.is_reversed == (column == 0) => "▼",
            true => "▲",
            false => "",
        };
        match sample {
            Figure::Name(_) | Figure::Stack(_) => Line::from(format!("{text}{mark}")),
            _ => Line::from(format!("{mark}{text}")).right_aligned(),
        }
        .render(place(heading), buffer);
        for (row, figures) in area.rows().zip(&rows[controls.scroll..]) {
            cell(&figures[column], width).render(place(row), buffer);
        }
        x = x.saturating_add((width + SPACING) as u16);
    }
}

/// The last lines, or earlier ones if the user has scrolled back.
pub fn draw_lines(
    mut area: Rect,
    buffer: &mut Buffer,
    lines: &[&String],
    controls: &mut PaneControls,
    has_focus: bool,
) {
    let heading = take_rows(&mut area, 1);
    let hidden = settle_scroll(controls, lines.len(), area);
    let first = hidden - controls.scroll;
    let position = (hidden > 0).then(|| position(first, controls.page, lines.len()));
    let title = Line::from(format!("output{}", position.unwrap_or_default()));
    title.style(heading_style(has_focus)).render(heading, buffer);
    area.rows().zip(&lines[first..]).for_each(|(row, line)| line.as_str().render(row, buffer));
}

/// Keeps the scroll within the rows, and tells how many of them do not fit.
fn settle_scroll(controls: &mut PaneControls, rows: usize, area: Rect) -> usize {
    controls.page = area.height.into();
    let hidden = rows.saturating_sub(controls.page);
    controls.scroll = controls.scroll.min(hidden);
    hidden
}

fn position(first: usize, page: usize, rows: usize) -> String {
    format!(" {}-{} of {rows}", first + 1, first + page)
}

fn heading_style(has_focus: bool) -> Style {
    if has_focus { Style::new().cyan().reversed() } else { Style::new().bold().underlined() }
}

/// Takes columns by rank while they fit, then widens the text and after it the series.
fn fit(pane: &Pane, title_width: usize, sort: usize, width: usize) -> Vec<Slot<'_>> {
    let slots = (0..pane.columns.len()).filter_map(|column| slot(pane, column, title_width));
    let mut slots: Vec<_> = slots.collect();
    slots.sort_by_key(|it| (it.column != 0, it.column != sort, pane.columns[it.column].rank));
    let mut room = width + SPACING;
    slots.retain_mut(|slot| {
        if slot.column == 0 {
            slot.width = slot.width.min(width);
        }
        let fits = slot.width + SPACING <= room;
        room -= if fits { slot.width + SPACING } else { 0 };
        fits
    });
    for widens_series in [false, true] {
        for _ in 0..width {
            for slot in &mut slots {
                let is_series = matches!(slot.sample, Figure::Series(_));
                if is_series == widens_series && slot.width < slot.full_width && room > 0 {
                    (slot.width, room) = (slot.width + 1, room - 1);
                }
            }
        }
    }
    slots.sort_by_key(|slot| slot.column);
    slots
}

/// None for a column that is blank throughout.
fn slot(pane: &Pane, column: usize, title_width: usize) -> Option<Slot<'_>> {
    let sample = pane.sample(column)?;
    let heading = if column == 0 { title_width } else { pane.columns[column].heading.width() };
    let widest = pane.rows.iter().map(|row| row[column].text().width());
    // One more is for the mark of the sort.
    let widest = widest.fold(heading + 1, usize::max);
    let (width, full_width) = match sample {
        Figure::Series(series) => (SERIES_WIDTH, series.len()),
        Figure::Name(_) | Figure::Stack(_) => (widest.min(TEXT_WIDTH).max(heading + 1), widest),
        _ if heading <= 4 && widest <= 5 => (5, 0),
        _ => (widest.max(NUMBER_WIDTH), 0),
    };
    Some(Slot { column, sample, width, full_width })
}

fn cell(figure: &Figure, width: usize) -> Line<'static> {
    match figure {
        Figure::Name(name) => Line::from(ending(name, width)).cyan(),
        Figure::Stack(_) => Line::from(ending(&figure.text(), width)),
        Figure::Series(series) => Line::from(sparkline(&series[..width.min(series.len())])).green(),
        Figure::Errors(_) => Line::from(figure.text()).right_aligned().red(),
        Figure::Number(..) | Figure::Blank => Line::from(figure.text()).right_aligned(),
    }
}

/// The end of a path or of a stack says the most.
fn ending(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 1;
    let kept = text.char_indices().rev().take_while(|(_, character)| {
        used += character.width().unwrap_or(0);
        used <= width
    });
    format!("…{}", &text[kept.last().map_or(text.len(), |(at, _)| at)..])
}

/// Bars from zero, or from the lowest value if that is below, with the latest on the right.
fn sparkline(series: &[Option<f64>]) -> String {
    let low = series.iter().flatten().copied().fold(0.0, f64::min);
    let high = series.iter().flatten().copied().fold(0.0, f64::max);
    let bar = |value: f64| BARS[((value - low) / (high - low) * 6.0).round() as usize];
    series.iter().rev().map(|value| value.map_or(' ', bar)).collect()
}
