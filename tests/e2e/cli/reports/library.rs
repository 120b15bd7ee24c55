//! The analysis library gives the same reports as `rte`.

use runtime_events::Cursor;
use runtime_events_analysis::{Explain, Stacks, Stats, analyze, spans};
use serde_json::to_value;

use crate::support::Sandbox;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/explain/http-noisy.rte");

#[test]
fn each_report_serializes_to_the_json_of_its_command() {
    let analyses = (Stats::new(), Explain::new(), Stacks::new());
    let (stats, explain, stack) = analyze(Cursor::open(RECORDING).unwrap(), analyses).unwrap();
    assert!(!explain.findings.is_empty() && !stack.processes[0].last_records.is_empty());
    for (command, report) in
        [("stats", to_value(stats)), ("explain", to_value(explain)), ("stack", to_value(stack))]
    {
        let printed = Sandbox::new().rte(&[command, "--json", RECORDING]).json();
        assert_eq!(report.unwrap(), printed, "{command}");
    }
}

#[test]
fn the_instances_add_up_to_the_rows_of_stats() {
    let instances: Vec<_> = spans(Cursor::open(RECORDING).unwrap()).map(Result::unwrap).collect();
    let rows = analyze(Cursor::open(RECORDING).unwrap(), Stats::new()).unwrap().spans;
    assert!(rows.iter().any(|row| row.count > 100 && row.polls.is_some()), "{rows:?}");
    for row in rows {
        let ended =
            instances.iter().filter(|span| span.name == row.name && span.outcome.is_measured());
        let self_ns: Vec<u64> = ended.map(|span| span.self_ns).collect();
        assert_eq!(
            (self_ns.len() as u64, self_ns.iter().sum()),
            (row.count, row.self_ns),
            "{row:?}"
        );
    }
}
