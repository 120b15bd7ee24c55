use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(display, from_str)]
    pub id: u32,
}

fn main() {}
