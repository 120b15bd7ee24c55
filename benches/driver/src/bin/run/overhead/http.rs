//! A request of the HTTP example at full speed, with each recorder and with none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use driver::process::Scratch;
use driver::service::{self, Clock, Program, Server, Shoppers, Variant, on_core};
use driver::table::{Table, number};
use harness::Samples;

use super::{Pairs, order, rounds_until};

/// Enough requests to fill a ring once, so that what is measured is the steady state.
const WARM_UP: u32 = 2000;
const FLUSHES: u32 = 9;
const TURNS: u32 = 6;
/// About 10 ms: short against the machine's drift, and long against refilling the caches.
const REQUESTS_PER_TURN: u32 = 500;
/// A group ends early once it has this many rounds, and an interval of at most this many points.
const ENOUGH_ROUNDS: usize = 80;
const SHARP_INTERVAL: f64 = 0.8;

/// Where a group has these variants.
const NOT_RECORDING: usize = 0;
const RECORDING: usize = 1;
/// The name of a second copy of the variant that is not recording. It shows the method's own error.
const CONTROL: &str = "not recording, again";

type Programs = BTreeMap<Program, PathBuf>;

/// Variants that take turns, for at most about `seconds`.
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
        variants.push(Variant { name: CONTROL, ..variants[NOT_RECORDING].clone() });
        Group { name, variants, seconds: 150 }
    };
    let groups =
        [group("TraceLayer", "trace-layer", "trace-layer"), group("tower", "tower", "no-layer")];
    compare("runtime-events", &groups)
}

pub fn peers(_: &Scratch) -> Result<()> {
    let group = |name, pair: [Variant; 2], seconds| Group { name, variants: pair.into(), seconds };
    let dial9 =
        |spans, records| Variant::pair(Program::Dial9, &["off", spans], &["on", spans], records);
    let chrome =
        Variant::pair(Program::Tracing, &["registry", "trace-layer"], &["file", "trace-layer"], 16);
    let groups = [
        group("released runtime-events", Variant::ours(Program::Released, "trace-layer"), 45),
        group("dial9, TraceLayer", dial9("trace-layer", 22), 15),
        group("dial9, its own spans", dial9("own-spans", 12), 30),
        group("fastrace", Variant::pair(Program::Fastrace, &["off"], &["on"], 2), 30),
        group("tracing-chrome", chrome, 10),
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
        "What is added to a request",
        ["instructions", "CPU, µs", "CPU, %", "95% interval", "rounds"],
    );
    let (programs, stopped) = (build(groups, Clock::Running)?, build(groups, Clock::Stopped)?);
    for group in groups {
        let rounds = on_core(harness::two_cores()[1], || {
            let flush = |variant: &Variant| flush_micros(&programs[&variant.program], variant);
            let flushes: Vec<f64> = group.variants.iter().map(flush).collect::<Result<_>>()?;
            rounds_until(group.seconds, is_sharp, |number| {
                round(group, (&programs, &flushes), number)
            })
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
        add_differences(&mut added, group, &rounds, &instructions);
    }
    println!("{costs}\n{added}");
    Ok(())
}

fn pairs(rounds: &[Vec<Cost>], sides: [usize; 2]) -> Pairs {
    Pairs(rounds.iter().map(|round| sides.map(|side| round[side].cpu_micros)).collect())
}

/// Depends on the interval's width alone, so stopping early favours no result.
fn is_sharp(rounds: &[Vec<Cost>]) -> bool {
    let (_, (low, high)) = pairs(rounds, [NOT_RECORDING, RECORDING]).percentages().centre();
    rounds.len() >= ENOUGH_ROUNDS && high - low <= SHARP_INTERVAL
}

/// Adds a row with each variant that is not recording as the baseline.
fn add_differences(
    table: &mut Table<5>,
    group: &Group,
    rounds: &[Vec<Cost>],
    instructions: &[f64],
) {
    let Group { name, variants, .. } = group;
    for baseline in (0..variants.len()).filter(|&index| index != RECORDING) {
        let contender = if variants[baseline].name == CONTROL { NOT_RECORDING } else { RECORDING };
        let pairs = pairs(rounds, [baseline, contender]);
        let ([micros, _], [percent, interval]) = (pairs.added(), pairs.percent());
        let instructions = (instructions[contender] - instructions[baseline]).round() as i64;
        table.row(
            format!("{name}: {} against {}", variants[contender].name, variants[baseline].name),
            [instructions.to_string(), micros, percent, interval, rounds.len().to_string()],
        );
    }
}

/// Starts a fresh process for each variant, because a process's memory layout affects its speed.
/// They take short turns, so that all meet the same changes in the machine's speed.
fn round(
    group: &Group,
    (programs, flushes): (&Programs, &[f64]),
    number: usize,
) -> Result<Vec<Cost>> {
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
        let cpu_micros = (server.cpu_micros()? - before.cpu_micros - flushes[index]) / requests;
        let records = server.records(shoppers.requests, group.variants[index].records)?;
        let records = records as f64 / f64::from(shoppers.requests);
        server.finish()?;
        costs[index] = Cost { cpu_micros, sleeps, records };
    }
    Ok(costs)
}

/// What flushing costs after the warm-up alone: its backlog, and shutting down. That is not the
/// measured requests' work.
fn flush_micros(program: &Path, variant: &Variant) -> Result<f64> {
    let flush = |_| {
        let (mut server, _shoppers) = warmed_up(program, variant)?;
        let before = server.cpu_micros()?;
        server.flush()?;
        let micros = server.cpu_micros()? - before;
        server.finish().map(|_| micros)
    };
    Ok((0..FLUSHES).map(flush).collect::<Result<Samples>>()?.median())
}

pub fn warmed_up(program: &Path, variant: &Variant) -> Result<(Server, Shoppers)> {
    let server = Server::of(program, variant)?;
    let mut shoppers = Shoppers::connect(&server.address)?;
    shoppers.browse(WARM_UP)?;
    Ok((server, shoppers))
}
