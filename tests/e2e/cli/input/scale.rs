//! Inputs with thousands of event names or unfinished futures.

use std::fs;

use runtime_events::tools::{self, Reader};

use crate::support::{Sandbox, named};

fn sandbox() -> Sandbox {
    Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "32M")
}

#[test]
fn a_recording_with_thousands_of_names_has_few_chunks() {
    let sandbox = sandbox();
    // `rte snapshot` is avoided, because it also closes a chunk every second.
    let (mut reader, mut bytes) = (Reader::new(), Vec::new());
    reader.add(sandbox.record("span-names 8").as_ref()).unwrap();
    tools::save(&mut reader, &mut bytes).unwrap();
    fs::write(sandbox.path("names.rte"), &bytes).unwrap();
    // Every chunk repeats the definitions of its names, and every reader must parse them.
    let chunks = bytes.windows(8).filter(|window| window == b"RTEC\x01\0\0\0").count();
    assert!((1..=4).contains(&chunks), "{chunks} chunks");

    let stats = sandbox.rte(&["stats", "--json", "names.rte"]).json();
    let counts = stats["spans"].as_array().unwrap().iter().map(|span| &span["count"]);
    assert_eq!(counts.filter(|&count| count == 8).count(), 8000);
}

#[test]
fn one_slow_instance_is_found_among_thousands_of_names() {
    let sandbox = sandbox();
    let report = sandbox.rte(&["explain", "--json", &sandbox.record("span-names 8")]).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!((&finding["name"], &finding["count"]), (&"span.4711".into(), &8.into()));
}

#[test]
fn a_future_evicted_by_unfinished_ones_still_counts_when_it_ends() {
    let sandbox = sandbox();
    let stats = sandbox.rte(&["stats", "--json", &sandbox.record("endless-futures 120000")]).json();
    let (oldest, endless) = (named(&stats["spans"], "oldest"), named(&stats["spans"], "endless"));
    assert_eq!((&oldest["cancelled"], &oldest["partial"]), (&1.into(), &true.into()));
    assert_eq!(endless["unfinished"], 120_000);
}
