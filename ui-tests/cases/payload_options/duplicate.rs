use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(rename = "a", rename = "b")]
    pub id: u32,
}

fn main() {}
