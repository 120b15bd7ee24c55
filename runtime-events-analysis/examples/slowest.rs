//! Prints a process's three slowest top-level spans, then the causes that `explain` finds.
//!
//! Run it on a pid or a ring file: `cargo run -p runtime-events-analysis --example slowest -- PID`

use std::cmp::Reverse;
use std::error::Error;

use runtime_events::Cursor;
use runtime_events_analysis::{Explain, Stats, analyze, spans};

fn main() -> Result<(), Box<dyn Error>> {
    let input = std::env::args().nth(1).ok_or("name a pid or a ring file")?;
    let open = || input.parse().map_or_else(|_| Cursor::open(&input), Cursor::attach);

    let mut instances = spans(open()?).collect::<Result<Vec<_>, _>>()?;
    instances.retain(|span| span.parent.is_none() && span.outcome.is_measured());
    instances.sort_by_key(|span| Reverse(span.duration_ns));
    for span in instances.iter().take(3) {
        let fields = span.fields.as_ref().map(ToString::to_string).unwrap_or_default();
        println!("{:>8} µs  {} {fields}", span.duration_ns / 1000, span.name);
    }

    // Both analyses share one pass over the records.
    let (stats, explained) = analyze(open()?, (Stats::new(), Explain::new()))?;
    println!("\n{} records read, {} lost", stats.records, stats.lost);
    for finding in &explained.findings {
        println!("{}", finding.verdict);
    }
    Ok(())
}
