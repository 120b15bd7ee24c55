use runtime_events::EventPayload;

#[derive(EventPayload)]
pub enum Job {
    Started {
        id: u32,
        #[payload(rename = "id")]
        parent: u32,
    },
    #[payload(rename = "Started")]
    Restarted,
}

fn main() {}
