use runtime_events::span;

#[span(fields(body.len(), size =, id))]
fn send(id: u8, body: &[u8]) -> usize {
    body.len() + usize::from(id)
}

fn main() {
    send(1, &[]);
}
