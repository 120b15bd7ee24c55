use runtime_events::EventPayload;

#[derive(EventPayload)]
pub union Bits {
    int: u32,
    float: f32,
}

#[derive(EventPayload)]
pub struct Outer(pub Bits);

fn main() {}
