//! The two services with Redis, under their own customers' load, with no fault planted.

use std::path::Path;

use anyhow::Result;
use driver::build;
use driver::process::Scratch;
use driver::service::{Server, on_core};
use driver::table::{Table, number};
use harness::Samples;

use super::{Pairs, order, rounds};

const SECONDS: u64 = 30;
/// In each turn the customers visit every route once.
const TURNS: u32 = 4;

pub fn run(_: &Scratch) -> Result<()> {
    let (program, [our_core, its_core]) = (build::program("shop/services")?, harness::two_cores());
    let mut surroundings = on_core(our_core, || Server::start(&program, &["surroundings"], false))?;
    let mut records = Samples::default();
    let round = |number| round(&program, &mut surroundings, its_core, number, &mut records);
    let pairs = Pairs(on_core(our_core, || rounds(SECONDS, round))?);
    surroundings.finish()?;

    let title = format!("A request of the two services, in {} rounds", pairs.0.len());
    let headings = ["records", "not recording, µs", "added, µs", "added, %", "95% interval"];
    let (mut table, [micros, _]) = (Table::new(title, headings), pairs.added());
    let [percent, interval] = pairs.percent();
    table.row("CPU time", [number(records.median()), pairs.baseline(), micros, percent, interval]);
    println!("{table}");
    Ok(())
}

/// Returns a request's CPU time without and with recording, and adds its records to `records`.
fn round(
    program: &Path,
    surroundings: &mut Server,
    core: usize,
    number: usize,
    records: &mut Samples,
) -> Result<[f64; 2]> {
    let mut contenders = Vec::new();
    for index in order(2, number) {
        let mut shop = on_core(core, || Shop::start(program, surroundings, index == 1))?;
        // The first visit opens connections and registers each span.
        shop.visit(surroundings)?;
        contenders.push((index, shop));
    }
    let mut micros = [0.0; 2];
    for _ in 0..TURNS {
        for (index, shop) in &mut contenders {
            let before = shop.cpu_micros()?;
            let requests = shop.visit(surroundings)?;
            micros[*index] += (shop.cpu_micros()? - before) / f64::from(requests * TURNS);
        }
    }
    for (index, shop) in contenders {
        let per_request = shop.finish()?;
        records.extend((index == 1).then_some(per_request));
    }
    Ok(micros)
}

struct Shop {
    front: Server,
    back: Server,
    visits: u32,
    requests: u32,
}

impl Shop {
    fn start(program: &Path, surroundings: &Server, is_recording: bool) -> Result<Self> {
        let back = Server::start(program, &["back"], is_recording)?;
        let mut arguments = vec!["front", &back.address];
        arguments.extend(surroundings.address.split(' '));
        let front = Server::start(program, &arguments, is_recording)?;
        Ok(Self { front, back, visits: 0, requests: 0 })
    }

    /// Has the customers visit every route, and returns the number of requests.
    fn visit(&mut self, surroundings: &mut Server) -> Result<u32> {
        let line = format!("{} {} {}", self.front.address, self.back.address, self.visits);
        let requests = surroundings.ask(&line)?.parse()?;
        self.visits += 1;
        self.requests += requests;
        Ok(requests)
    }

    fn cpu_micros(&self) -> Result<f64> {
        Ok(self.front.cpu_micros()? + self.back.cpu_micros()?)
    }

    /// Returns the records for each request.
    fn finish(self) -> Result<f64> {
        let mut records = 0;
        // Each visit reaches the back at least once.
        for (mut service, requests) in [(self.front, self.requests), (self.back, self.visits)] {
            service.flush()?;
            records += service.records(requests, 2)?;
            service.finish()?;
        }
        Ok(records as f64 / f64::from(self.requests))
    }
}
