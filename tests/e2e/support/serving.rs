//! A running `rte serve`, and access to its `/metrics` page.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::{Running, Sandbox, wait_until};

/// `rte serve` on a free loopback port.
pub struct Serving {
    pub rte: Running,
    /// The listening address and port.
    pub address: String,
}

impl Serving {
    /// Starts `rte serve ARGS`, and waits until it listens.
    #[track_caller]
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::of(sandbox.start_rte(&[&["serve", "--listen", "127.0.0.1:0"], args].concat()))
    }

    /// Waits until an already started `rte serve` listens.
    #[track_caller]
    pub fn of(mut rte: Running) -> Self {
        let line = rte.wait_for_error("serving http://");
        Self { address: line.split('/').nth(2).unwrap().into(), rte }
    }

    /// Fetches `/metrics`.
    #[track_caller]
    pub fn page(&self) -> String {
        http_get(&self.address, "/metrics").expect("/metrics answers")
    }

    /// The value of a series, named as on the page.
    #[track_caller]
    pub fn value(&self, series: &str) -> Option<f64> {
        let page = self.page();
        page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// Waits until a series has this value.
    #[track_caller]
    pub fn wait_for(&self, series: &str, value: u32) {
        wait_until(&format!("{series} is {value}"), || self.value(series) == Some(value.into()));
    }

    /// Stops `rte` with SIGTERM, as a service manager would.
    #[cfg(unix)]
    #[track_caller]
    pub fn stop(mut self) -> super::Run {
        self.rte.signal(libc::SIGTERM);
        self.rte.finish()
    }
}

/// Sends a GET request, and returns the response body if the status is 200.
pub fn http_get(address: &str, path: &str) -> Option<String> {
    let (mut stream, mut response) = (TcpStream::connect(address).ok()?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    stream.read_to_string(&mut response).ok()?;
    let (head, body) = response.split_once("\r\n\r\n")?;
    (head.split(' ').nth(1) == Some("200")).then(|| body.into())
}
