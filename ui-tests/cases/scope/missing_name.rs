use runtime_events::scope;

fn main() {
    let _phase = scope!();
}
