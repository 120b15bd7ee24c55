use runtime_events::event;

#[event("cache\0miss")]
struct Miss;

fn main() {
    Miss.emit();
}
