//! Parquet: one row per span or event. Rows carry their host and process, so files can be combined.

mod table;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::rc::Rc;

use runtime_events::tools::{Item, Numbers, Thread};
use runtime_events::{Record, RecordKind, Value};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::records::{cause_name, gap_size, is_event};
use runtime_events_analysis::spans::{Span, SpanId, SpanSink, named_fields};
use runtime_events_analysis::window::TimeWindow;

use self::table::{Cell, TableWriter, Type};
use super::fields::{payload_of, write_json_object};
use crate::failure::{Failure, Result};

const COLUMNS: [(&str, Type); 22] = [
    ("time", Type::Timestamp),
    ("time_ns", Type::Serial),
    ("host", Type::Text),
    ("program", Type::Text),
    ("pid", Type::Integer),
    ("tid", Type::Integer),
    ("thread", Type::Text),
    ("kind", Type::Text),
    ("name", Type::Text),
    ("duration_ns", Type::Integer),
    ("self_ns", Type::Integer),
    ("open_ns", Type::Integer),
    ("outcome", Type::Text),
    ("value", Type::Integer),
    ("span_id", Type::Serial),
    ("parent_id", Type::Serial),
    ("busy_ns", Type::Integer),
    ("polls", Type::Integer),
    ("scheduled_ns", Type::Integer),
    ("allocated_bytes", Type::Integer),
    ("partial", Type::Boolean),
    ("fields", Type::Text),
];

pub struct Parquet<'a, W: Write + Send> {
    window: &'a mut TimeWindow,
    table: TableWriter<W, { COLUMNS.len() }>,
    /// For each process, the offset added to its span ids. See [`id_base`].
    id_bases: ByKey<u64>,
    fields: Vec<u8>,
    is_empty: bool,
}

#[derive(Default)]
struct RowData<'a> {
    time_ns: u64,
    kind: &'a str,
    name: &'a str,
    value: Option<i64>,
    parent: Option<SpanId>,
    partial: bool,
    payloads: &'a [Value],
    span: Option<&'a Span>,
}

impl<'a, W: Write + Send> Parquet<'a, W> {
    pub fn new(window: &'a mut TimeWindow, out: W) -> io::Result<Self> {
        let table = TableWriter::new(out, &COLUMNS)?;
        Ok(Self { window, table, id_bases: ByKey::default(), fields: Vec::new(), is_empty: true })
    }

    /// Completes the file. Returns whether it has any rows.
    pub fn finish(self) -> Result<bool> {
        self.table.finish()?;
        Ok(!self.is_empty)
    }

    fn event(&mut self, record: &Record<'_>, around: &[Span]) -> Result {
        let value = record.int().and_then(|int| int.try_into().ok());
        let row = RowData {
            time_ns: record.time_ns(),
            kind: record.kind().name(),
            name: record.name(),
            value,
            parent: around.last().map(|span| span.id),
            partial: record.truncated(),
            payloads: &[if value.is_some() { Value::Unit } else { payload_of(record) }],
            span: None,
        };
        self.push(record.thread(), &row)
    }

    fn push(&mut self, thread: &Thread, row: &RowData<'_>) -> Result {
        self.is_empty = false;
        self.fields.clear();
        write_json_object(&mut self.fields, named_fields(row.payloads), Numbers::Any)?;

        let base = self.id_bases.get(thread.process).copied().unwrap_or(0);
        let id = |id: Option<SpanId>| Cell::Number(id.map(|id| id.0.wrapping_add(base) as i64));
        let number = |value: Option<u64>| Cell::Number(value.and_then(|n| n.try_into().ok()));
        let measured = row.span.filter(|span| span.outcome.is_measured());
        let task = row.span.and_then(|span| span.async_info);
        Ok(self.table.push([
            number(thread.info.utc_ns(row.time_ns).map(|ns| ns / 1000)),
            number(Some(row.time_ns)),
            text(&thread.info.host),
            text(&thread.info.program),
            number(Some(thread.pid.into())),
            number(Some(thread.tid.into())),
            text(&thread.name),
            text(row.kind),
            text(row.name),
            number(measured.map(Span::duration_ns)),
            number(measured.map(|span| span.self_ns)),
            number(row.span.filter(|_| measured.is_none()).map(Span::duration_ns)),
            text(row.span.map_or("", |span| span.outcome.name())),
            Cell::Number(row.value),
            id(row.span.map(|span| span.id)),
            id(row.parent),
            number(row.span.and_then(Span::busy_ns)),
            number(row.span.and_then(Span::polls)),
            number(task.and_then(|task| task.scheduled_ns)),
            number(row.span.and_then(|span| span.allocated_bytes)),
            number(Some(row.partial.into())),
            Cell::Text((self.fields != b"{}").then_some(&self.fields)),
        ])?)
    }
}

impl<W: Write + Send> SpanSink<Failure> for Parquet<'_, W> {
    const NEEDS_FIELDS: bool = true;
    const NEEDS_TIME_ORDER: bool = false;
    const APPLIES_WINDOW: bool = true;

    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        use RecordKind::{Alloc, Lifecycle};
        self.id_bases.get_or_insert_with(item.thread().process, || id_base(item));
        match item {
            _ if !self.window.view(item)?.contains(item.time_ns()) => Ok(()),
            Item::Record(record)
                if is_event(record) || matches!(record.kind(), Lifecycle | Alloc) =>
            {
                self.event(record, around)
            }
            Item::Gap(gap) => {
                let (amount, unit) = gap_size(gap);
                let row = RowData {
                    time_ns: gap.time_ns,
                    kind: "lost",
                    name: cause_name(gap.cause),
                    value: amount.try_into().ok(),
                    payloads: &[Value::Struct(vec![("unit".into(), Value::Text(unit.into()))])],
                    ..RowData::default()
                };
                self.push(gap.thread, &row)
            }
            _ => Ok(()),
        }
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result {
        if self.window.view_of(thread.process).clip(span.begin_ns, span.end_ns).is_none() {
            return Ok(());
        }
        let row = RowData {
            time_ns: span.begin_ns,
            kind: "span",
            name: span.name(),
            value: None,
            parent: span.parent,
            partial: span.partial,
            payloads: span.fields(),
            span: Some(span),
        };
        self.push(thread, &row)
    }
}

/// Returns an offset for span ids, which start at 1 in each export. The offset keeps the ids
/// distinct from those of other processes, and of other recordings of the same process.
fn id_base(first: &Item<'_>) -> u64 {
    let (info, mut hasher) = (&first.thread().info, DefaultHasher::new());
    (&info.host, info.pid, info.start_ns, first.time_ns()).hash(&mut hasher);
    hasher.finish()
}

fn text(text: &str) -> Cell<'_> {
    Cell::Text(Some(text.as_bytes()).filter(|text| !text.is_empty()))
}
