#[runtime_events::events("http")]
mod http {}

fn main() {
    let _: Option<http::Tag> = None;
}
