use runtime_events::span;

#[span]
const fn one() -> u8 {
    1
}

fn main() {
    let _ = const { one() };
}
