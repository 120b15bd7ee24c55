//! Folded stacks, and the flame graph that inferno draws from them.

use std::io::{self, Write};

use inferno::flamegraph::color::{Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{self, Options};
use runtime_events_analysis::call_tree::{Node, NodeKind, Time};

use crate::term::Escaped;
use crate::term::units::duration;

/// A frame below 1/10,000 of the total time is far narrower than a pixel.
const NARROWEST_SHARE: u64 = 10_000;

/// Stand-ins that hide a name's form from inferno. An escaped name has no control characters.
const SEMICOLON: u8 = 1;
const GUARD: u8 = 2;
/// Inferno colours by name, so the guard at the end of a native frame's name also tells its kind.
const RUNNING_GUARD: u8 = 3;
const BLOCKED_GUARD: u8 = 4;

/// Writes one line per stack: the names, outermost first, then the self time in nanoseconds.
pub fn write_folded(out: &mut impl Write, frames: &[Node]) -> io::Result<()> {
    write_stacks(out, frames, folded_name)
}

fn write_stacks(
    out: &mut impl Write,
    frames: &[Node],
    name: fn(&Node) -> String,
) -> io::Result<()> {
    let names: Vec<_> = frames.iter().map(name).collect();
    for (index, frame) in frames.iter().enumerate().filter(|(_, frame)| frame.self_ns > 0) {
        let ancestors = std::iter::successors(Some(index), |&index| frames[index].parent);
        let mut stack: Vec<_> = ancestors.map(|index| &*names[index]).collect();
        stack.reverse();
        writeln!(out, "{} {}", stack.join(";"), frame.self_ns)?;
    }
    Ok(())
}

/// `sampled` is the time that is shown, if the input has samples.
pub fn write_svg(
    out: &mut impl Write,
    mut frames: Vec<Node>,
    sampled: Option<Time>,
) -> io::Result<()> {
    let total_ns = frames.iter().fold(0u64, |sum, frame| sum.saturating_add(frame.self_ns));
    fold_narrow_frames(&mut frames, total_ns / NARROWEST_SHARE);
    let mut folded = Vec::new();
    write_stacks(&mut folded, &frames, guarded_name)?;
    let mut palette = sampled.map(|_| palette(&frames));
    drop(frames);

    let mut options = Options::default();
    let title = match sampled {
        None => "Time in spans",
        Some(Time::Wall) => "Wall time",
        Some(Time::Running) => "Running time",
        Some(Time::Blocked) => "Blocked time",
    };
    options.title = format!("{title}: {}", duration(total_ns));
    options.subtitle = sampled.map(|_| {
        "Spans are green. Native frames are orange if running, and blue if blocked.".into()
    });
    options.palette_map = palette.as_mut();
    options.count_name = "ns".into();
    options.name_type = if sampled.is_some() { "Frame:" } else { "Span:" }.into();
    options.deterministic = true;
    // Outline the frames, since neighbours may get nearly the same colour.
    options.stroke_color = StrokeColor::Color(Color { r: 255, g: 255, b: 255 });
    flamegraph::from_lines(&mut options, String::from_utf8_lossy(&folded).lines(), Unguarded(out))
}

/// A hue for each kind of frame, in a shade that depends on the name.
fn palette(frames: &[Node]) -> PaletteMap {
    let mut palette = PaletteMap::default();
    let grey = Color { r: 205, g: 205, b: 205 };
    // Inferno's own frame at the bottom has no name.
    palette.insert("", grey);
    for frame in frames {
        let name = guarded_name(frame);
        let shade =
            name.bytes().fold(0u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte)) % 40;
        let color = match frame.kind {
            NodeKind::Span(_) => Color { r: 110 + shade, g: 205, b: 110 + shade },
            NodeKind::Native { is_blocked: false, .. } => Color { r: 250, g: 145 + shade, b: 70 },
            NodeKind::Native { is_blocked: true, .. } => Color { r: 120, g: 165 + shade, b: 245 },
            NodeKind::Program(_) | NodeKind::NoSpan | NodeKind::UnknownSpans => grey,
        };
        palette.insert(name, color);
    }
    palette
}

/// Merges narrow frames into their parents, because inferno keeps every line in memory.
fn fold_narrow_frames(frames: &mut [Node], narrowest_ns: u64) {
    let mut totals: Vec<_> = frames.iter().map(|frame| frame.self_ns).collect();
    for index in (0..frames.len()).rev() {
        let Some(parent) = frames[index].parent else { continue };
        totals[parent] = totals[parent].saturating_add(totals[index]);
        if totals[index] < narrowest_ns {
            let self_ns = std::mem::take(&mut frames[index].self_ns);
            frames[parent].self_ns = frames[parent].self_ns.saturating_add(self_ns);
        }
    }
}

