//! Tracy, with a reader connected over loopback, as its viewer would be.
//!
//! `TRACY_PORT` names the port to listen on, and `TRACY_READER` the program built from `reader.cpp`.

use std::hint::black_box;
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use harness::{CALLS_PER_TURN, against_floor, batch_named};
use tracy_client::Client;

const TURNS: u64 = 20;

#[inline(never)]
fn int(value: u64) {
    tracy_client::plot!("int", value as f64);
}

#[inline(never)]
fn span(value: u64) {
    let _zone = tracy_client::span!("span", 0);
    black_box(value);
}

fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let mut sleep_and_try = |_| {
        thread::sleep(Duration::from_millis(10));
        attempt()
    };
    (0..3000).find_map(&mut sleep_and_try).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

fn main() {
    let ["on", case] = harness::arguments()[..] else { panic!("usage: on CASE") };
    let port: u16 =
        env::var("TRACY_PORT").ok().and_then(|port| port.parse().ok()).expect("TRACY_PORT");
    let _client = Client::start();
    let socket =
        wait_for("Tracy to listen", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok());
    socket.set_read_timeout(Some(Duration::from_secs(30))).expect("a time-out");
    let mut reader = Command::new(env::var_os("TRACY_READER").expect("TRACY_READER"))
        .args([case, &(TURNS * CALLS_PER_TURN).to_string()])
        .stdin(OwnedFd::from(socket))
        .spawn()
        .expect("the reader");
    wait_for("Tracy to accept the reader", || Client::is_connected().then_some(()));

    against_floor(TURNS, &mut batch_named!(case, [int, span]));
    assert!(reader.wait().expect("the reader").success(), "the reader did not get every call");
    // SAFETY: all output is flushed. Tracy's exit handlers would wait for the viewer to disconnect.
    unsafe { libc::_exit(0) }
}
