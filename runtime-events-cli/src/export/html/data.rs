//! The data of the page. `report/src/data.ts` documents every key.

use runtime_events_analysis::overview::Tree;
use serde::Serialize;

fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A name and its value.
pub type Field = (String, String);

#[derive(Serialize)]
pub struct Report {
    pub version: &'static str,
    pub processes: Vec<Process>,
    pub start_utc_ms: Option<f64>,
    pub duration_ns: u64,
    pub column_edges_ns: Vec<u64>,
    pub enlarged_from_ns: Option<u64>,
    pub bucket_edges_ns: Vec<u64>,
    pub records: u64,
    pub lost: u64,
    pub gaps: Vec<[u64; 2]>,
    pub about: About,
    pub findings: Vec<Finding>,
    pub more_findings: usize,
    pub spans: Vec<SpanRow>,
    pub trees: Vec<Tree>,
    pub trees_read: u64,
    pub counters: Vec<Counter>,
    pub events: Vec<EventRow>,
    pub flame: Vec<FlameNode>,
    pub gc: Option<Gc>,
}

#[derive(Serialize)]
pub struct Process {
    pub program: String,
    pub pid: u32,
    pub state: &'static str,
}

#[derive(Default, Serialize)]
pub struct About {
    pub covered: Vec<String>,
    pub lost: Vec<String>,
    pub left_out: Vec<String>,
    pub empty: Vec<String>,
}

#[derive(PartialEq, Serialize)]
pub struct Fact {
    pub label: String,
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Crash,
    Hang,
    Slow,
    Failure,
    #[default]
    Remark,
}

#[derive(Default, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub verdict: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub name: Option<String>,
    pub begin_ns: Option<i64>,
    pub duration_ns: Option<u64>,
    pub typical_ns: Option<u64>,
    #[serde(skip_serializing_if = "is_empty")]
    pub kept: bool,
    #[serde(skip_serializing_if = "is_empty")]
    pub path: Vec<Step>,
    #[serde(skip_serializing_if = "is_empty")]
    pub facts: Vec<Fact>,
    #[serde(skip_serializing_if = "is_empty")]
    pub frames: Vec<Frame>,
    pub tree: Option<usize>,
    pub row: Option<usize>,
    pub culprit_row: Option<usize>,
}

#[derive(PartialEq, Serialize)]
pub struct Step {
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub fields: Vec<Field>,
    pub calls: u64,
    pub total_ns: u64,
    pub typical_ns: Option<u64>,
}

#[derive(PartialEq, Serialize)]
pub struct Frame {
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub place: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub is_own: bool,
}

#[derive(Serialize)]
pub struct SpanRow {
    pub name: String,
    pub count: u64,
    pub total_ns: u64,
    pub self_ns: u64,
    pub min_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
    #[serde(skip_serializing_if = "is_empty")]
    pub busy_ns: Option<u64>,
    #[serde(skip_serializing_if = "is_empty")]
    pub allocated_bytes: Option<u64>,
    #[serde(skip_serializing_if = "is_empty")]
    pub failed: u64,
    #[serde(skip_serializing_if = "is_empty")]
    pub cancelled: u64,
    #[serde(skip_serializing_if = "is_empty")]
    pub panicked: u64,
    #[serde(skip_serializing_if = "is_empty")]
    pub unfinished: u64,
    #[serde(skip_serializing_if = "is_empty")]
    pub idle: bool,
    #[serde(skip_serializing_if = "is_empty")]
    pub partial: bool,
    #[serde(skip_serializing_if = "is_empty")]
    pub doc: Option<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub is_root: bool,
    pub distribution: Vec<u64>,
    #[serde(skip_serializing_if = "is_empty")]
    pub heat: Option<Vec<u64>>,
}

#[derive(Serialize)]
pub struct Counter {
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub doc: Option<String>,
    pub figures: Vec<Field>,
    #[serde(skip_serializing_if = "is_empty")]
    pub lines: Vec<Line>,
}

#[derive(PartialEq, Serialize)]
pub struct Line {
    pub process: usize,
    pub points: Vec<f64>,
}

#[derive(Serialize)]
pub struct EventRow {
    pub name: String,
    pub count: u64,
    #[serde(skip_serializing_if = "is_empty")]
    pub doc: Option<String>,
}

#[derive(Serialize)]
pub struct FlameNode {
    pub name: String,
    pub parent: Option<usize>,
    pub self_ns: u64,
    pub kind: &'static str,
}

#[derive(Serialize)]
pub struct Gc {
    pub figures: Vec<Field>,
    pub distribution: Vec<u64>,
    pub heat: Vec<u64>,
    pub longest: Vec<Pause>,
}

#[derive(Serialize)]
pub struct Pause {
    pub phase: String,
    pub thread: String,
    pub begin_ns: i64,
    pub duration_ns: u64,
}
