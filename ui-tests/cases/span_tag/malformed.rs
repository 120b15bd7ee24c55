use runtime_events::span;

#[span(tag = "Flush")]
fn flush() {}

fn main() {}
