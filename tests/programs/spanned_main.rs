//! A tokio program that starts recording in one line, and adds fields to its spans as it goes.

use std::io;
use std::time::Duration;

use runtime_events::{event, record, scope, span};

#[event("alarm")]
struct Alarm;

#[span]
mod scanners {
    use runtime_events::{record, span};

    pub fn lines() {
        for rows in 0..=100_u32 {
            record!(rows);
        }
        record!(is_whole = true);
        #[span("words", ret)]
        fn words() -> u8 {
            3
        }
        words();
    }
}

#[span("deep")]
fn deep(levels: u8, future: bool) {
    match (levels, future) {
        (0, false) => record!(is_last = true),
        (0, true) => {
            let polled = std::pin::pin!(runtime_events::spanned!("deep.poll", async {
                record!(is_last = true)
            }));
            _ = polled.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        }
        _ => deep(levels - 1, future),
    }
}

#[span("request", fields(id), err(Display))]
async fn request(id: u8) -> io::Result<()> {
    scanners::lines();
    tokio::time::sleep(Duration::from_millis(5)).await;
    record!(user = "ada");
    Err(io::Error::other("disk full"))
}

#[runtime_events::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    assert!(tokio::spawn(request(7)).await?.is_err());
    println!("{} workers", tokio::runtime::Handle::current().metrics().num_workers());
    deep(100, false);
    deep(100, true);
    std::mem::forget(scope!("job"));
    record!(step = 1_u8);
    record!(step = 2_u8);
    std::thread::sleep(Duration::from_millis(20));
    Alarm.emit();
    Ok(())
}
