//! The whole contents of a ring file, in a form that is easy to assert on.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::{Item, Loss, Order, ProcessInfo, Reader, Stack, Status};
use runtime_events::{RecordKind, Value};

#[derive(Debug)]
pub struct DumpedRecord {
    pub name: String,
    pub kind: RecordKind,
    pub tid: u32,
    pub thread: String,
    pub time_ns: u64,
    pub duration_ns: Option<u64>,
    pub number: Option<u64>,
    pub value: Value,
    pub panicked: bool,
}

pub struct Dump {
    /// The records that probes wrote, in time order.
    pub records: Vec<DumpedRecord>,
    pub lifecycle: Vec<DumpedRecord>,
    pub stacks: Vec<Stack>,
    pub info: Arc<ProcessInfo>,
    pub status: Status,
    pub loss: Loss,
}

impl Dump {
    /// Reads a file, and asserts that it is undamaged.
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        let mut reader = Reader::new();
        reader.add(path).unwrap();
        let mut all = Vec::new();
        let keep = |item: Item<'_>| {
            if let Item::Record(record) = item {
                all.push(DumpedRecord {
                    name: record.name().into(),
                    kind: record.kind(),
                    tid: record.tid(),
                    thread: record.thread_name().into(),
                    time_ns: record.time_ns(),
                    duration_ns: record.duration_ns(),
                    number: record.int().map(|int| int as u64),
                    value: record.value().unwrap(),
                    panicked: record.panicked(),
                });
            }
            ControlFlow::Continue(())
        };
        reader.poll(Order::ByTime, keep).unwrap();
        let stacks = reader.stacks(0).unwrap();
        assert!(reader.warnings().is_empty(), "{:?}", reader.warnings());
        let (lifecycle, records) =
            all.into_iter().partition(|record| record.kind == RecordKind::Lifecycle);
        let process = &reader.processes()[0];
        let (info, status, loss) = (process.info().clone(), process.status(), process.loss());
        Self { records, lifecycle, stacks, info, status, loss }
    }

    /// Reads the current process's ring file.
    pub fn current() -> Self {
        Self::read(&runtime_events::path().expect("recording has not started"))
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.records.iter().filter_map(|record| record.number).collect()
    }

    pub fn names(&self) -> Vec<&str> {
        self.records.iter().map(|record| record.name.as_str()).collect()
    }

    pub fn kinds(&self) -> Vec<RecordKind> {
        self.records.iter().map(|record| record.kind).collect()
    }

    pub fn lifecycle(&self, kind: Lifecycle) -> Vec<&DumpedRecord> {
        self.lifecycle.iter().filter(|record| record.name == kind.name()).collect()
    }

    /// Records delivered plus records lost.
    pub fn accounted(&self) -> u64 {
        self.records.len() as u64 + self.loss.records()
    }

    /// The number of open spans across all threads.
    pub fn open_spans(&self) -> u32 {
        self.stacks.iter().map(|stack| stack.depth).sum()
    }
}
