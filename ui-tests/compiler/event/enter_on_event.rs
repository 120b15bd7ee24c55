use runtime_events::event;

#[event("cache.miss")]
struct Miss;

fn main() {
    let _guard = Miss.enter(); //~ `Miss` is not a span, so it cannot be entered
}
