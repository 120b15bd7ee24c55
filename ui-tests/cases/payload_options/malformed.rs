use runtime_events::EventPayload;

#[derive(EventPayload)]
#[payload(crate = 7)]
pub struct Job {
    #[payload(rename = id)]
    pub number: u32,
    #[payload(with)]
    pub at: std::time::Instant,
    #[payload(skip = true)]
    pub cache: std::time::Instant,
}

fn main() {}
