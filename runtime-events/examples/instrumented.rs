//! Uses each kind of probe once. Compiles and runs on every platform, even without a recorder.

use runtime_events::{event, scope, span};

#[event("job.queued")]
struct Queued(u32);

#[event("job.done")]
struct Done<'a> {
    name: &'a str,
}

#[span(fields(name))]
fn run(name: &str) {
    let _step = scope!("job.step");
    Done { name }.emit();
}

#[span]
async fn run_later() {}

fn main() {
    match runtime_events::start() {
        Ok(()) => println!("recording to {:?}", runtime_events::path()),
        Err(error) => println!("{error}"),
    }
    Queued(1).emit();
    run("backup");
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(std::pin::pin!(run_later()).poll(&mut context).is_ready());
}
