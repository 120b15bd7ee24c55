//! Draws one pane, with as many of its columns as fit.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::controls::PaneControls;
use super::draw::take_rows;
use crate::commands::top::panes::{Entry, Pane};

const SPACING: usize = 2;
/// Wide enough for most numbers, so that columns do not shift as values change.
const NUMBER_WIDTH: usize = 7;
/// Names and stacks are shortened down to this before a column is left out.
const TEXT_WIDTH: usize = 20;
const SERIES_WIDTH: usize = 12;
/// A full block would touch the row above.
const BARS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];

/// The layout of a visible column.
struct Slot<'a> {
    column: usize,
    first_entry: &'a Entry,
    width: usize,
    full_width: usize,
}

pub fn draw_table(
    mut area: Rect,
    buffer: &mut Buffer,
    pane: &Pane,
    rows: &[&[Entry]],
    controls: &mut PaneControls,
    has_focus: bool,
) {
    let heading = take_rows(&mut area, 1);
    clamp_scroll(controls, rows.len(), area);
    let title = title(pane.columns[0].heading, controls.scroll, controls.page, rows.len());
    let slots = fit(pane, title.width(), controls.sort, area.width.into());
    let sortable = slots.iter().filter(|slot| {
        !matches!(slot.first_entry, Entry::Series(_) | Entry::Stack(_) | Entry::Note(_))
    });
    controls.sortable = sortable.map(|slot| slot.column).collect();
    buffer.set_style(heading, heading_style(has_focus));
    let mut x = area.x;
    for &Slot { column, first_entry, width, .. } in &slots {
        let place = |row: Rect| Rect { x, width: width as u16, ..row }.intersection(row);
        let text = if column == 0 { &title } else { pane.columns[column].heading };
        let mark = match column == controls.sort {
            true if controls.is_reversed == (column == 0) => "▼",
            true => "▲",
            false => "",
        };
        match first_entry {
            entry if entry.is_text() => Line::from(format!("{text}{mark}")),
            _ => Line::from(format!("{mark}{text}")).right_aligned(),
        }
        .render(place(heading), buffer);
        for (row, entries) in area.rows().zip(&rows[controls.scroll..]) {
            cell(&entries[column], width).render(place(row), buffer);
        }
        x = x.saturating_add((width + SPACING) as u16);
    }
}

/// Draws the last lines of output, or earlier ones if the user has scrolled back.
pub fn draw_lines(
    mut area: Rect,
    buffer: &mut Buffer,
    lines: &[&String],
    controls: &mut PaneControls,
    has_focus: bool,
) {
    let heading = take_rows(&mut area, 1);
    let first = clamp_scroll(controls, lines.len(), area) - controls.scroll;
    let title = Line::from(title("output", first, controls.page, lines.len()));
    title.style(heading_style(has_focus)).render(heading, buffer);
    area.rows().zip(&lines[first..]).for_each(|(row, line)| line.as_str().render(row, buffer));
}

/// Clamps the scroll position, and returns how many rows do not fit.
fn clamp_scroll(controls: &mut PaneControls, rows: usize, area: Rect) -> usize {
    controls.page = area.height.into();
    let hidden = rows.saturating_sub(controls.page);
    controls.scroll = controls.scroll.min(hidden);
    hidden
}

/// A pane's title, with the visible range if rows are hidden.
fn title(name: &str, first: usize, page: usize, rows: usize) -> String {
    let range = (rows > page).then(|| format!(" {}-{} of {rows}", first + 1, first + page));
    format!("{name}{}", range.unwrap_or_default())
}

fn heading_style(has_focus: bool) -> Style {
    if has_focus { Style::new().cyan().reversed() } else { Style::new().bold().underlined() }
}

/// Picks columns by rank while they fit, then gives spare width to names, notes and series in turn.
fn fit(pane: &Pane, title_width: usize, sort: usize, width: usize) -> Vec<Slot<'_>> {
    let slots = (0..pane.columns.len()).filter_map(|column| slot(pane, column, title_width));
    let mut slots: Vec<_> = slots.collect();
    slots.sort_by_key(|slot| {
        (slot.column != 0, slot.column != sort, pane.columns[slot.column].rank)
    });
    let mut room = width + SPACING;
    slots.retain_mut(|slot| {
        if slot.column == 0 {
            slot.width = slot.width.min(width);
        }
        let fits = slot.width + SPACING <= room;
        room -= if fits { slot.width + SPACING } else { 0 };
        fits
    });
    for turn in 0..3 {
        for _ in 0..width {
            for slot in &mut slots {
                let own_turn = match slot.first_entry {
                    Entry::Series(_) => 2,
                    Entry::Note(_) => 1,
                    _ => 0,
                };
                if own_turn == turn && slot.width < slot.full_width && room > 0 {
                    slot.width += 1;
                    room -= 1;
                }
            }
        }
    }
    slots.sort_by_key(|slot| slot.column);
    slots
}

/// Measures a column, or returns `None` if all its entries are blank.
fn slot(pane: &Pane, column: usize, title_width: usize) -> Option<Slot<'_>> {
    let first_entry = pane.first_entry(column)?;
    let heading = if column == 0 { title_width } else { pane.columns[column].heading.width() };
    let widest = pane.rows.iter().map(|row| row[column].text().width());
    // The extra cell is for the sort arrow.
    let widest = widest.fold(heading + 1, usize::max);
    let (width, full_width) = match first_entry {
        Entry::Series(series) => (SERIES_WIDTH, series.len()),
        entry if entry.is_text() => (widest.min(TEXT_WIDTH).max(heading + 1), widest),
        _ if heading <= 4 && widest <= 5 => (5, 0),
        _ => (widest.max(NUMBER_WIDTH), 0),
    };
    Some(Slot { column, first_entry, width, full_width })
}

fn cell(entry: &Entry, width: usize) -> Line<'static> {
    match entry {
        Entry::Name(name) => Line::from(shorten(name, width)).cyan(),
        Entry::Stack(_) => Line::from(shorten(&entry.text(), width)),
        Entry::Series(series) => Line::from(sparkline(&series[..width.min(series.len())])).green(),
        Entry::Note(text) => Line::from(start_of(text, width)).dim(),
        Entry::Errors(_) => Line::from(entry.text()).right_aligned().red(),
        Entry::Number(..) | Entry::Blank => Line::from(entry.text()).right_aligned(),
    }
}

/// Shortens `text` from the left, since the end of a path or stack is the most specific part.
fn shorten(text: &str, width: usize) -> String {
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

fn start_of(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 1;
    let kept = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used <= width
    });
    kept.chain(['…']).collect()
}

/// Draws bars up from zero, or from the minimum if that is negative. The latest is on the right.
fn sparkline(series: &[Option<f64>]) -> String {
    let low = series.iter().flatten().copied().fold(0.0, f64::min);
    let high = series.iter().flatten().copied().fold(0.0, f64::max);
    // Halving keeps the difference of any two floats finite.
    let share = |value: f64| (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
    let bar = |value: f64| BARS[(share(value) * 6.0).round() as usize];
    series.iter().rev().map(|value| value.map_or(' ', bar)).collect()
}
