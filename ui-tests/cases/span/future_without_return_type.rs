use runtime_events::span;

#[span(future)]
fn flush() {}

fn main() {
    flush();
}
