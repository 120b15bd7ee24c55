//! Prints native frames, outermost first.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use runtime_events::tools::{Code, NativeFrame, NativeStack, StackEnd};
use runtime_events_analysis::native::{Folded, Place, fold, short_name};
use runtime_events_analysis::stack::{Frames, Omitted};

use crate::term::units::{count, counted};
use crate::term::{Escaped, Output, style};

/// The longest run of lines that is recognised as recursion.
const MAX_CYCLE: usize = 16;
const MIN_ROUNDS: usize = 3;

/// Whether to fold the runtime's frames and recursion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Folded,
    All,
}

#[derive(Clone, PartialEq)]
pub enum Line {
    Frame {
        name: String,
        place: String,
        is_own: bool,
    },
    /// Frames that a process took of itself, in binaries that it does not describe.
    Outside {
        count: u64,
        innermost: String,
    },
    /// The `len` lines before this one come `more` times again.
    Repeat {
        len: usize,
        more: u64,
    },
    Note(String),
}

impl Line {
    /// `side` is where the outer frames are shown: `above` or `below`.
    pub fn as_note(&self, side: &str) -> String {
        match self {
            Self::Frame { name: text, .. } | Self::Note(text) => text.clone(),
            Self::Outside { count, innermost } => {
                let ending = if innermost.is_empty() { "" } else { ", ending in " };
                let frames = counted(*count, "frame");
                format!("{frames} outside the program's binary{ending}{innermost}")
            }
            Self::Repeat { len: 1, more } => {
                format!("the line {side} repeats {} more times", count(*more))
            }
            Self::Repeat { len, more } => {
                format!("the {len} lines {side} repeat {} more times", count(*more))
            }
        }
    }
}

pub fn write_frames(out: &mut Output, frames: &Frames, detail: Detail) -> io::Result<()> {
    lines(&frames.stack, frames.omitted, detail).iter().try_for_each(|line| write_line(out, line))
}

/// Outermost first.
pub fn folded_lines(stack: &NativeStack, omitted: Option<Omitted>) -> Vec<Line> {
    lines(stack, omitted, Detail::Folded)
}

fn lines(stack: &NativeStack, omitted: Option<Omitted>, detail: Detail) -> Vec<Line> {
    let missing = match stack.end {
        StackEnd::Complete => None,
        StackEnd::TooDeep => Some("outer frames are missing: the stack is too deep"),
        StackEnd::Broken => Some("outer frames are missing: a caller was not found for certain"),
        StackEnd::Unreadable => Some("no frames: the thread's memory could not be read"),
    };
    let mut lines = Vec::from_iter(missing.map(|text| Line::Note(text.into())));
    let outer_frames = omitted.map_or(0, |omitted| omitted.before);
    let (inner, outer) = stack.frames.split_at(stack.frames.len() - outer_frames);
    lines.extend(part(outer, detail));
    lines.extend(
        omitted.map(|omitted| Line::Note(format!("{} frames were not kept", count(omitted.count)))),
    );
    lines.extend(part(inner, detail));
    lines
}

/// For a thread that is in the program's code. Says how to see that code, if no frame shows it.
pub fn write_inlining_advice(out: &mut Output, frames: &Frames) -> io::Result<()> {
    let shows_more = |frame: &Arc<NativeFrame>| {
        frame.code == Code::Own || frame.file.as_ref().is_some_and(|file| file.ends_with(".rs"))
    };
    let is_whole = frames.stack.end == StackEnd::Complete && frames.unnamed.is_none();
    if !is_whole || frames.stack.frames.iter().any(shows_more) {
        return Ok(());
    }
    write_note(out, "to see functions that were inlined, build with `debug = \"line-tables-only\"`")
}

pub fn write_note(out: &mut Output, text: &str) -> io::Result<()> {
    writeln!(out, "{:>10}    {}", "", out.paint(style::FAINT, Escaped(format_args!("({text})"))))
}

