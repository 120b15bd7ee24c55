#![deny(dead_code)]

use runtime_events::span;

#[span]
fn unused() {} //~ `unused`

fn main() {}
