//! `rte export`, checked against `rte dump` and `rte stats` on the same input.

/// Runs each case on the Chrome JSON directly, and on both formats through Perfetto.
macro_rules! in_every_viewer {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::Viewer;

            #[test]
            fn as_json() {
                super::$case(Viewer::Plain);
            }

            #[test]
            #[ignore = "needs Perfetto's trace processor"]
            fn in_perfetto() {
                super::$case(Viewer::Perfetto("pftrace"));
                super::$case(Viewer::Perfetto("json"));
            }
        }
    )*};
}

mod arrows;
mod flame;
mod foreign;
mod html;
mod parquet;
mod timeline;
pub(super) mod trace;
mod usage;
mod values;

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, number, wait_until};

const HOUR_NS: u64 = 3_600_000_000_000;

/// Runs `rte export -o OUTPUT ARGS`, and returns the output's path.
#[track_caller]
fn export(sandbox: &Sandbox, output: &str, args: &[&str]) -> String {
    sandbox.rte(&[&["export", "-o", output], args].concat()).text();
    sandbox.path(output).display().to_string()
}

fn dump(sandbox: &Sandbox, inputs: &[&str]) -> Vec<Value> {
    sandbox.rte(&[&["dump", "--json"], inputs].concat()).json_lines()
}

/// The times of the records of this kind and name.
fn times(records: &[Value], kind: &str, name: &str) -> Vec<u64> {
    let found = records.iter().filter(|record| record["kind"] == kind && record["name"] == name);
    found.map(|record| number(&record["time_ns"])).collect()
}

/// Copies a ring file as if the host `far` had written it an hour later, with the same pid.
fn from_another_host(sandbox: &Sandbox, ring_file: &str) -> String {
    const START_UTC_AT: usize = 14 * 8;
    const HOST_AT: usize = 64 * 8;
    let mut bytes = fs::read(ring_file).unwrap();
    let start_utc = bytes[START_UTC_AT..].first_chunk_mut().unwrap();
    *start_utc = (u64::from_ne_bytes(*start_utc) + HOUR_NS).to_ne_bytes();
    bytes[HOST_AT..][..128].fill(0);
    bytes[HOST_AT..][..3].copy_from_slice(b"far");
    fs::write(sandbox.path("far.events"), bytes).unwrap();
    "far.events".into()
}

/// Records `spans-around-a-gap` with a reader that falls behind, and returns the file's name.
pub(super) fn recording_with_a_gap(sandbox: &Sandbox) -> &'static str {
    let mut live = sandbox.start("spans-around-a-gap");
    let mut rte = sandbox.start_rte(&["record", "-o", "gap.rte", &live.pid()]);
    wait_until("the first records are saved", || {
        sandbox.rte(&["dump", "gap.rte"]).stdout.contains("before")
    });
    rte.while_stopped(|| _ = live.finish());
    rte.finish().text();
    "gap.rte"
}
