//! OCaml's own reader, unchanged, reads a live Rust process.

use runtime_events::runtime::{Counter, Phase};

use super::compiler::compile;
use crate::support::{Running, Sandbox, scenario_program};

/// A Rust process and `programs/consumer.ml`.
struct Pair {
    producer: Running,
    consumer: Running,
}

impl Pair {
    fn start(sandbox: &Sandbox, scenario: &str, mode: &str) -> Self {
        Self::attach(sandbox, sandbox.start(scenario), mode)
    }

    fn attach(sandbox: &Sandbox, producer: Running, mode: &str) -> Self {
        let mut consumer = sandbox.command(compile(sandbox, "consumer", &[]));
        let mut consumer = Running::start(consumer.args([mode, sandbox.rings(), &producer.pid()]));
        consumer.wait_for_checkpoint();
        Self { producer, consumer }
    }

    /// The consumer's output for the records written since the last call.
    fn read(&mut self) -> Vec<String> {
        self.consumer.proceed();
        let lines = std::iter::repeat_with(|| self.consumer.wait_for(""));
        lines.take_while(|line| line != "checkpoint").collect()
    }

    fn step(&mut self) -> Vec<String> {
        self.producer.step();
        self.read()
    }
}

fn blob(length: usize) -> String {
    format!("0 custom peer.blob \"{}\"", "b".repeat(length))
}

const TWO_POLLS: [&str; 4] = [
    "0 span peer.task begin",
    "0 span peer.task end",
    "0 span peer.task begin",
    "0 span peer.task end",
];

