use runtime_events::span;

#[span(err(level = "warn"))]
fn flush() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
