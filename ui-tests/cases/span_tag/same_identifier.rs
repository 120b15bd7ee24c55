use runtime_events::span;

#[span(tag = Get, fields(db.rows: u8 = 1, db_rows: u8 = 2))]
fn get() {}

fn main() {}
