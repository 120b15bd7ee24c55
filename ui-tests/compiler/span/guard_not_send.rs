use runtime_events::scope;

fn require_send(_: impl Send) {}

fn main() {
    require_send(scope!("startup")); //~ E0277
}
