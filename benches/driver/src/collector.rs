//! A stand-in for an OTLP collector.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

use anyhow::Result;

/// Starts an OTLP collector on loopback that accepts and discards every request.
pub fn start() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let accept = |mut stream: BufReader<TcpStream>| -> Option<()> {
        loop {
            let head =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let length =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.last()?];
            stream.read_exact(&mut body).ok()?;
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").ok()?;
        }
    };
    thread::spawn(move || listener.incoming().flatten().map(BufReader::new).map(accept).count());
    Ok(address)
}
