//! How spans and threads are named in sentences. Nothing here is escaped yet.

use runtime_events::Value;

use crate::analysis::explain::report::{Activity, Label, State};

const MAX_VALUE_CHARS: usize = 80;
/// A longer path is shown by its two ends.
const MAX_PATH: usize = 4;

pub fn value(value: &Value) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(MAX_VALUE_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}

/// `request { id: 7 }`
pub fn label(label: &Label) -> String {
    match (&label.lock, &label.fields) {
        (Some(lock), _) => format!("{} {lock}", label.name),
        (None, Some(fields)) => format!("{} {}", label.name, value(fields)),
        (None, None) => label.name.into(),
    }
}

/// `request { id: 7 } > render`
pub fn path(labels: &[Label]) -> String {
    let mut parts: Vec<_> = labels.iter().map(label).collect();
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

pub fn state(state: State) -> &'static str {
    match state {
        State::Running => "running",
        State::Blocked => "blocked",
        State::Preempted => "preempted",
        State::OffCpu => "blocked or preempted",
    }
}
