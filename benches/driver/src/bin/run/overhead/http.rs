//! A request of the HTTP example at full speed, with each recorder and with none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use driver::process::Scratch;
use driver::service::{self, Clock, Program, Server, Shoppers, Variant, on_core};
use driver::table::{Table, number};
use harness::Samples;

use super::{Pairs, order, rounds};

/// Enough requests to fill a ring once, so that what is measured is the steady state.
const WARM_UP: u32 = 2000;
const TURNS: u32 = 8;
const REQUESTS_PER_TURN: u32 = 500;

type Programs = BTreeMap<Program, PathBuf>;

/// Variants that take turns. The first is not recording and the second is.
struct Group {
    name: &'static str,
    variants: Vec<Variant>,
    seconds: u64,
}

/// What a request took in one round.
#[derive(Clone, Copy, Default)]
struct Cost {
    cpu_micros: f64,
    sleeps: f64,
    records: f64,
}

pub fn ours(_: &Scratch) -> Result<()> {
    let group = |name, layer, layer_without_us| {
        let without_us = |name, subscriber| {
            Variant::plain(name, Program::Tracing, &[subscriber, layer_without_us])
        };
        let mut variants = Vec::from(Variant::ours(Program::Ours, layer));
        variants.push(without_us("no recorder, a registry", "registry"));
        variants.push(without_us("no recorder, no subscriber", "no-subscriber"));
        variants.push(Variant { name: CONTROL, ..variants[0].clone() });
        Group { name, variants, seconds: 60 }
    };
    let groups =
        [group("TraceLayer", "trace-layer", "trace-layer"), group("tower", "tower", "no-layer")];
    compare("runtime-events", &groups)
}

const CONTROL: &str = "not recording, again";

pub fn peers(_: &Scratch) -> Result<()> {
    let group = |name, pair: [Variant; 2]| Group { name, variants: pair.into(), seconds: 24 };
    let dial9 = |spans| Variant::pair(Program::Dial9, &["off", spans], &["on", spans]);
    let chrome =
        Variant::pair(Program::Tracing, &["registry", "trace-layer"], &["file", "trace-layer"]);
    let groups = [
        group("released runtime-events", Variant::ours(Program::Released, "trace-layer")),
        group("dial9, TraceLayer", dial9("trace-layer")),
        group("dial9, its own spans", dial9("own-spans")),
        group("fastrace", Variant::pair(Program::Fastrace, &["off"], &["on"])),
        group("tracing-chrome", chrome),
    ];
    compare("other recorders", &groups)
}

fn build(groups: &[Group], clock: Clock) -> Result<Programs> {
    let variants = groups.iter().flat_map(|group| &group.variants);
    let programs = BTreeSet::from_iter(variants.map(|variant| variant.program));
    programs.into_iter().map(|program| Ok((program, program.build(clock)?))).collect()
}

fn compare(recorders: &str, groups: &[Group]) -> Result<()> {
    let mut costs = Table::new(
        format!("A request of the HTTP example, with {recorders}"),
        ["instructions", "system calls", "wake-ups", "records", "CPU, µs"],
    );
    let mut added = Table::new(
        "What that adds to a request; medians over rounds",
        ["instructions", "CPU, µs", "CPU, %", "95% interval", "rounds"],
    );
    let (programs, stopped) = (build(groups, Clock::Running)?, build(groups, Clock::Stopped)?);
    for group in groups {
        let rounds = on_core(harness::two_cores()[1], || {
            rounds(group.seconds, |number| round(group, &programs, number))
        })?;

        let mut instructions = Vec::new();
        for (index, variant) in group.variants.iter().enumerate() {
            let median = |value: fn(&Cost) -> f64| {
                Samples::from_iter(rounds.iter().map(|round| value(&round[index]))).median()
            };
            instructions.push(service::instructions(&stopped[&variant.program], variant)?);
            let values = [
                instructions[index],
                service::system_calls(&programs[&variant.program], variant)?,
                median(|cost| cost.sleeps),
                median(|cost| cost.records),
                median(|cost| cost.cpu_micros),
            ];
            costs.row(format!("{}: {}", group.name, variant.name), values.map(number));
        }

        for (baseline, variant) in group.variants.iter().enumerate() {
            let contender = match variant.name {
                _ if variant.is_recording => continue,
                CONTROL => 0,
                _ => 1,
            };
            let pair = |round: &Vec<Cost>| [baseline, contender].map(|side| round[side].cpu_micros);
            let pairs = Pairs(rounds.iter().map(pair).collect());
            let ([micros, _], [percent, interval]) = (pairs.added(), pairs.percent());
            let instructions = format!("{:.0}", instructions[contender] - instructions[baseline]);
            added.row(
                format!(
                    "{}: {} against {}",
                    group.name, group.variants[contender].name, variant.name
                ),
                [instructions, micros, percent, interval, rounds.len().to_string()],
            );
        }
    }
    println!("{costs}\n{added}");
    Ok(())
}

/// Starts a fresh process for each variant, because a process's memory layout affects its speed.
/// They take short turns, so that all meet the same changes in the machine's speed.
fn round(group: &Group, programs: &Programs, number: usize) -> Result<Vec<Cost>> {
    let order = order(group.variants.len(), number);
    let mut contenders = Vec::new();
    for &index in &order {
        let variant = &group.variants[index];
        let (server, shoppers) = warmed_up(&programs[&variant.program], variant)?;
        server.pause()?;
        let (cpu_micros, sleeps) = (server.cpu_micros()?, server.worker_sleeps()?);
        contenders.push((server, shoppers, Cost { cpu_micros, sleeps, records: 0.0 }));
    }
    for _ in 0..TURNS {
        for (server, shoppers, _) in &mut contenders {
            server.resume();
            shoppers.browse(REQUESTS_PER_TURN)?;
            server.pause()?;
        }
    }
    let (requests, mut costs) =
        (f64::from(TURNS * REQUESTS_PER_TURN), vec![Cost::default(); order.len()]);
    for (index, (mut server, shoppers, before)) in order.into_iter().zip(contenders) {
        let sleeps = (server.worker_sleeps()? - before.sleeps) / requests;
        server.resume();
        server.flush()?;
        let cpu_micros = (server.cpu_micros()? - before.cpu_micros) / requests;
        let records = server.records(shoppers.requests)? as f64 / f64::from(shoppers.requests);
        server.finish()?;
        costs[index] = Cost { cpu_micros, sleeps, records };
    }
    Ok(costs)
}

pub fn warmed_up(program: &Path, variant: &Variant) -> Result<(Server, Shoppers)> {
    let server = Server::of(program, variant)?;
    let mut shoppers = Shoppers::connect(&server.address)?;
    shoppers.browse(WARM_UP)?;
    Ok((server, shoppers))
}
