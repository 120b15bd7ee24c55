use runtime_events::EventPayload;

#[derive(EventPayload)]
#[payload(skip)]
pub enum Job {
    #[payload(with = codec)]
    Started {
        #[payload(ignore)]
        at: std::time::Instant,
    },
    Stopped(#[payload(rename = "code")] u8),
}

fn main() {}
