use runtime_events::span;

#[span(err)]
fn flush() {}

fn main() {
    flush();
}
