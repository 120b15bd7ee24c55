use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    pub id: u32,
    pub at: std::time::Instant, //~ `Instant` cannot be recorded
}

fn main() {}
