//! Launches a scheduler, and reports how long each of its fibers waited for a worker.
//!
//! ```text
//! cargo build --examples
//! target/debug/examples/fiber-monitor target/debug/examples/fiber-scheduler
//! ```

mod events;

use std::collections::HashMap;
use std::env;
use std::error::Error;
use std::process::{Command, ExitCode};
use std::time::Duration;

use events::fiber::{Finished, Switch, Tag, Yielded};
use runtime_events::Cursor;

struct Fiber {
    name: String,
    /// When the fiber last joined the run queue.
    queued_ns: u64,
    waits: Vec<Duration>,
}

fn main() -> ExitCode {
    let mut words = env::args_os().skip(1);
    let Some(program) = words.next() else {
        eprintln!("usage: fiber-monitor SCHEDULER [ARGUMENT]...");
        return ExitCode::from(2);
    };
    monitor(Command::new(program).args(words)).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn monitor(scheduler: &mut Command) -> Result<ExitCode, Box<dyn Error>> {
    let (mut child, cursor) = Cursor::launch(scheduler)?;
    let mut fibers = HashMap::new();
    // A fiber moves between threads, so its records make sense only in order of time.
    for record in cursor.ordered().follow() {
        let record = record?;
        if record.lost_before() > 0 {
            // Any fiber's figures may now be wrong, so none of them is reported.
            eprintln!("{} records were lost", record.lost_before());
            fibers.clear();
        }
        let now_ns = record.time_ns();
        match record.decode::<Tag>()? {
            Some(Tag::Created(created)) => {
                // The name comes from another program, so it is escaped before it is printed.
                let name = created.name.escape_debug().to_string();
                fibers.insert(created.fiber, Fiber { name, queued_ns: now_ns, waits: Vec::new() });
            }
            Some(Tag::Switch(Switch(id))) => {
                let Some(fiber) = fibers.get_mut(&id) else { continue };
                fiber.waits.push(Duration::from_nanos(now_ns.saturating_sub(fiber.queued_ns)));
            }
            Some(Tag::Yielded(Yielded(id))) => {
                let Some(fiber) = fibers.get_mut(&id) else { continue };
                fiber.queued_ns = now_ns;
            }
            Some(Tag::Finished(Finished(id))) => {
                let Some(Fiber { name, waits, .. }) = fibers.remove(&id) else { continue };
                let (turns, total) = (waits.len(), waits.iter().sum::<Duration>());
                let longest = waits.into_iter().max().unwrap_or_default();
                println!("{name:<10} {turns} turns, waited {total:>7.1?}, at most {longest:>7.1?}");
            }
            _ => {}
        }
    }
    Ok(if child.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
