use runtime_events::span;

#[span(err)]
#[track_caller]
fn check(early: bool) -> Result<(), ()> {
    println!("{}", if early { return Ok(()) } else { "late" });
    Err(())
}

#[span(future)]
#[track_caller]
fn start(early: bool) -> impl Future<Output = u8> {
    if early {
        return std::future::ready(0);
    }
    std::future::ready(1)
}

fn main() {
    let _ = (check(true), start(true));
}
