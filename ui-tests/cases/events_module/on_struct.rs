#[runtime_events::events]
struct Miss;

fn main() {
    let _ = Miss;
}
