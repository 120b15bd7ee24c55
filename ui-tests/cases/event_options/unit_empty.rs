use runtime_events::event;

#[event("queue.wait", unit = "")]
struct Wait(u64);

fn main() {
    let _ = Wait::enabled();
    let _ = Wait(1).0;
}
