use runtime_events::scope;

fn main() {
    let _name = "startup";
    let _phase = scope!(_name);
}
