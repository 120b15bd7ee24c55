//! A tokio task that is delayed because another task occupies the only worker thread.
//!
//! ```text
//! cargo build --release --example tasks --features tasks
//! rte explain --span order -- target/release/examples/tasks
//! ```

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use runtime_events::sources::tokio::{instrument, spawn};
use runtime_events::span;
use tokio::sync::oneshot;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    instrument(builder.enable_time()).build()?.block_on(async {
        for number in 0..30 {
            let (payment, paid) = oneshot::channel();
            let order = spawn(order(number, paid));
            let bank = spawn(async move {
                tokio::time::sleep(Duration::from_millis(2)).await;
                payment.send(()).expect("the order is waiting");
                // The order is runnable from here on, but has to wait for the worker.
                if number == 20 {
                    balance_books();
                }
            });
            order.await?;
            bank.await?;
        }
        Ok(())
    })
}

#[span("order", fields(number))]
async fn order(number: u32, paid: oneshot::Receiver<()>) {
    paid.await.expect("the bank answers");
}

#[span("balance-books")]
fn balance_books() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(300) {
        spin_loop();
    }
}
