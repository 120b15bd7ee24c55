use runtime_events::span;

#[span(name = "db.query")]
fn query() {}

fn main() {
    query();
}
