//! Prints another process's counters once a second, without declaring any of its events.
//!
//! ```text
//! cargo run --example monitor -- PID
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use runtime_events::{Cursor, RecordKind};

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
    let mut cursor = Cursor::attach(pid)?;
    let mut latest = BTreeMap::new();
    loop {
        while let Some(record) = cursor.read()? {
            if record.kind() == RecordKind::Int {
                // Names come from another program, so they are escaped before they are printed.
                latest.insert(record.name().escape_debug().to_string(), record.value()?);
            }
        }
        let counters: Vec<_> =
            latest.iter().map(|(name, value)| format!("{name}={value}")).collect();
        println!("{} ({} records lost)", counters.join(" "), cursor.lost());
        if cursor.is_finished() {
            return Ok(ExitCode::SUCCESS);
        }
        thread::sleep(Duration::from_secs(1));
    }
}
