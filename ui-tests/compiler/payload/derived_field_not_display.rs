use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    pub id: u32,
    #[payload(display)]
    pub at: std::time::Instant, //~ implement `std::fmt::Display`
}

fn main() {}
