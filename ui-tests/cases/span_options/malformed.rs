use runtime_events::span;

#[span(fields = id, future(Debug), crate)]
fn load(id: u8) -> Result<u8, ()> {
    Ok(id)
}

fn main() {
    let _ = load(1);
}
