use runtime_events::span;

#[span(err)] //~ `err` needs a `Result`, but the result here is `Option<u8>`
fn find() -> Option<u8> {
    None
}

#[span(err)] //~ `err` needs a `Result`, but the result here is `Option<u8>`
async fn find_later() -> Option<u8> {
    None
}

fn main() {
    let _ = (find(), find_later());
}