/// `frames` are innermost first.
fn part(frames: &[Arc<NativeFrame>], detail: Detail) -> Vec<Line> {
    let parts = match detail {
        Detail::Folded => fold(frames),
        Detail::All => (0..frames.len()).map(Folded::Frame).collect(),
    };
    let mut lines = Vec::from_iter(parts.into_iter().rev().map(|part| match part {
        Folded::Frame(index) => frame_line(&frames[index], detail),
        Folded::Runtime(range) => runtime_line(frames, range),
    }));
    lines.dedup_by(|inner, outer| match (inner, outer) {
        (Line::Outside { innermost: binary, .. }, Line::Outside { count, innermost }) => {
            (*count, *innermost) = (*count + 1, std::mem::take(binary));
            true
        }
        _ => false,
    });
    let (mut rest, mut folded) = (&lines[..], Vec::new());
    while !rest.is_empty() {
        let (len, rounds) = cycle(rest).filter(|_| detail == Detail::Folded).unwrap_or((1, 1));
        folded.extend_from_slice(&rest[..len]);
        folded.extend((rounds > 1).then(|| Line::Repeat { len, more: rounds as u64 - 1 }));
        rest = &rest[len * rounds..];
    }
    folded
}

/// The length and the rounds of the recursion that covers the most of the first lines.
fn cycle(lines: &[Line]) -> Option<(usize, usize)> {
    let rounds = |len| lines.chunks_exact(len).take_while(|round| **round == lines[..len]).count();
    let cycles = (1..=MAX_CYCLE).rev().map(|len| (len, rounds(len)));
    cycles.filter(|&(_, rounds)| rounds >= MIN_ROUNDS).max_by_key(|(len, rounds)| len * rounds)
}

fn frame_line(frame: &NativeFrame, detail: Detail) -> Line {
    if !frame.is_named() && frame.address == 0 {
        return Line::Outside { count: 1, innermost: frame.module.path.clone() };
    }
    let name = match detail {
        Detail::All if frame.is_named() => frame.function.clone(),
        _ => short_name(frame),
    };
    // The standard library's paths start with the compiler's commit.
    let in_rustc =
        frame.file.as_deref().and_then(|file| file.strip_prefix("/rustc/")?.split_once('/'));
    let place = match (in_rustc.map(|(_, file)| file).or(frame.file.as_deref()), frame.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (file, _) => file.unwrap_or_default().into(),
    };
    Line::Frame { name, place, is_own: frame.code == Code::Own }
}

fn runtime_line(frames: &[Arc<NativeFrame>], range: Range<usize>) -> Line {
    let text = format!("{} of the runtime", counted(range.len() as u64, "frame"));
    if range.len() < frames.len() {
        return Line::Note(text);
    }
    // Nothing else says what this thread is for.
    let is_telling = |frame: &&Arc<NativeFrame>| {
        frame.code != Code::Standard && !Place::of(frame).crate_name().starts_with("parking_lot")
    };
    let is_rust = |frame: &&Arc<NativeFrame>| !Place::of(frame).crate_name().is_empty();
    let inner =
        frames.iter().find(is_telling).or(frames.iter().find(is_rust)).unwrap_or(&frames[0]);
    Line::Note(format!("{text}, in {}", short_name(inner)))
}

fn write_line(out: &mut Output, line: &Line) -> io::Result<()> {
    let (name, place, is_own) = match line {
        Line::Frame { name, place, is_own } => (Escaped(name), place, *is_own),
        other => return write_note(out, &other.as_note("above")),
    };
    match is_own {
        true => write!(out, "{:>10}    {}", "", out.paint(style::HEADING, name))?,
        false => write!(out, "{:>10}    {name}", "")?,
    }
    if !place.is_empty() {
        write!(out, "  {}", out.paint(style::FAINT, Escaped(place)))?;
    }
    writeln!(out)
}

/// Says once how to get names, if any of these frames lack them and are not the C library's.
pub fn write_naming_advice<'a>(
    out: &mut Output,
    all: impl Iterator<Item = &'a Frames> + Clone,
) -> io::Result<()> {
    let mut frames = all.clone().flat_map(|frames| &frames.stack.frames);
    let stripped = frames
        .find(|frame| !frame.is_named() && frame.code != Code::Standard && frame.address != 0);
    let text = match (all.filter_map(|frames| frames.unnamed.as_ref()).next(), stripped) {
        (Some(advice), _) => format!("Some frames have no names: {advice}."),
        (None, Some(frame)) if !frame.module.path.is_empty() => format!(
            "Some frames have no names: {} has no symbols for them. Install its debug symbols, or \
             build it with `strip = \"debuginfo\"`.",
            frame.module.path
        ),
        _ => return Ok(()),
    };
    writeln!(out, "\n{}", out.paint(style::FAINT, Escaped(text)))
}
