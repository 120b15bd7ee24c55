use runtime_events::event;

#[event(concat!())] //~ the name is empty
struct Miss;

fn main() {
    Miss.emit();
}
