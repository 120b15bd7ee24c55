//! Finds a socket's peer in the tables of `/proc/PID/net`.
//!
//! A table can have a million lines, and even an empty one takes the kernel milliseconds. So what was
//! read is kept, and reading gets only a small share of the time. Beyond that, a peer stays unknown.

use std::ffi::CString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use runtime_events::tools::monotonic_ns;
use rustc_hash::FxHashMap;

use super::super::proc::Task;
use super::{Object, unix_peer};

const MAX_SOCKETS: usize = 65_536;
/// Reading takes one part in this many of the time, after a first `BURST_NS`.
const TIME_SHARE: u64 = 200;
const BURST_NS: u64 = 200_000_000;
/// The numbers of closed sockets are reused in the end.
const MAX_AGE_NS: u64 = 60_000_000_000;
const TCP_LISTEN: &str = "0A";
const UNNAMED: &str = "Unix socket";
const UNIX_LISTEN: &str = "00010000";

#[derive(Default)]
pub struct Sockets {
    /// By inode, which is unique across network namespaces.
    known: FxHashMap<u64, Object>,
    cleared_ns: u64,
    /// When all the reading so far will have been paid for.
    paid_ns: u64,
}

impl Sockets {
    /// `link` is the descriptor's path under `/proc`.
    pub(super) fn describe(&mut self, task: Task, link: &str, inode: u64) -> Object {
        let now_ns = monotonic_ns();
        if now_ns - self.cleared_ns > MAX_AGE_NS || self.known.len() >= MAX_SOCKETS {
            (self.known, self.cleared_ns) = (FxHashMap::default(), now_ns);
        }
        let found = self.known.get(&inode).cloned();
        let found = found.or_else(|| self.search(task, table_of(link)?, inode));
        let object = found.unwrap_or(("socket", String::new()));
        if object.0 != UNNAMED {
            return object;
        }
        let start_ns = monotonic_ns();
        let peer = self.allowance_ns(start_ns).and_then(|_| unix_peer::name(inode));
        self.charge(start_ns);
        peer.map_or(object, |name| ("socket", unix_name(&name)))
    }

    fn allowance_ns(&self, now_ns: u64) -> Option<u64> {
        BURST_NS.checked_sub(self.paid_ns.saturating_sub(now_ns) / TIME_SHARE)
    }

    fn charge(&mut self, start_ns: u64) {
        self.paid_ns = self.paid_ns.max(start_ns) + (monotonic_ns() - start_ns) * TIME_SHARE;
    }

    fn search(&mut self, task: Task, table: &str, wanted: u64) -> Option<Object> {
        let start_ns = monotonic_ns();
        let allowed_ns = self.allowance_ns(start_ns)?;
        let file = File::open(task.path(&format!("net/{table}"))).ok()?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let mut found = None;
        for line in lines.take_while(|_| monotonic_ns() - start_ns < allowed_ns) {
            let line = String::from_utf8_lossy(&line);
            let parsed = if table == "unix" { parse_unix(&line) } else { parse_internet(&line) };
            let Some((inode, object)) = parsed else { continue };
            // A datagram socket can connect again, to another peer.
            if !table.starts_with("udp") && self.known.len() < MAX_SOCKETS - 1 {
                self.known.insert(inode, object.clone());
            }
            if inode == wanted {
                found = Some(object);
                break;
            }
        }
        self.charge(start_ns);
        found
    }
}

fn table_of(link: &str) -> Option<&'static str> {
    let (link, attribute) = (CString::new(link).ok()?, c"system.sockprotoname");
    let mut name = [0_u8; 32];
    // SAFETY: both strings end with a NUL, and the length is that of `name`.
    let length = unsafe {
        libc::getxattr(link.as_ptr(), attribute.as_ptr(), name.as_mut_ptr().cast(), name.len())
    };
    match name.get(..usize::try_from(length).ok()?)? {
        b"TCP\0" => Some("tcp"),
        b"TCPv6\0" => Some("tcp6"),
        b"UDP\0" => Some("udp"),
        b"UDPv6\0" => Some("udp6"),
        name => name.starts_with(b"UNIX").then_some("unix"),
    }
}

/// Parses `SLOT: LOCAL REMOTE STATE QUEUES TIMER RETRIES UID TIMEOUT INODE`.
fn parse_internet(line: &str) -> Option<(u64, Object)> {
    let mut fields = line.split_whitespace().skip(1);
    let (local, remote) = (parse_address(fields.next()?)?, parse_address(fields.next()?)?);
    let object = match fields.next()? {
        TCP_LISTEN => ("listening socket", local.to_string()),
        _ if remote.port() == 0 => ("local socket", local.to_string()),
        _ => ("socket", remote.to_string()),
    };
    Some((fields.nth(5)?.parse().ok()?, object))
}

/// The address is printed as 32-bit words, each in the machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for word in address.as_bytes().chunks(8) {
        bytes.extend(u32::from_str_radix(str::from_utf8(word).ok()?, 16).ok()?.to_ne_bytes());
    }
    Some(SocketAddr::new(ip_address(&bytes)?, u16::from_str_radix(port, 16).ok()?))
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    let short = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    short
        .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .ok()
        .map(|ip| ip.to_canonical())
}

/// Parses `SLOT: REFERENCES PROTOCOL FLAGS TYPE STATE INODE PATH`. The path is the socket's own, or
/// that of the listener which accepted it.
fn parse_unix(line: &str) -> Option<(u64, Object)> {
    let mut rest = line;
    let fields: [&str; 7] = std::array::from_fn(|_| {
        let field;
        (field, rest) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""));
        field
    });
    let kind = match fields[3] {
        _ if rest.is_empty() => UNNAMED,
        UNIX_LISTEN => "listening socket",
        _ => "local socket",
    };
    Some((fields[6].parse().ok()?, (kind, rest.into())))
}

/// Where `connect` is connecting to, from its arguments.
pub(super) fn destination(task: Task, address: u64, length: u64) -> Option<Object> {
    let mut buffer = [0; size_of::<libc::sockaddr_un>()];
    let length = buffer.len().min(length as u32 as usize);
    let (family, rest) = task.memory(address, &mut buffer[..length]).ok()?.split_first_chunk()?;
    let with_port = |address: Option<&[u8]>| {
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        Some(SocketAddr::new(ip_address(address?)?, port).to_string())
    };
    let peer = match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => with_port(rest.get(2..6)),
        libc::AF_INET6 => with_port(rest.get(6..22)),
        libc::AF_UNIX => Some(unix_name(rest)),
        _ => None,
    };
    Some(("socket", peer.unwrap_or_default()))
}

/// A name that starts with a NUL is not in the file system, and is written with `@`.
fn unix_name(bytes: &[u8]) -> String {
    let (mark, name) = bytes.strip_prefix(b"\0").map_or(("", bytes), |name| ("@", name));
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    format!("{mark}{}", String::from_utf8_lossy(name))
}
