use runtime_events::span;

#[span(fields(id, id = 2))]
fn load(id: u8) -> u8 {
    id
}

fn main() {
    load(1);
}
