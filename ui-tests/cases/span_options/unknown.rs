use runtime_events::span;

#[span("parse", level = "debug")]
fn parse() {}

fn main() {
    parse();
}
