use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(rename = "")]
    pub id: u32,
}

fn main() {}
