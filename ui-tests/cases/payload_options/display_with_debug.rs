use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    #[payload(display, debug)]
    pub id: u32,
}

fn main() {}
