use runtime_events::span;

struct Store;

impl Store {
    #[span(tag = Flush)]
    fn flush(&self) {}
}

fn main() {}
