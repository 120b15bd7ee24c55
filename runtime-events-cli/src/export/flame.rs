//! Folded stacks, and the flame graph that inferno draws from them.

use std::io::{self, Write};

use inferno::flamegraph::color::{Color, StrokeColor};
use inferno::flamegraph::{self, Options};
use runtime_events_analysis::call_tree::Node;

use crate::term::Escaped;
use crate::term::units::duration;

/// A frame below 1/10,000 of the total time is far narrower than a pixel.
const NARROWEST_SHARE: u64 = 10_000;

/// Writes one line per stack: the names, outermost first, then the self time in nanoseconds.
pub fn write_folded(out: &mut impl Write, frames: &[Node]) -> io::Result<()> {
    let names: Vec<_> = frames.iter().map(|frame| escape_frame(&frame.name)).collect();
    for (index, frame) in frames.iter().enumerate().filter(|(_, frame)| frame.self_ns > 0) {
        let ancestors = std::iter::successors(Some(index), |&index| frames[index].parent);
        let mut stack: Vec<_> = ancestors.map(|index| &*names[index]).collect();
        stack.reverse();
        writeln!(out, "{} {}", stack.join(";"), frame.self_ns)?;
    }
    Ok(())
}

pub fn write_svg(out: &mut impl Write, mut frames: Vec<Node>) -> io::Result<()> {
    let total_ns = frames.iter().fold(0u64, |sum, frame| sum.saturating_add(frame.self_ns));
    fold_narrow_frames(&mut frames, total_ns / NARROWEST_SHARE);
    let mut folded = Vec::new();
    write_folded(&mut folded, &frames)?;
    drop(frames);

    let mut options = Options::default();
    options.title = format!("Time in spans: {}", duration(total_ns));
    options.count_name = "ns".into();
    options.name_type = "Span:".into();
    options.deterministic = true;
    // Outline the frames, since neighbours may get nearly the same colour.
    options.stroke_color = StrokeColor::Color(Color { r: 255, g: 255, b: 255 });
    flamegraph::from_lines(&mut options, String::from_utf8_lossy(&folded).lines(), out)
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

/// Escapes, in Rust syntax, what the folded format would misread. It has no escapes of its own.
fn escape_frame(name: &str) -> String {
    let name = Escaped(name).to_string();
    let trimmed = name.trim_end();
    // A final number after a space would be parsed as a sample count.
    let last_space = trimmed
        .rfind(' ')
        .filter(|&at| trimmed[at + 1..].chars().all(|c| c.is_ascii_digit() || c == '.'));
    let mut folded = String::new();
    for (at, character) in name.char_indices() {
        let is_at_an_end = at == 0 || at >= trimmed.len();
        match character {
            _ if Some(at) == last_space => folded.push('_'),
            // The frame separator, and two characters that XML forbids.
            ';' | '\u{fffe}' | '\u{ffff}' => folded.extend(character.escape_unicode()),
            // A leading `#` starts a comment, and whitespace at either end is trimmed.
            '#' if at == 0 => folded.extend(character.escape_unicode()),
            _ if is_at_an_end && character.is_whitespace() => {
                folded.extend(character.escape_unicode());
            }
            _ => folded.push(character),
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_forge_a_frame_a_count_or_a_line() {
        for (name, folded) in [
            ("<T as Read>::read 名", "<T as Read>::read 名"),
            ("[u8; 8]\n", r"[u8\u{3b} 8]\n"),
            ("retry 1.5", "retry_1.5"),
            ("# 404 ", r"\u{23}_404\u{20}"),
            (" \u{ffff}", r"\u{20}\u{ffff}"),
        ] {
            assert_eq!(escape_frame(name), folded);
        }
    }

    #[test]
    fn a_narrow_branch_gives_its_time_to_its_parent() {
        let frame = |name: &str, parent, self_ns| Node { name: name.into(), parent, self_ns };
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
