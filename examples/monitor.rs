//! Prints another process's counters once a second, without declaring any of its events.
//!
//! ```text
//! cargo run --example monitor -- PID
//! ```

use std::collections::BTreeMap;
use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use runtime_events::{Cursor, RecordKind, Value};

fn main() -> ExitCode {
    let Some(pid) = env::args().nth(1).and_then(|text| text.parse().ok()) else {
        eprintln!("usage: monitor PID");
        return ExitCode::from(2);
    };
    monitor(pid).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn monitor(pid: u32) -> Result<ExitCode, Box<dyn Error>> {
    let mut cursor = Cursor::attach(pid)?.ordered();
    let (mut latest, mut printed_at) = (BTreeMap::new(), Instant::now());
    while cursor.wait() {
        while let Some(record) = cursor.read()? {
            if record.kind() == RecordKind::Int {
                // Names come from another program, so they are escaped before they are printed.
                latest.insert(record.name().escape_debug().to_string(), record.value()?);
            }
        }
        if printed_at.elapsed() >= Duration::from_secs(1) {
            print(&latest, cursor.lost());
            printed_at = Instant::now();
        }
    }
    print(&latest, cursor.lost());
    Ok(ExitCode::SUCCESS)
}

fn print(latest: &BTreeMap<String, Value>, lost: u64) {
    let counters: Vec<_> = latest.iter().map(|(name, value)| format!("{name}={value}")).collect();
    println!("{} ({lost} records lost)", counters.join(" "));
}
