#![deny(unused_variables)]
#![allow(dead_code)]

use runtime_events::span;

#[span(fields(in_field))]
async fn asynchronous(in_field: u8, unused: u8, in_text: u8, _ignored: u8) -> String { //~ `unused`
    format!("{in_text}")
}

#[span(err, fields(in_field))]
fn fallible(unused: u8, in_field: u8) -> Result<(), ()> { //~ `unused`
    Ok(())
}

#[span]
fn returned(unused: u8) -> impl Future<Output = ()> { //~ `unused`
    std::future::ready(())
}

fn main() {}
