use runtime_events::span;

#[span(ret)] //~ `ret` cannot record
fn open() -> std::io::Result<u8> {
    Ok(1)
}

#[span(err(Display))] //~ doesn't implement `std::fmt::Display`
async fn flush() -> Result<u8, ()> {
    Ok(1)
}

fn main() {
    drop((open(), flush()));
}
