//! The modules of `examples/services`, as three processes: the front, the back, and everything else.
//! The example runs its customers and its partners' servers inside the front, which would add their
//! CPU time to the service's.

#[path = "../../../../examples/services"]
#[allow(dead_code, reason = "the example's own `main` uses the rest")]
mod example {
    pub mod back;
    pub mod front;
    pub mod jobs;
    pub mod partners;
    pub mod processes;
    pub mod traffic;
    pub mod work;
}
#[path = "../../ours/src/records.rs"]
mod records;

use std::io;

use runtime_events::sources;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::example::work::{Failure, Result};
use crate::example::{back, front, jobs, processes, traffic, work};

/// Replaces the example's module for `front`: the partners already run, in another process.
mod partners {
    use std::io;
    use std::net::SocketAddr;

    fn argument(index: usize) -> io::Result<SocketAddr> {
        harness::arguments()[index].parse().map_err(io::Error::other)
    }

    pub fn start_printer() -> io::Result<SocketAddr> {
        argument(3)
    }

    pub fn start_tax_office() -> io::Result<SocketAddr> {
        argument(4)
    }
}

fn main() {
    let result = match harness::arguments()[..] {
        ["surroundings"] => run_surroundings(),
        _ => run_service(),
    };
    result.unwrap_or_else(|error| panic!("{error}"));
}

/// As the example's `#[runtime_events::main]`, except that only `RUNTIME_EVENTS_START` makes it record.
fn run_service() -> Result<()> {
    let runtime = sources::tokio::instrument(&mut shop::runtime_builder()).build()?;
    let layer = sources::tracing::layer().with_filter(LevelFilter::INFO);
    tracing_subscriber::registry().with(layer).init();

    let address = match harness::arguments()[..] {
        ["back"] => runtime.block_on(back::start())?,
        ["front", back, redis, _, _] => {
            runtime.block_on(front::start(redis.parse()?, back.parse()?))?
        }
        _ => panic!("usage: surroundings | back | front BACK REDIS PRINTER TAX_OFFICE"),
    };
    println!("{address}");
    shop::answer_driver(|| (), records::count);
    Ok(())
}

/// Starts Redis and the partners, and prints their addresses. For each line `FRONT BACK ROUND` it
/// then sends a round of requests with no fault, and prints their number.
fn run_surroundings() -> Result<()> {
    let redis = processes::start_redis()?;
    let printer = example::partners::start_printer()?;
    println!("{} {printer} {}", redis.address, example::partners::start_tax_office()?);
    for line in io::stdin().lines() {
        let line = line?;
        let [front, back, round] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(Failure(format!("`{line}` is not two addresses and a round")));
        };
        println!("{}", traffic::send_round(front.parse()?, back.parse()?, &[], round.parse()?)?);
    }
    Ok(())
}
