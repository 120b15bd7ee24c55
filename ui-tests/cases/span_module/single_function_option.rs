#[runtime_events::span(ret, tag = Scan)]
mod scanners {
    pub fn lines() {}
}

fn main() {}
