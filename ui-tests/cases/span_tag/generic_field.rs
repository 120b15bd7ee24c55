use runtime_events::{EventPayload, span};

#[span(tag = Store, fields(value))]
fn store<T: EventPayload>(value: T) {
    drop(value);
}

fn main() {}
