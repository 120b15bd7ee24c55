//! Shares a terminal's width among the columns of a table.
//!
//! A table that is too wide gives up, in this order: its optional text, the part of other text that
//! is past a readable width, its optional numbers, and more of its text. If that is not enough, it
//! continues in further blocks.

/// The spaces between two columns.
pub const GAP: usize = 2;

#[derive(Clone, Copy)]
pub struct Column {
    /// Its place in the table.
    pub index: usize,
    pub is_text: bool,
    /// Set if it may be left out. The lowest goes first.
    pub rank: Option<usize>,
    /// Three widths, which are equal for numbers.
    pub whole: usize,
    pub readable: usize,
    pub least: usize,
}

#[derive(Debug, PartialEq)]
pub struct Layout {
    /// The index and the width of each column of each block.
    pub blocks: Vec<Vec<(usize, usize)>>,
    pub left_out: Vec<usize>,
}

pub fn lay_out(all: &[Column], width: usize) -> Layout {
    let (mut optional, mut shown): (Vec<Column>, Vec<_>) =
        all.iter().partition(|column| column.rank.is_some());
    optional.sort_by_key(|column| column.rank);
    let mut left_out = Vec::new();
    while let Some(column) = optional.pop() {
        let needed = match column.is_text {
            true => sum(&shown, |other| other.whole) + GAP + column.readable,
            false => sum(&shown, |other| other.readable) + GAP + column.whole,
        };
        if needed <= width { shown.push(column) } else { left_out.push(column.index) }
    }
    shown.sort_by_key(|column| column.index);
    left_out.sort_unstable();
    let blocks = split(&shown, width).iter().map(|block| share(block, width)).collect();
    Layout { blocks, left_out }
}

fn sum(columns: &[Column], width: impl Fn(&Column) -> usize) -> usize {
    columns.iter().map(|column| width(column) + GAP).sum::<usize>().saturating_sub(GAP)
}

/// Each block begins with the first column, which says what a row is about.
fn split(columns: &[Column], width: usize) -> Vec<Vec<Column>> {
    let Some((&first, others)) = columns.split_first() else { return Vec::new() };
    let (mut blocks, mut block) = (Vec::new(), vec![first]);
    for &column in others {
        if block.len() > 1 && sum(&block, |column| column.least) + GAP + column.least > width {
            blocks.push(std::mem::replace(&mut block, vec![first]));
        }
        block.push(column);
    }
    blocks.push(block);
    blocks
}

/// Gives the spare room to the narrowest text first, and to optional text last.
fn share(columns: &[Column], width: usize) -> Vec<(usize, usize)> {
    let mut widths = Vec::from_iter(columns.iter().map(|column| column.least));
    for _ in sum(columns, |column| column.least)..width {
        let cut = (0..columns.len()).filter(|&at| widths[at] < columns[at].whole);
        match cut.min_by_key(|&at| (columns[at].rank.is_some(), widths[at])) {
            Some(at) => widths[at] += 1,
            None => break,
        }
    }
    columns.iter().map(|column| column.index).zip(widths).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrower_table_gives_up_its_notes_then_its_names_then_its_numbers() {
        let number =
            |index, rank| Column { index, is_text: false, rank, whole: 8, readable: 8, least: 8 };
        let text =
            |index, rank| Column { index, is_text: true, rank, whole: 40, readable: 20, least: 10 };
        let all =
            [text(0, None), number(1, None), number(2, Some(1)), number(3, None), text(4, Some(0))];
        let check = |width, blocks: &[&[(usize, usize)]], left_out: &[usize]| {
            let blocks = blocks.iter().map(|block| block.to_vec()).collect();
            assert_eq!(lay_out(&all, width), Layout { blocks, left_out: left_out.into() });
        };
        check(200, &[&[(0, 40), (1, 8), (2, 8), (3, 8), (4, 40)]], &[]);
        check(100, &[&[(0, 40), (1, 8), (2, 8), (3, 8), (4, 28)]], &[]);
        check(60, &[&[(0, 30), (1, 8), (2, 8), (3, 8)]], &[4]);
        check(45, &[&[(0, 25), (1, 8), (3, 8)]], &[2, 4]);
        check(25, &[&[(0, 15), (1, 8)], &[(0, 15), (3, 8)]], &[2, 4]);
    }
}
