//! Shortens text to a width, with a mark where something is left out.

use std::collections::{BTreeMap, BTreeSet};

use unicode_width::UnicodeWidthStr;

use super::pieces::{Piece, pieces};

const MARK: &str = "…";
/// How many pieces before a difference are shown with it, at most.
const CONTEXT: usize = 6;

/// `text` in at most `width` columns. Fields and sentences lose their end. A name or a path, which
/// has no spaces, loses its middle, since its end often says the most.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let (all, room) = (Vec::from_iter(pieces(text)), width.saturating_sub(1));
    let name = text.trim_start();
    let fifths = match name {
        _ if name.contains(' ') => 0,
        _ if name.contains('/') => 4,
        _ => 3,
    };
    let end_room = room.saturating_sub(indent(text)) * fifths / 5;
    let end = joined(&all[all.len() - fitting(all.iter().rev(), end_room)..]);
    [start(&all, room.saturating_sub(end.width())).trim_end_matches(MARK), MARK, &end].concat()
}

/// Cuts the texts of a column, so that those that differ still do.
pub fn cut_apart<'a>(
    texts: impl Iterator<Item = &'a str>,
    width: usize,
) -> BTreeMap<&'a str, String> {
    let long = BTreeSet::from_iter(texts.filter(|text| text.width() > width));
    let mut shown = BTreeMap::from_iter(long.into_iter().map(|text| (text, cut(text, width))));
    for alike in look_alikes(&shown) {
        for (index, text) in alike.iter().enumerate() {
            // They are sorted, so a neighbour has the longest start in common.
            let neighbours = [index.wrapping_sub(1), index + 1].map(|index| alike.get(index));
            let shared = neighbours.into_iter().flatten().map(|other| shared_pieces(text, other));
            shown.insert(text, cut_around(text, shared.max().unwrap_or(0), width));
        }
    }
    for (number, text) in (1..).zip(look_alikes(&shown).concat()) {
        let number = format!(" #{number}");
        let short = cut(&shown[text], width.saturating_sub(number.len()));
        shown.insert(text, short + &number);
    }
    shown
}

/// The width that leaves `text` its indent, and `letters` columns or else its longest number.
pub fn least_width(text: &str, letters: usize) -> usize {
    let widest = pieces(text).map(|piece| piece.width + 2).max().unwrap_or(0);
    text.width().min(indent(text) + letters.max(widest))
}

fn indent(text: &str) -> usize {
    text.len() - text.trim_start_matches(' ').len()
}

fn look_alikes<'a>(shown: &BTreeMap<&'a str, String>) -> Vec<Vec<&'a str>> {
    let mut groups = BTreeMap::<&str, Vec<_>>::new();
    shown.iter().for_each(|(&text, short)| groups.entry(short).or_default().push(text));
    groups.into_values().filter(|texts| texts.len() > 1).collect()
}

fn shared_pieces(a: &str, b: &str) -> usize {
    pieces(a).zip(pieces(b)).take_while(|(a, b)| a.text == b.text).count()
}

/// The start of `text`, and the part around its piece number `at`.
fn cut_around(text: &str, at: usize, width: usize) -> String {
    let all = Vec::from_iter(pieces(text));
    let own_width = all.get(at).map_or(0, |piece| piece.width);
    let spare = width.saturating_sub(indent(text) + own_width + 2);
    let head = fitting(all.iter(), indent(text) + spare / 3);
    let from = at - fitting(all[..at].iter().rev().take(CONTEXT), spare / 3);
    if from <= head {
        return start(&all, width.saturating_sub(1)) + MARK;
    }
    let head = joined(&all[..head]) + MARK;
    let room = width.saturating_sub(head.width());
    match all.len() - fitting(all.iter().rev(), room) {
        tail if tail <= from => head + &joined(&all[tail..]),
        _ => head + &start(&all[from..], room.saturating_sub(1)) + MARK,
    }
}

fn start(all: &[Piece<'_>], room: usize) -> String {
    joined(&all[..fitting(all.iter(), room)])
}

/// How many of the first pieces fit in `room`.
fn fitting<'a>(pieces: impl Iterator<Item = &'a Piece<'a>>, mut room: usize) -> usize {
    pieces.map_while(|piece| room.checked_sub(piece.width).map(|left| room = left)).count()
}

fn joined(pieces: &[Piece<'_>]) -> String {
    pieces.iter().map(|piece| piece.text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character_an_escape_or_a_number() {
        for (text, width, expected) in [
            ("fits", 4, "fits"),
            ("shop::orders::load_all", 16, "shop::…:load_all"),
            ("名前 名前名前", 7, "名前 …"),
            ("a e\u{301}e\u{301}e\u{301}e\u{301}", 5, "a e\u{301}e\u{301}…"),
            (r"a b\u{1b}[2J", 8, "a b…"),
            ("job { id: 1234567 }", 15, "job { id: …"),
        ] {
            assert_eq!(cut(text, width), expected);
        }
    }

    #[test]
    fn texts_that_differ_only_in_the_part_that_is_cut_stay_apart() {
        let query = |table, column| {
            format!("SELECT a, b, c, d, e, f FROM {table} WHERE a = b AND c = d ORDER BY {column}")
        };
        let texts = [("users", "x"), ("users", "y"), ("items", "x"), ("items", "y"), ("tags", "x")];
        let texts = texts.map(|(table, column)| query(table, column));
        for width in 8..60 {
            let shown = cut_apart(texts.iter().map(String::as_str), width);
            assert_eq!(BTreeSet::from_iter(shown.values()).len(), texts.len(), "{shown:#?}");
            assert!(shown.values().all(|text| text.width() <= width), "{width}: {shown:#?}");
        }
        let shown = cut_apart([&*texts[0], &texts[4]].into_iter(), 24);
        assert_eq!(shown[&*texts[4]], "SELECT … FROM tags WHER…");
    }
}
