//! Samples survive every way of saving them.

use std::ops::ControlFlow;
use std::path::Path;

use runtime_events::tools::{Item, Order, Reader, Sampling, StackSample};

use crate::support::Sandbox;
use crate::support::samples::{FULL_SAMPLING, Slice, save_with_samples};

/// Saves `all.rte`, in which the one slow `nap` first runs and then blocks. Returns its samples.
fn record(sandbox: &Sandbox) -> Vec<StackSample> {
    let file = sandbox.record("job-recurses");
    let slices = Slice::all_in(&file);
    let nap = slices.iter().filter(|slice| slice.name == "nap");
    let nap = nap.max_by_key(|slice| slice.times.end - slice.times.start).unwrap();
    let mut samples = nap.running(&["regex::find", "(unknown)", "app::check"]);
    let blocked = nap.blocked(["read", "file", "/tmp/a\nb"], &["read", "app::load"]);
    samples.splice(250.., blocked.into_iter().skip(250));
    assert_eq!(samples.len(), 500);
    save_with_samples(&file, (FULL_SAMPLING, samples.clone()), &sandbox.path("all.rte"));
    samples
}

fn read(paths: &[&Path]) -> (Option<Sampling>, Vec<StackSample>) {
    let (mut reader, mut samples, mut last_ns) = (Reader::new(), Vec::new(), 0);
    paths.iter().for_each(|path| reader.add(path).unwrap());
    let read = reader.poll(Order::ByBlock, |item| {
        assert!(item.time_ns() >= last_ns, "items are in time order");
        last_ns = item.time_ns();
        if let Item::Sample(_, sample) = item {
            samples.push(sample.clone());
        }
        ControlFlow::Continue(())
    });
    read.unwrap();
    assert!(reader.warnings().is_empty(), "{:?}", reader.warnings());
    (reader.processes()[0].status().sampling, samples)
}

#[test]
fn a_copy_has_every_sample_with_its_names() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let samples = record(&sandbox);
    sandbox.rte(&["snapshot", "all.rte", "-o", "copy.rte"]).text();
    for name in ["all.rte", "copy.rte"] {
        assert_eq!(read(&[&sandbox.path(name)]), (Some(FULL_SAMPLING), samples.clone()));
    }
}

#[test]
fn a_window_has_only_its_own_samples() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let samples = record(&sandbox);
    let window = ["--from", "200ms", "--to", "300ms"];
    sandbox.rte(&[&["snapshot", "all.rte", "-o", "part.rte"], &window[..]].concat()).text();
    let (_, part) = read(&[&sandbox.path("part.rte")]);
    assert_eq!(part.len(), 100);
    assert!(samples.windows(part.len()).any(|run| run == part));
}
