use runtime_events::event;

#[event("cache.miss", spam)]
struct Miss;

fn main() {
    Miss.emit();
}
