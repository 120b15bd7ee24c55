use runtime_events::event;

#[event("queue.wait", span, id)]
struct Wait(u64);

fn main() {
    let _ = Wait::enabled();
    let _ = Wait(1).0;
}
