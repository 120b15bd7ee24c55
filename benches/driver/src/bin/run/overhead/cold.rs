//! The HTTP example at a low rate, at which each request finds the caches cold.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use driver::process::Scratch;
use driver::service::{Clock, Program, Server, Shoppers, Variant, on_core};
use driver::table::Table;

use super::http::warmed_up;
use super::{Pairs, order, rounds};

const PERIOD: Duration = Duration::from_millis(10);
/// Long enough to include the work that the recorder does every 100 ms.
const REQUESTS_PER_TURN: u32 = 10;
const SECONDS_PER_LAYER: u64 = 40;

pub fn run(_: &Scratch) -> Result<()> {
    let program = Program::Ours.build(Clock::Running)?;
    let mut table = Table::new(
        "A request of the HTTP example at 100 a second: CPU time in µs",
        ["not recording", "added by recording", "95% interval", "rounds"],
    );
    let [our_core, its_core] = harness::two_cores();
    for (name, layer) in [("TraceLayer", "trace-layer"), ("tower", "tower")] {
        let variants = Variant::ours(Program::Ours, layer);
        let round = |number| round(&program, &variants, its_core, number);
        let pairs = Pairs(on_core(our_core, || rounds(SECONDS_PER_LAYER, round))?);
        let [added, interval] = pairs.added();
        table.row(name, [pairs.baseline(), added, interval, pairs.0.len().to_string()]);
    }
    println!("{table}");
    Ok(())
}

/// The servers have `core` to themselves, and only one of them has requests at a time. Otherwise
/// one would warm the caches for the other.
fn round(program: &Path, variants: &[Variant; 2], core: usize, number: usize) -> Result<[f64; 2]> {
    let mut contenders = Vec::new();
    for index in order(2, number) {
        let (server, shoppers) = on_core(core, || warmed_up(program, &variants[index]))?;
        contenders.push((index, server, shoppers));
    }
    let mut micros = [0.0; 2];
    for turn in [0, 1, 1, 0] {
        let (index, server, shoppers) = &mut contenders[turn];
        micros[*index] += take_turn(server, shoppers)? / 2.0;
    }
    for (index, mut server, shoppers) in contenders {
        server.flush()?;
        server.records(shoppers.requests, variants[index].records)?;
        server.finish()?;
    }
    Ok(micros)
}

/// Returns a request's mean CPU time. One more request comes first, after a pause of another length.
fn take_turn(server: &Server, shoppers: &mut Shoppers) -> Result<f64> {
    let mut due = Instant::now();
    let mut request_and_wait = || {
        shoppers.request_at_once(1)?;
        due += PERIOD;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        anyhow::Ok(())
    };
    request_and_wait()?;
    let before = server.cpu_micros()?;
    (0..REQUESTS_PER_TURN).try_for_each(|_| request_and_wait())?;
    Ok((server.cpu_micros()? - before) / f64::from(REQUESTS_PER_TURN))
}
