use runtime_events::EventPayload;

#[derive(EventPayload)]
pub struct Job {
    pub id: u32,
    #[payload(from_str)]
    pub error: std::io::Error, //~ FromStr
}

fn main() {}
