use runtime_events::span;

#[span]
fn length(text: &str) -> usize {
    text.len() +
} //~ expected expression

fn main() {
    length("");
}
