//! Writes a sample file and runs every reader query on it. The fuzz targets use this module too.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::Path;

use runtime_events::tools::{Item, Order, Reader};
use runtime_events::{Cursor, Error, Record, events, scope, spanned};

#[events]
mod sample {
    use runtime_events::event;

    #[event("sample.unit")]
    pub struct Unit;
    #[event("sample.int")]
    pub struct Int(pub i32);
    #[event("sample.custom")]
    pub struct Custom<'a> {
        pub text: &'a str,
        pub parts: Vec<Option<(u16, f64)>>,
    }
    #[event("sample.span", span)]
    pub struct Span<'a> {
        pub table: &'a str,
    }
}

/// Writes records of every type, enough for a few blocks, and leaves a span open.
pub fn write_sample() {
    use runtime_events::runtime::{self, Counter, Phase};
    std::mem::forget(scope!("sample.open"));
    for round in 0..40 {
        let _span = sample::Span { table: "users" }.enter();
        sample::Unit.emit();
        sample::Int(-round).emit();
        let text = "é".repeat(if round == 20 { 600 } else { 3 });
        sample::Custom { text: &text, parts: vec![None, Some((7, 0.5))] }.emit();
        let waiting = std::pin::pin!(spanned!("sample.future", std::future::pending::<()>()));
        _ = waiting.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        runtime::begin(Phase::Minor);
        runtime::counter(Counter::MinorPromoted, 9);
        runtime::alloc_flush();
        runtime::end(Phase::Minor);
    }
}

fn call_accessors(record: &Record<'_>) {
    black_box((record.name(), record.kind(), record.thread_name()));
    black_box(record.value().map(|value| format!("{value} {}", value.json())).ok());
    black_box((record.decode::<sample::Tag>().ok(), record.payload::<sample::Custom<'_>>().ok()));
    black_box((record.duration_ns(), record.instance(), record.int(), record.bytes()));
    black_box((record.busy_ns(), record.polls(), record.parent(), record.alloc_buckets()));
    black_box(record.thread().info.utc_ns(record.time_ns()));
}

/// Reads the file with a `Cursor` and a `Reader`. Returns the record count and the warnings.
pub fn read_everything(path: &Path) -> Result<(u64, Vec<Error>), Error> {
    let mut cursor = Cursor::open(path)?;
    let mut records = 0;
    while let Some(record) = cursor.read()? {
        call_accessors(&record);
        records += 1;
    }
    black_box((cursor.lost(), cursor.is_finished()));

    let mut reader = Reader::new();
    reader.add(path)?;
    reader.copy_ahead()?;
    reader.poll(Order::ByTime, |item: Item<'_>| {
        black_box((item.thread(), item.time_ns()));
        ControlFlow::Continue(())
    })?;
    for process in 0..reader.processes().len() {
        black_box((reader.processes()[process].status(), reader.processes()[process].loss()));
        black_box(format!("{:?}", reader.stacks(process)?));
        for schema in reader.catalog(process)?.into_iter().filter_map(|entry| entry.schema) {
            black_box(schema.to_string());
        }
    }
    Ok((records, reader.warnings().to_vec()))
}
