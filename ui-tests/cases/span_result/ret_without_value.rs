use runtime_events::span;

#[span(ret)]
fn flush() {}

fn main() {}
