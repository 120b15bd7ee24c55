use runtime_events::span;

#[span]
struct Query;

fn main() {
    let _ = Query;
}
