//! How spans and threads are named in sentences. The text is not escaped.

use std::fmt::Display;

use runtime_events::Value;

use super::report::{Activity, AgeAt, Label};
use crate::cpu::CpuState;
use crate::units::duration;

/// In a sentence, a value is cut to this length.
pub const MAX_VALUE_CHARS: usize = 72;
/// A longer path is shown with its middle left out.
const MAX_PATH: usize = 4;
/// These would fill a label, and crowd out the fields that say what a request was.
const TRACE_IDS: [&str; 3] = ["trace_id", "span_id", "parent_id"];

pub fn value(value: &Value) -> String {
    shortened(value, MAX_VALUE_CHARS)
}

pub fn shortened(value: impl Display, max_chars: usize) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(max_chars) {
        text.replace_range(end.., "…");
    }
    text
}

/// `request`, or for a lock or a task `sync.wait src/db.rs:12`.
pub fn name(label: &Label) -> String {
    label.place().map_or(label.name.clone(), |place| format!("{} {place}", label.name))
}

/// `` `request` ``, or `` `request` for `GET /order` ``.
pub fn title(name: &str, route: Option<&str>) -> String {
    route.map_or_else(|| format!("`{name}`"), |route| format!("`{name}` for `{route}`"))
}

/// `request { id: 7 }`
pub fn label(label: &Label) -> String {
    label_within(label, MAX_VALUE_CHARS)
}

/// Like [`label`], with the fields cut to `max_chars`.
pub fn label_within(label: &Label, max_chars: usize) -> String {
    let value = |fields: &Value| shortened(fields, max_chars);
    match label.fields.as_ref().filter(|_| label.place().is_none()) {
        Some(Value::Struct(fields)) if ["http.request", "http.client"].contains(&&*label.name) => {
            let has_path = fields.iter().any(|(name, _)| &**name == "path");
            let is_hidden = |name: &str| TRACE_IDS.contains(&name) || has_path && name == "route";
            let shown = fields.iter().filter(|(name, _)| !is_hidden(name));
            format!("{} {}", label.name, value(&Value::Struct(shown.cloned().collect())))
        }
        Some(fields) => format!("{} {}", label.name, value(fields)),
        None => name(label),
    }
}

/// `request { id: 7 } > render { rows: 3 }`
pub fn path(labels: &[Label]) -> String {
    path_within(labels, MAX_VALUE_CHARS)
}

pub fn path_within(labels: &[Label], max_chars: usize) -> String {
    let mut parts: Vec<_> = labels.iter().map(|label| label_within(label, max_chars)).collect();
    if parts.len() > MAX_PATH {
        parts.splice(MAX_PATH / 2..parts.len() - MAX_PATH / 2, ["…".into()]);
    }
    parts.join(" > ")
}

/// `worker (4712)`
pub fn thread(name: Option<&str>, tid: u32) -> String {
    match name.filter(|name| !name.is_empty()) {
        Some(name) if name == format!("domain {tid}") => name.into(),
        Some(name) => format!("{name} ({tid})"),
        None => tid.to_string(),
    }
}

pub fn thread_of(activity: &Activity) -> String {
    thread(activity.thread.as_deref(), activity.tid)
}

/// `5 s ago`
pub fn age(ns: u64, at: AgeAt) -> String {
    let when = match at {
        AgeAt::Now => "ago",
        AgeAt::ProcessEnd => "before the process ended",
        AgeAt::RecordingEnd => "before the recording ends",
    };
    format!("{} {when}", duration(ns))
}

pub fn state(state: CpuState) -> &'static str {
    match state {
        CpuState::Running => "running",
        CpuState::Blocked => "blocked",
        CpuState::Preempted => "preempted",
        CpuState::OffCpu => "blocked or preempted",
    }
}
