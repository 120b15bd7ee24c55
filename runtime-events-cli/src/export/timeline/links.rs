//! Reads the events that say what spawned, led to or woke an async span.

use runtime_events::Value;
use runtime_events_analysis::spans::SpanId;

pub enum Link {
    Spawn {
        child: SpanId,
    },
    FollowsFrom {
        from: SpanId,
        to: SpanId,
    },
    /// The thread `tid` woke the task, `delay_ns` before the record.
    Wake {
        tid: u32,
        delay_ns: u64,
    },
}

impl Link {
    /// Also takes out of `payload` what means nothing in a viewer.
    #[inline]
    pub fn take(event_name: &str, payload: &mut Value) -> Option<Self> {
        match event_name {
            "span.link" => Self::of_link(payload),
            "task.wake" => Self::take_wake(payload),
            _ => None,
        }
    }

    fn of_link(payload: &Value) -> Option<Self> {
        let span = |field| number(payload, field).map(SpanId::of_instance);
        let Value::Variant(kind, _) = payload.get("kind")? else { return None };
        match &**kind {
            "Spawn" => Some(Self::Spawn { child: span("to")? }),
            "FollowsFrom" => Some(Self::FollowsFrom { from: span("from")?, to: span("to")? }),
            _ => None,
        }
    }

    fn take_wake(payload: &mut Value) -> Option<Self> {
        let (tid, delay_ns) = (number(payload, "thread")?, number(payload, "delay_ns")?);
        if let Value::Struct(fields) = payload {
            fields.retain(|(name, _)| &**name != "detail");
        }
        Some(Self::Wake { tid, delay_ns })
    }
}

fn number<T: TryFrom<i128>>(payload: &Value, field: &str) -> Option<T> {
    payload.get(field)?.as_i128()?.try_into().ok()
}