#[test]
#[ignore = "needs OCaml 5.3"]
fn every_kind_of_record() {
    let sandbox = Sandbox::new();
    let mut pair = Pair::start(&sandbox, "every-kind-for-ocaml", "step");
    let pid = pair.producer.pid();
    let opening = ["ring_start", "domain_spawn"].map(|step| format!("0 lifecycle {step} {pid}"));
    assert_eq!(pair.read(), [&opening[0], &opening[1], "0 unit peer.tick -"]);

    // OCaml skips a custom event that it has not registered.
    let numbers = ["0 int peer.number -5", "0 int peer.number 1099511627776"];
    assert_eq!(pair.step(), [numbers[0], numbers[1], "0 custom peer.point 3,-4"]);

    // OCaml never sees the payloads that would overrun its buffer.
    let mut blobs = [0, 7, 8, 1023, 1024].map(blob).to_vec();
    blobs.push("0 unit peer.tick -".into());
    assert_eq!(pair.step(), blobs);

    // Each poll is a span of its own, and a dropped future adds no end.
    let nested = [
        "0 span peer.plain begin",
        "0 span peer.query begin",
        "0 span peer.query end",
        "0 span peer.plain end",
    ];
    assert_eq!(pair.step(), [nested, TWO_POLLS, TWO_POLLS].concat());

    let long = |last| format!("0 int {}{last} 5", "n".repeat(126));
    let twice = ["0 int peer.twice 1", "0 unit peer.twice#2 -", "0 int peer.twice 4"];
    assert_eq!(pair.step(), [twice[0], twice[1], twice[2], &long('i'), &long('u')]);

    let mut lines = pair.step();
    lines.sort_by_key(|line| line.starts_with('1'));
    let tid = lines[2].rsplit(' ').next().unwrap();
    assert!(tid.parse::<u32>().is_ok() && tid != pid, "{lines:#?}");
    let expected = [
        "0 lifecycle ring_pause -",
        "0 lifecycle ring_resume -",
        &format!("1 lifecycle domain_spawn {tid}"),
        "1 int peer.number 6",
        &format!("1 lifecycle domain_terminate {tid}"),
    ];
    assert_eq!(lines, expected);

    pair.producer.finish().text();
    assert_eq!(pair.read(), ["0 lifecycle ring_stop -"]);
    pair.consumer.finish().text();
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn every_phase_and_counter_has_the_name_that_ocaml_gives_it() {
    // The largest rings that `rte` asks for put the name table far beyond 4 GiB.
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64M");
    let lines = Pair::start(&sandbox, "every-runtime-id", "step").read();
    let phases = (0..)
        .map_while(Phase::from_id)
        .flat_map(|phase| ["begin", "end"].map(|kind| format!("0 {kind} {} -", phase.name())));
    let counters = (0..)
        .map_while(Counter::from_id)
        .map(|counter| format!("0 counter {} {}", counter.name(), u64::from(counter.id()) << 32));
    let buckets = "0 alloc - 1,1,1,1,1,1,1,1,1,1,10,10,10,10,10,10,10,10,10,21".to_owned();
    assert_eq!(lines[2..], phases.chain(counters).chain([buckets]).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn ocamls_variables_start_a_rust_program() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(scenario_program());
    command.arg("every-kind-for-ocaml").env_remove("RUNTIME_EVENTS_DIR");
    command.env("OCAML_RUNTIME_EVENTS_DIR", sandbox.rings());
    command.env("OCAML_RUNTIME_EVENTS_START", "1").env("OCAML_RUNTIME_EVENTS_PRESERVE", "1");
    let mut producer = Running::start(&mut command);
    producer.finish().text();
    let lines = Pair::attach(&sandbox, producer, "step").read();
    assert_eq!(lines[2], "0 unit peer.tick -");
    assert!(lines.contains(&"0 lifecycle ring_stop -".into()), "{lines:#?}");
}

fn rounds(numbers: std::ops::Range<usize>) -> Vec<String> {
    let round = |round| {
        let opening = [format!("0 int peer.number {round}"), "0 span peer.query begin".into()];
        let rest = TWO_POLLS.into_iter().chain(["0 span peer.query end"]).map(String::from);
        opening.into_iter().chain([blob(round * 101 % 1025)]).chain(rest)
    };
    numbers.flat_map(round).collect()
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn wrap_around_loses_nothing_until_the_reader_is_lapped() {
    // Three rounds always fit in the ring, and all the batches together wrap around over 50 times.
    const BATCHES: usize = 250;
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let scenario = format!("laps-for-ocaml {}100 3", "3 ".repeat(BATCHES));
    let mut pair = Pair::start(&sandbox, &scenario, "step");
    pair.read();
    for batch in 0..BATCHES {
        assert_eq!(pair.step(), rounds(3 * batch..3 * batch + 3));
    }

    let (first, last) = (3 * BATCHES, 3 * BATCHES + 100);
    let lines = pair.step();
    assert!(lines[0].starts_with("0 lost - "), "{}", lines[0]);
    assert!(lines.len() > rounds(0..3).len() && rounds(first..last).ends_with(&lines[1..]));
    assert_eq!(pair.step(), rounds(last..last + 3));
    pair.consumer.finish().text();
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn fast_writers_are_read_in_order_with_every_gap_reported() {
    const COUNT: u64 = 300_000;
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let mut pair = Pair::start(&sandbox, &format!("flat-out-for-ocaml {COUNT}"), "follow");
    pair.producer.finish().text();
    let mut rings = [(0, false); 2];
    for line in pair.consumer.finish().text().lines().skip(1) {
        let [ring, kind, name, value] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (last, after_gap) = &mut rings[ring.parse::<usize>().unwrap()];
        match (kind, name) {
            ("int", "peer.number") => {
                let number = value.parse().unwrap();
                assert!(number == *last + 1 || (*after_gap && number > *last), "{line}, {last}");
                *last = number;
                *after_gap = false;
            }
            ("lost", _) => *after_gap = true,
            ("span", "peer.plain") | ("unit", "peer.tick") | ("lifecycle", _) => {}
            _ => panic!("never written: {line}"),
        }
    }
    assert_eq!(rings.map(|(last, _)| last), [COUNT; 2]);
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn long_thread_names_are_skipped() {
    let sandbox = Sandbox::new();
    let lines = Pair::start(&sandbox, "successive-thread-names", "step").read();
    let begins =
        lines.iter().filter_map(|line| line.strip_prefix("0 span ")?.strip_suffix(" begin"));
    assert_eq!(Vec::from_iter(begins), ["first", "second", "endless", "sixteen", "last"]);
}
