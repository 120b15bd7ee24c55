//! The flags for the Prometheus endpoint.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::time::Duration;

use crate::parse;

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9464));

#[derive(clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub struct MetricsArgs {
    /// The address for /metrics; a bare port listens on loopback [default: 127.0.0.1:9464]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,

    /// The maximum number of series; records that would need more are counted as overflow
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    pub max_series: usize,

    /// How long to keep a series after the last process that updated it has ended
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse::duration)]
    pub expire_after: Duration,
}

impl MetricsArgs {
    pub fn address(&self) -> SocketAddr {
        self.listen.unwrap_or(DEFAULT_ADDRESS)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    match text.strip_prefix(':').unwrap_or(text).parse() {
        Ok(port) => Ok(SocketAddr::new(DEFAULT_ADDRESS.ip(), port)),
        // A host name may resolve to both IPv4 and IPv6. Prefer IPv4, which more scrapers reach.
        Err(_) => (text.to_socket_addrs().ok())
            .and_then(|found| found.min_by_key(SocketAddr::is_ipv6))
            .ok_or("write a port, or an address and a port: 9464, 0.0.0.0:9464, [::1]:9464"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listens_on_loopback_unless_an_address_is_given() {
        let defaults = MetricsArgs { listen: None, max_series: 1, expire_after: Duration::ZERO };
        assert_eq!(defaults.address().to_string(), "127.0.0.1:9464");
        for (text, expected) in [
            ("80", "127.0.0.1:80"),
            (" :80 ", "127.0.0.1:80"),
            ("0.0.0.0:80", "0.0.0.0:80"),
            ("[::1]:80", "[::1]:80"),
        ] {
            assert_eq!(address(text).unwrap().to_string(), expected);
        }
        for text in ["", "127.0.0.1", "65536", "127.0.0.1:http"] {
            assert!(address(text).is_err(), "{text}");
        }
    }
}
