#![allow(unused_variables)]

use runtime_events::span;

struct Socket;

#[span(fields(
    %socket, //~ Display
))]
fn send(socket: &Socket) {}

fn main() {
    send(&Socket);
}
