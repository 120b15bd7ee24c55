use runtime_events::span;

trait Store {
    #[span]
    fn get(&self);
}

fn main() {
    let _ = |store: &dyn Store| store.get();
}
