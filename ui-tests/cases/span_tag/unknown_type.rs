use runtime_events::span;

#[span(tag = Parse, fields(size = text.len()))]
fn parse(text: &str) -> usize {
    text.len()
}

fn main() {}
