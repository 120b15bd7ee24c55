use runtime_events::span;

struct Cache;

#[span("cache", fields(id), future)]
impl Cache {
    fn get(&self) {}
}

fn main() {
    Cache.get();
}
