use runtime_events::event;

#[event("parse")]
fn parse() {}

fn main() {
    parse();
}
