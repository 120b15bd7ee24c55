#![allow(unused_variables)]

use runtime_events::span;

struct Socket;

#[span(fields(
    id,
    socket, //~ `Socket` cannot be recorded
))]
fn send(id: u8, socket: &Socket) {}

fn main() {
    send(1, &Socket);
}
