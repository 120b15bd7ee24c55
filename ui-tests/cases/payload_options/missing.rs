use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload]
    pub id: u32,
    #[payload("skip")]
    pub at: std::time::Instant,
}

fn main() {}