/// The name without control characters, or the two others that XML forbids.
fn printable(name: &str) -> String {
    Escaped(name).to_string().replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

/// Escapes, in Rust syntax, what would change the stacks or counts that a reader of the folded
/// format finds. The format has no escapes of its own.
fn folded_name(frame: &Node) -> String {
    let name = printable(&frame.name());
    let trimmed = name.trim_end();
    // A final number after a space would be parsed as a sample count.
    let last_space = trimmed
        .rfind(' ')
        .filter(|&at| trimmed[at + 1..].chars().all(|c| c.is_ascii_digit() || c == '.'));
    let mut folded = String::new();
    for (at, character) in name.char_indices() {
        // A line's leading `#` starts a comment, and whitespace around the stack is trimmed.
        let is_misread = character == ';'
            || Some(at) == last_space
            || at >= trimmed.len()
            || at == 0 && frame.parent.is_none() && (character == '#' || character.is_whitespace());
        match is_misread {
            true => folded.extend(character.escape_unicode()),
            false => folded.push(character),
        }
    }
    folded
}

/// A form of the name that inferno draws unchanged, and that [`Unguarded`] restores. Without the
/// guards, it would take whitespace, a `#`, a number or a suffix such as `_[k]` off the ends.
fn guarded_name(frame: &Node) -> String {
    let mut name = printable(&frame.name()).replace(';', &char::from(SEMICOLON).to_string());
    if frame.parent.is_none() {
        name.insert(0, GUARD.into());
    }
    name.push(char::from(match frame.kind {
        NodeKind::Native { is_blocked: false, .. } => RUNNING_GUARD,
        NodeKind::Native { is_blocked: true, .. } => BLOCKED_GUARD,
        _ => GUARD,
    }));
    name
}

/// Undoes [`guarded_name`] in the text that passes through.
struct Unguarded<W>(W);

impl<W: Write> Write for Unguarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let kept =
            bytes.iter().filter(|&&byte| !matches!(byte, GUARD | RUNNING_GUARD | BLOCKED_GUARD));
        let restored =
            Vec::from_iter(kept.map(|&byte| if byte == SEMICOLON { b';' } else { byte }));
        self.0.write_all(&restored).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_forge_a_frame_a_count_or_a_line() {
        for (name, parent, folded) in [
            ("<T as Read>::read 名", None, "<T as Read>::read 名"),
            ("[u8; 8]\n", None, r"[u8\u{3b} 8]\n"),
            ("retry 1.5", None, r"retry\u{20}1.5"),
            ("# 404 ", None, r"\u{23}\u{20}404\u{20}"),
            (" \u{ffff}", None, r"\u{20}\u{ffff}"),
            ("#7 copy_[k]", Some(0), "#7 copy_[k]"),
        ] {
            assert_eq!(
                folded_name(&Node { kind: NodeKind::Program(name.into()), parent, self_ns: 0 }),
                folded
            );
        }
    }

    #[test]
    fn the_svg_has_each_name_once_and_as_written() {
        let names =
            ["# app 2", "copy", "copy_[k]", "copy x", "[u8; 8]", "try 3", "try_3", " a\u{a0}"];
        // `copy x` sorts between the line of `copy` and that of its child.
        let parents = [None, Some(0), Some(1)].into_iter().chain([Some(0); 5]);
        let frames = names.iter().zip(parents);
        let frames = frames.map(|(&name, parent)| Node {
            kind: NodeKind::Program(name.into()),
            parent,
            self_ns: 9,
        });
        let mut svg = Vec::new();
        write_svg(&mut svg, frames.collect(), None).unwrap();
        let svg = String::from_utf8(svg).unwrap();
        for name in names {
            assert_eq!(svg.matches(&format!("<title>{name} (")).count(), 1, "{name}");
            assert_eq!(svg.matches(&format!(">{name}</text>")).count(), 1, "{name}");
        }
    }

    #[test]
    fn a_narrow_branch_gives_its_time_to_its_parent() {
        let frame = |name: &str, parent, self_ns| Node {
            kind: NodeKind::Program(name.into()),
            parent,
            self_ns,
        };
        let mut frames = [
            frame("program", None, 0),
            frame("wide", Some(0), 1),
            frame("narrow", Some(1), 2),
            frame("narrower", Some(2), 3),
            frame("busy", Some(1), 50),
        ];
        fold_narrow_frames(&mut frames, 10);
        let mut folded = Vec::new();
        write_folded(&mut folded, &frames).unwrap();
        assert_eq!(String::from_utf8(folded).unwrap(), "program;wide 6\nprogram;wide;busy 50\n");
    }
}
