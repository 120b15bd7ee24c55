use runtime_events::span;

struct Store;

impl Store {
    #[span(tag = Flush)]
    fn flush(&self) {}

    #[span(tag = Open)]
    fn open() -> Self {
        Self
    }
}

fn main() {}
