use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(serde)]
    pub range: std::ops::Range<u32>,
}

fn main() {}
