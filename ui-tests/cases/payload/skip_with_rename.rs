use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(skip, rename = "number")]
    pub id: u32,
}

fn main() {}
