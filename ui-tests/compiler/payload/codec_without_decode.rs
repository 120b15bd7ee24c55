use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(with = codec)] //~ cannot find function `decode`
    pub at: std::time::Instant,
}

mod codec {
    use runtime_events::EventPayload;
    use runtime_events::payload::{Encoder, Type};

    pub const TYPE: Type = std::time::Duration::TYPE;

    pub fn encode(at: &std::time::Instant, out: &mut Encoder<'_>) {
        at.elapsed().encode(out);
    }
}

fn main() {}
