#![deny(unused_must_use)]

use runtime_events::scope;

fn main() {
    scope!("startup"); //~ `SpanGuard`
}
