use runtime_events::event;

#[event("queue.depth")]
struct Depth(u32);

fn main() {
    Depth("three").emit(); //~ E0308
}
