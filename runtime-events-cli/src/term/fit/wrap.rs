//! Continues a long line on further lines, indented.

use super::pieces::{Piece, pieces};

/// `line`, which may have styles, as lines of at most `width` columns. All but the first begin two
/// columns after `text_column`, or after the line's own indent if that is deeper. A sentence has
/// no columns, and continues at the left.
pub fn wrap(line: &str, width: usize, text_column: usize) -> String {
    let all = Vec::from_iter(pieces(line));
    let own_indent = all.iter().take_while(|piece| is_blank(piece)).map(|piece| piece.width).sum();
    let text_column = if line.contains("  ") { text_column } else { 0 };
    let indent = (text_column.max(own_indent) + 2).min(width / 2);
    let (mut wrapped, mut rest, mut column) = (String::new(), &all[..], 0);
    loop {
        let (shown, later) = rest.split_at(line_end(rest, (column, indent), width));
        let text: String = shown.iter().map(|piece| piece.text).collect();
        wrapped += text.trim_end_matches(' ');
        rest = &later[later.iter().take_while(|piece| piece.text == " ").count()..];
        if rest.is_empty() {
            return wrapped;
        }
        wrapped += &format!("\n{:indent$}", "");
        column = indent;
    }
}

fn is_blank(piece: &Piece<'_>) -> bool {
    piece.text == " " || piece.width == 0
}

/// How many pieces go on a line that has reached `column`. It ends at the last double space, which
/// separates the parts of a line, or else at the last space that no unit follows.
fn line_end(pieces: &[Piece<'_>], (mut column, indent): (usize, usize), width: usize) -> usize {
    let (mut part_end, mut word_end) = (None, None);
    for (at, piece) in pieces.iter().enumerate() {
        if piece.text == " " && at > 0 && column > indent {
            let follows_number = pieces[at - 1].text.starts_with(|c: char| c.is_ascii_digit());
            let is_double = pieces.get(at + 1).is_some_and(|next| next.text == " ");
            part_end = (is_double && column > width / 2).then_some(at).or(part_end);
            word_end = (is_double || !follows_number).then_some(at).or(word_end);
        }
        column += piece.width;
        if column > width {
            return part_end.or(word_end).unwrap_or(at.max(1));
        }
    }
    pieces.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_between_parts_or_words_and_a_number_keeps_its_unit() {
        for (line, expected) in [
            ("cpu  ran for just 233 ms", "cpu  ran for just\n       233 ms"),
            ("age  job { id: 7 }  is idle", "age  job { id: 7 }\n       is idle"),
            ("fn   abcdefghijklmnopqrstuvwxyz", "fn   abcdefghijklmnopq\n       rstuvwxyz"),
            ("\x1b[2mcpu\x1b[0m  exactly this wide", "\x1b[2mcpu\x1b[0m  exactly this wide"),
        ] {
            assert_eq!(wrap(line, 22, 5), expected);
        }
    }
}
