fn flush() {
    runtime_events::record!();
}

fn main() {}
