use runtime_events::span;

#[span]
fn plain() -> u8 {
    "one" //~ E0308
}

#[span]
async fn asynchronous() -> u8 {
    "two" //~ E0308
}

#[span(err)]
fn fallible() -> Result<u8, ()> {
    "three" //~ E0308
}

fn main() {}
