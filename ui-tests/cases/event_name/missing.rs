use runtime_events::event;

#[event]
struct Miss;

fn main() {
    Miss.emit();
}
