use runtime_events::span;

#[span(err, "db.query")]
fn query() -> Result<(), ()> {
    Ok(())
}

fn main() {
    let _ = query();
}
