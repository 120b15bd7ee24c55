use runtime_events::span;

#[span(db.query)]
fn query() {}

fn main() {
    query();
}
