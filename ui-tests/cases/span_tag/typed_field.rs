use runtime_events::span;

#[span(fields(peer: String = %peer))]
fn as_text(peer: char) -> char {
    peer
}

fn main() {}
