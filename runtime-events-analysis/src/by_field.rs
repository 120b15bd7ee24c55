//! The field by which `--by` divides instances. `rte` finds it, as it finds those of `--where`.

use runtime_events::Value;

pub trait Field {
    fn name(&self) -> &str;

    /// Its value as text, in a payload of the span or event `owner`.
    fn text_in(&self, owner: &str, payload: &Value) -> Option<String>;

    /// Its value in the last of a span's payloads that has one.
    fn last_in(&self, owner: &str, payloads: &[Value]) -> Option<String> {
        payloads.iter().rev().find_map(|payload| self.text_in(owner, payload))
    }
}
