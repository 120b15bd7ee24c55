use runtime_events::span;

#[span(crate = 7)]
fn parse() {}

fn main() {
    parse();
}
