//! Stand-ins for other people's servers. They run on plain threads, and record nothing.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;

use crate::work::time_for;

/// Reads an id on a line, answers, and hangs up.
pub fn start_printer() -> io::Result<SocketAddr> {
    start(|mut stream| {
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line)?;
        thread::sleep(time_for(line.trim().parse().unwrap_or(0)));
        stream.write_all(b"printed")
    })
}

/// Answers `GET /rate/{id}`, for as long as the connection lasts.
pub fn start_tax_office() -> io::Result<SocketAddr> {
    start(|mut stream| {
        for line in BufReader::new(stream).lines() {
            let line = line?;
            if let Some((id, _)) = line.strip_prefix("GET /rate/").and_then(|r| r.split_once(' ')) {
                thread::sleep(time_for(id.parse().unwrap_or(0)));
            } else if line.is_empty() {
                stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\n20%")?;
            }
        }
        Ok(())
    })
}

fn start(answer: fn(&TcpStream) -> io::Result<()>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            thread::spawn(move || answer(&stream));
        }
    });
    Ok(address)
}
