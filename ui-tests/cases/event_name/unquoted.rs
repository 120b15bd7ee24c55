use runtime_events::event;

#[event(cache_miss)]
struct Miss;

fn main() {
    Miss.emit();
}
