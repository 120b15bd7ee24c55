//! Measures runtime-events and comparable recorders, and prints Markdown tables.

mod cli;
mod diff;
mod examples;
mod follow;
mod growth;
mod history;
mod latency;
mod memory;
mod overhead;
mod read;
mod report;
mod serve;
mod size;
mod sources;
mod stacks;
mod wakes;
mod write;

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::Result;
use driver::process::{Scratch, output};

struct Section {
    name: &'static str,
    about: &'static str,
    run: fn(&Scratch) -> Result<()>,
}

const SECTIONS: [Section; 20] = [
    Section {
        name: "write",
        about: "each kind of probe, the floor, and other recorders",
        run: write::run,
    },
    Section {
        name: "latency",
        about: "single events, a thread's first event, and start()",
        run: latency::run,
    },
    Section {
        name: "history",
        about: "time and memory with the history, beside those without",
        run: history::run,
    },
    Section {
        name: "retention",
        about: "which incidents of a simulated day the history still has an hour later",
        run: history::retention,
    },
    Section { name: "read", about: "Cursor::read and OCaml's read_poll", run: read::run },
    Section {
        name: "cli",
        about: "rte following a writer, exporting, and its recordings' size",
        run: cli::run,
    },
    Section {
        name: "report",
        about: "rte explain, rte stats and the HTML report, on ten million records",
        run: report::run,
    },
    Section {
        name: "serve",
        about: "rte serve with 50 idle processes, and its memory under churn",
        run: serve::run,
    },
    Section {
        name: "http",
        about: "a request of the HTTP example: recording, not recording, and with no recorder",
        run: overhead::http::ours,
    },
    Section {
        name: "peers",
        about: "the same with the released version, dial9, fastrace and tracing",
        run: overhead::http::peers,
    },
    Section {
        name: "cold",
        about: "the HTTP example at 100 requests a second",
        run: overhead::cold::run,
    },
    Section {
        name: "services",
        about: "the two services with Redis",
        run: overhead::services::run,
    },
    Section { name: "files", about: "the file example", run: overhead::files::run },
    Section {
        name: "size",
        about: "code per call site and build time, against tracing",
        run: size::run,
    },
    Section {
        name: "sources",
        about: "the allocator, the locks and the tracing layer",
        run: sources::run,
    },
    Section { name: "wakes", about: "a wrapped waker, and 10,000 idle tasks", run: wakes::run },
    Section {
        name: "stacks",
        about: "what --stacks costs, and how often its stacks are complete and its verdicts right",
        run: stacks::run,
    },
    Section {
        name: "diff",
        about: "how often rte diff --fail-over is right on a busy machine",
        run: diff::run,
    },
    Section {
        name: "growth",
        about: "each command's time and memory at ten times the spans, depth or processes",
        run: growth::run,
    },
    Section {
        name: "memory",
        about: "rte's peak memory at 10 and 100 million records",
        run: memory::run,
    },
];

/// The sections that run only when they are named.
const SLOW: [&str; 2] = ["memory", "retention"];
/// The sections that the name `overhead` stands for.
const OVERHEAD: [&str; 5] = ["http", "peers", "cold", "services", "files"];

fn main() -> ExitCode {
    let expand = |name| if name == "overhead" { OVERHEAD.to_vec() } else { vec![name] };
    let names = Vec::from_iter(harness::arguments().into_iter().flat_map(expand));
    if names.iter().any(|name| matches!(*name, "-h" | "--help")) {
        print!("{}", usage());
        return ExitCode::SUCCESS;
    }
    if let Some(unknown) =
        names.iter().find(|name| SECTIONS.iter().all(|section| section.name != **name))
    {
        eprint!("error: there is no section `{unknown}`\n\n{}", usage());
        return ExitCode::from(2);
    }
    println!("{}\n", machine());
    let is_wanted =
        |name| if names.is_empty() { !SLOW.contains(&name) } else { names.contains(&name) };
    let mut failed = Vec::new();
    for section in SECTIONS.iter().filter(|section| is_wanted(section.name)) {
        println!("## {}\n", section.name);
        let start = Instant::now();
        match Scratch::new().and_then(|scratch| (section.run)(&scratch)) {
            Ok(()) => eprintln!("{} took {:.0?}\n", section.name, start.elapsed()),
            Err(error) => {
                println!("FAILED: {error:#}\n");
                failed.push(section.name);
            }
        }
    }
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: could not measure {}", failed.join(", "));
    ExitCode::FAILURE
}

fn usage() -> String {
    let sections: String = SECTIONS
        .iter()
        .map(|section| format!("  {:10}{}\n", section.name, section.about))
        .collect();
    format!(
        "usage: benches/run [SECTION...]\n\n{sections}\n\
         `overhead` stands for {OVERHEAD:?}.\n\
         With no SECTION, all but {SLOW:?} run. The status is 1 if something could not be measured\n\
         or was not recording.\n"
    )
}

fn machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let (processors, kernel, load) =
        (read("/proc/cpuinfo"), read("/proc/sys/kernel/osrelease"), read("/proc/loadavg"));
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    format!(
        "{}, {} cores, Linux {}, {}. Load average before the run: {}.",
        model.unwrap_or(std::env::consts::ARCH),
        std::thread::available_parallelism().map_or(1, usize::from),
        kernel.trim(),
        output(Command::new("rustc").arg("--version")).unwrap_or_default().trim(),
        load.split(' ').next().unwrap_or_default(),
    )
}
