//! The report of `rte stack`, as JSON. The field names are its keys.

use std::io;

use runtime_events::Value;
use runtime_events::tools::SavedRecord;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Output, json, json_records, process_state};
use crate::analysis::spans::merged_fields;
use crate::analysis::stack::{Report, ThreadStack, Waiting};

pub fn write(out: &mut Output, reports: &[Report]) -> io::Result<()> {
    let processes = reports.iter().map(ProcessRow::new).collect::<io::Result<_>>()?;
    json::write_line(out, &Whole { processes })
}

#[derive(Serialize)]
struct Whole<'a> {
    processes: Vec<ProcessRow<'a>>,
}

#[derive(Serialize)]
struct ProcessRow<'a> {
    pid: u32,
    program: &'a str,
    state: &'static str,
    exit_status: Option<i32>,
    time_ns: u64,
    threads: Vec<ThreadRow<'a>>,
    async_spans: Vec<WaitingRow<'a>>,
    panic: Option<Box<RawValue>>,
    panicked_in: Option<&'a [&'static str]>,
    last_records: Vec<Box<RawValue>>,
}

#[derive(Serialize)]
struct ThreadRow<'a> {
    tid: u32,
    thread: &'a str,
    depth: u32,
    last_record_ns: Option<u64>,
    spans: Vec<SpanRow<'a>>,
}

#[derive(Serialize)]
struct SpanRow<'a> {
    name: &'a str,
    #[serde(serialize_with = "json::serialize_payload")]
    fields: Option<Value>,
    instance: Option<u64>,
    begin_ns: u64,
    age_ns: u64,
}

#[derive(Serialize)]
struct WaitingRow<'a> {
    #[serde(flatten)]
    span: SpanRow<'a>,
    tid: u32,
    thread: &'a str,
    polls: Option<u64>,
    idle_ns: u64,
    partial: bool,
}

impl<'a> ProcessRow<'a> {
    fn new(report: &'a Report) -> io::Result<Self> {
        let Report { info, status, time_ns, panic, .. } = report;
        Ok(Self {
            pid: info.pid,
            program: &info.program,
            state: process_state(status),
            exit_status: status.exit_status,
            time_ns: *time_ns,
            threads: report.threads.iter().map(|it| ThreadRow::new(it, *time_ns)).collect(),
            async_spans: report.waiting.iter().map(|it| WaitingRow::new(it, *time_ns)).collect(),
            panic: panic.as_ref().map(|panic| as_dumped(&panic.record)).transpose()?,
            panicked_in: panic.as_ref().map(|panic| &panic.inside[..]),
            last_records: report.last_records.iter().map(as_dumped).collect::<io::Result<_>>()?,
        })
    }
}

impl<'a> ThreadRow<'a> {
    fn new(stack: &'a ThreadStack, now_ns: u64) -> Self {
        let spans = stack.frames.iter().map(|(frame, fields)| SpanRow {
            name: frame.event.name(),
            fields: merged_fields(fields),
            instance: frame.instance,
            begin_ns: frame.begin_ns,
            age_ns: now_ns.saturating_sub(frame.begin_ns),
        });
        Self {
            tid: stack.thread.tid,
            thread: &stack.thread.name,
            depth: stack.depth,
            last_record_ns: stack.last_record_ns,
            spans: spans.collect(),
        }
    }
}

impl<'a> WaitingRow<'a> {
    fn new(Waiting { thread, span, last_poll_ns }: &'a Waiting, now_ns: u64) -> Self {
        Self {
            span: SpanRow {
                name: span.name(),
                fields: merged_fields(span.fields()),
                instance: span.task.map(|task| task.instance),
                begin_ns: span.begin_ns,
                age_ns: now_ns.saturating_sub(span.begin_ns),
            },
            tid: thread.tid,
            thread: &thread.name,
            polls: span.task.map(|task| task.polls),
            idle_ns: now_ns.saturating_sub(*last_poll_ns),
            partial: span.partial,
        }
    }
}

fn as_dumped(record: &SavedRecord) -> io::Result<Box<RawValue>> {
    let mut line = Vec::new();
    json_records::write_record(&mut line, &record.get())?;
    Ok(serde_json::from_slice(&line)?)
}
