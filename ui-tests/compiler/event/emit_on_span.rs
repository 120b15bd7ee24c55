use runtime_events::event;

#[event("db.query", span)]
struct Query;

fn main() {
    Query.emit(); //~ `Query` is a span, so it cannot be emitted
}
