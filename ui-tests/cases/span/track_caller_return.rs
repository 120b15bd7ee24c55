use runtime_events::span;

#[span(err)]
#[track_caller]
fn check(early: bool) -> Result<(), ()> {
    if early {
        return Ok(());
    }
    Err(())
}

fn main() {
    let _ = check(true);
}
