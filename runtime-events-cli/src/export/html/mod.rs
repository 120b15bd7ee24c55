//! The report: a page that is built from `report/`, with its data inside it.

pub mod data;
pub mod json;

use std::io::{self, Write};

const PAGE: &str = include_str!("page.html");
const PLACE_OF_DATA: &str = "@DATA@";

pub fn write(out: &mut impl Write, report: &data::Report) -> io::Result<()> {
    let (before, after) = PAGE.split_once(PLACE_OF_DATA).expect("the page has a place for data");
    out.write_all(before.as_bytes())?;
    json::write(out, report)?;
    out.write_all(after.as_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_has_one_place_for_its_data() {
        assert_eq!(super::PAGE.matches(super::PLACE_OF_DATA).count(), 1);
    }
}
