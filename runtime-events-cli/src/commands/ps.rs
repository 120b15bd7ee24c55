//! `rte ps`

use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use runtime_events::tools::Runtime;
use runtime_events_analysis::stack::{ProcessState, signal_name};
use serde::Serialize;

use crate::failure::{ExitCode, Result};
use crate::input::{FilterCheck, FolderArgs, RingFile};
use crate::term::units::{bytes, count, counted, duration};
use crate::term::{Cell, Output, Table, json, notice, style};

pub const EXAMPLES: &str = "\
Examples:
  rte ps                   Every recorded process that you may read
  rte ps /var/run/events   The processes in one folder
  rte ps 4711              One process

A process is `dead` if it ended without recording an exit status (killed, aborted or crashed).";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folders: FolderArgs,

    /// Print JSON, for programs to read
    #[arg(long)]
    json: bool,

    /// Show every column whole, even if the terminal is too narrow
    #[arg(long)]
    wide: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut filters = FilterCheck::default();
    let files = args.folders.ring_files_with(|reader| filters.add(0, reader))?;
    let list = List { processes: files.iter().map(Row::new).collect() };
    let mut out = Output::stdout().wide(args.wide);
    if args.json {
        json::write_line(&mut out, &list)?;
    } else if list.processes.is_empty() {
        notice::note("no recorded process found; run a program with RUNTIME_EVENTS_START=1");
    } else {
        write_table(&mut out, &list.processes)?;
    }
    out.finish()?;
    filters.report_start_filters(true);
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
struct List {
    processes: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    pid: u32,
    program: String,
    runtime: &'static str,
    alive: bool,
    state: &'static str,
    exit_status: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<String>,
    started_utc_ns: Option<u64>,
    #[serde(skip)]
    age_from_utc_ns: Option<u64>,
    rings: usize,
    bytes: u64,
    on_disk: bool,
    removed: bool,
    threads_without_ring: u64,
    events_refused: u64,
    dropped: u64,
    path: String,
}

impl Row {
    fn new(file: &RingFile) -> Self {
        let RingFile { info, status, loss, .. } = file;
        let crash = status.crash.filter(|crash| crash.is_fatal || crash.is_overflow);
        Self {
            pid: info.pid,
            program: info.program.clone(),
            runtime: if info.runtime == Runtime::Ocaml { "ocaml" } else { "rust" },
            alive: status.alive,
            state: ProcessState::of(status).name(),
            exit_status: status.exit_status,
            signal: crash.map(|crash| signal_name(crash.signal)),
            started_utc_ns: file.started_utc_ns,
            age_from_utc_ns: file.start_by_present_clock_ns(),
            rings: status.rings_used,
            bytes: file.stored_bytes,
            on_disk: info.on_disk,
            removed: file.is_removed,
            threads_without_ring: status.threads_without_ring,
            events_refused: status.events_refused,
            dropped: loss.dropped(),
            path: info.path.display().to_string(),
        }
    }

    fn warnings(&self) -> String {
        let problems = [
            (self.threads_without_ring, "thread", "without a ring"),
            (self.events_refused, "event", "refused"),
            (self.dropped, "record", "dropped"),
        ];
        let problems = problems.into_iter().filter(|(number, ..)| *number > 0);
        let describe = |(number, noun, what)| format!("{} {what}", counted(number, noun));
        let mut warnings: Vec<_> = problems.map(describe).collect();
        warnings.extend(
            (self.on_disk && self.alive).then(|| "on disk, which can stall the program".into()),
        );
        let removed = "file removed, so a crash leaves nothing; see systemd's RemoveIPC";
        warnings.extend(self.removed.then(|| removed.into()));
        warnings.join("; ")
    }
}

fn write_table(out: &mut Output, rows: &[Row]) -> io::Result<()> {
    let now_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    let mut table = Table::new(&[
        ">pid", "program", "runtime", "state", ">started", ">rings", ">size", "file", "warnings",
    ]);
    let has_ocaml = rows.iter().any(|row| row.runtime != "rust");
    for row in rows {
        let state = match (row.state, row.exit_status) {
            ("running", _) => Cell::styled(style::GOOD, row.state),
            ("paused", _) => Cell::styled(style::WARNING, row.state),
            ("exited", None | Some(0)) => row.state.into(),
            ("exited", Some(status)) => Cell::styled(style::BAD, format_args!("exited {status}")),
            (state, _) => match &row.signal {
                Some(signal) => Cell::styled(style::BAD, format_args!("{state} ({signal})")),
                None => Cell::styled(style::BAD, state),
            },
        };
        let age =
            row.age_from_utc_ns.map(|ns| format!("{} ago", duration(now_ns.saturating_sub(ns))));
        table.row([
            row.pid.into(),
            Cell::styled(style::NAME, &row.program),
            Cell::when(has_ocaml, row.runtime),
            state,
            age.unwrap_or_default().into(),
            count(row.rings as u64).into(),
            bytes(row.bytes).into(),
            Cell::styled(style::FAINT, &row.path),
            Cell::styled(style::WARNING, row.warnings()),
        ]);
    }
    table.write(out)
}
