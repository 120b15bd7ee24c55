//! All that a ring file holds, in a form that is easy to assert on.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::{Item, Loss, Order, ProcessInfo, Reader, Stack, Status};
use runtime_events::{RecordKind, Value};

#[derive(Debug)]
pub struct Seen {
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

pub struct Log {
    /// What probes wrote, in time order.
    pub records: Vec<Seen>,
    pub lifecycle: Vec<Seen>,
    pub stacks: Vec<Stack>,
    pub info: Arc<ProcessInfo>,
    pub status: Status,
    pub loss: Loss,
}

impl Log {
    /// Reads a file that must have no damage.
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        let mut reader = Reader::new();
        reader.add(path).unwrap();
        let mut all = Vec::new();
        let keep = |item: Item<'_>| {
            if let Item::Record(record) = item {
                all.push(Seen {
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
        let (lifecycle, records) = all.into_iter().partition(|it| it.kind == RecordKind::Lifecycle);
        let process = &reader.processes()[0];
        let (info, status, loss) = (process.info().clone(), process.status(), process.loss());
        Self { records, lifecycle, stacks, info, status, loss }
    }

    /// This process's own file.
    pub fn own() -> Self {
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

    pub fn steps(&self, step: Lifecycle) -> Vec<&Seen> {
        self.lifecycle.iter().filter(|record| record.name == step.name()).collect()
    }

    /// Delivered plus lost.
    pub fn accounted(&self) -> u64 {
        self.records.len() as u64 + self.loss.records()
    }

    /// How many spans all threads are in.
    pub fn open_spans(&self) -> u32 {
        self.stacks.iter().map(|stack| stack.depth).sum()
    }
}
