//! A shop made of two axum services and Redis, with one planted fault for each kind of wait.
//!
//! ```text
//! cargo build --example services --features services
//! rte record -o shop.rte -- target/debug/examples/services
//! rte explain shop.rte
//! ```
//!
//! The program is the front service. It starts `redis-server` and a copy of itself as the back
//! service, sends requests to every route for about ten seconds, and then stops both. Arguments
//! name the faults to plant; by default all are, one at a time. Each costs about 300 ms.
//! Redis is started through `sh`, so this example needs a Unix system.
//!
//! | Fault | Route | The request waits in | For |
//! |---|---|---|---|
//! | `mutex` | `/account/{id}` | `auth`, in a queue of four | a `Mutex` that `refresh_sessions` holds |
//! | `rwlock` | `/price/{id}` | `read_price` | an `RwLock` that `reload_prices` holds |
//! | `semaphore` | `/thumbnail/{id}` | `resize_image` | permits that `import_photos` holds |
//! | `pool` | `/cart/{id}` | `load_cart` | the connection that `export_carts` holds |
//! | `channel` | `/order/{id}` | `queue_email` | room in a channel, while `send_email` is slow |
//! | `tokio-spawn` | `/invoice/{id}` | `invoice` | the task `render_invoice`, in `fetch_logo` |
//! | `join-set` | `/quotes/{id}` | `compare_quotes` | the task `ask_airline`, not `ask_railway` |
//! | `spawn-blocking` | `/login/{id}` | `login` | the blocking task `check_password` |
//! | `our-spawn` | `/suggestions/{id}` | `suggest` | the task `rank_items`, which waits for a timer |
//! | `timer` | `/payment/{id}` | `back_off` | a timer |
//! | `socket` | `/label/{id}` | `print_label` | a printer's socket |
//! | `redis` | `/voucher/{id}` | `take_voucher` | Redis's reply |
//! | `hyper` | `/tax/{id}` | `fetch_tax` | the reply of a server that is not recorded |
//! | `join` | `/product/{id}` | `product` | the branch `load_reviews`, not `load_details` |
//! | `select` | `/delivery/{id}` | `delivery` | the branch `deadline`, which beats `ask_courier` |
//! | `back-lock` | `/checkout/{id}` | `reserve_stock` | the back's `/stock/{id}`, where `take_stock` waits for a `Mutex` that `recount_stock` holds |
//! | `back-timer` | `/shipping/{id}` | `estimate_shipping` | the back's `/route/{id}`, where `plan_route` waits for a timer |
//! | `worker` | `/search/{id}` | `search` | the worker, which `rebuild_index` blocks |

mod back;
mod front;
mod jobs;
mod partners;
mod processes;
mod traffic;
mod work;

use std::env;
use std::process::ExitCode;

use runtime_events::sources;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::traffic::{FAULTS, Fault};
use crate::work::Result;

// One worker, as in a container with one CPU.
#[runtime_events::main(worker_threads = 1)]
async fn main() -> ExitCode {
    let layer = sources::tracing::layer().with_filter(LevelFilter::INFO);
    tracing_subscriber::registry().with(layer).init();

    let names = Vec::from_iter(env::args().skip(1));
    let result = if names == [back::FLAG] {
        back::run().await
    } else if let Some(faults) = Fault::named(&names) {
        run_shop(faults).await
    } else {
        let names = Vec::from_iter(FAULTS.iter().map(|fault| fault.name));
        eprintln!("usage: services [FAULT]...\nfaults: {}", names.join(" "));
        return ExitCode::from(2);
    };
    if let Err(error) = &result {
        eprintln!("services: {error}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

async fn run_shop(faults: Vec<&'static Fault>) -> Result<()> {
    let (redis, back) = (processes::start_redis()?, processes::start_back()?);
    let front = front::start(redis.address, back.address).await?;
    let send = move || traffic::send(front, back.address, &faults);
    let requests = tokio::task::spawn_blocking(send).await??;
    eprintln!("{requests} requests");
    Ok(())
}
