use runtime_events::span;

#[span(skip(password))]
fn log_in(password: &str) -> bool {
    password.is_empty()
}

fn main() {
    log_in("");
}
