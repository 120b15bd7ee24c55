//! The HTTP server for `/metrics`: one request per connection, and a limit on connections.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::exposition::{CONTENT_TYPE, Snapshot};
use crate::failure::{Failure, Result, reason};
use crate::term::notice;

/// A further connection closes the oldest, so that idle clients cannot lock out a scraper.
const MAX_CONNECTIONS: usize = 32;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
const IO_TIMEOUT: Duration = Duration::from_secs(30);
/// Avoids a busy loop: `accept` fails immediately while no file descriptor is free.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// A request for a snapshot: the channel on which the reading thread replies.
pub type Scrape = Sender<Arc<Snapshot>>;

pub fn start(address: SocketAddr) -> Result<Receiver<Scrape>> {
    let cannot_listen = |error| {
        Failure::new(format_args!(
            "cannot listen on {address}: {}; choose another address or port with `--listen`",
            reason(&error)
        ))
    };
    let listener = TcpListener::bind(address).map_err(cannot_listen)?;
    let bound = listener.local_addr().map_err(cannot_listen)?;
    let (sender, scrapes) = mpsc::channel();
    thread::Builder::new().spawn(move || accept(&listener, &sender)).map_err(cannot_listen)?;
    notice::note(format_args!("serving http://{bound}/metrics"));
    Ok(scrapes)
}

fn accept(listener: &TcpListener, scrapes: &Sender<Scrape>) {
    let mut open = VecDeque::<Weak<TcpStream>>::new();
    for stream in listener.incoming() {
        let Ok(stream) = stream.map(Arc::new) else {
            thread::sleep(PAUSE_AFTER_FAILURE);
            continue;
        };
        open.retain(|stream| stream.strong_count() > 0);
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front().and_then(|oldest| oldest.upgrade())
        {
            _ = oldest.shutdown(Shutdown::Both);
        }
        open.push_back(Arc::downgrade(&stream));
        let scrapes = scrapes.clone();
        // Errors are ignored: the client sees its connection fail.
        _ = thread::Builder::new().spawn(move || respond(&stream, &scrapes));
    }
}

fn respond(stream: &TcpStream, scrapes: &Sender<Scrape>) -> io::Result<()> {
    stream.set_read_timeout(Some(IO_TIMEOUT))?;
    stream.set_write_timeout(Some(IO_TIMEOUT))?;
    let request = read_request(stream)?;
    let request = request.as_ref().map(|(method, path)| (method.as_str(), path.as_str()));
    let page = matches!(request, Some(("GET" | "HEAD", "/metrics"))).then(|| snapshot(scrapes));
    let (status, text) = match (&page, request) {
        (Some(Some(_)), _) => ("200 OK", ""),
        (Some(None), _) => ("503 Service Unavailable", "rte is stopping.\n"),
        (_, Some(("GET" | "HEAD", _))) => ("404 Not Found", "The metrics are at /metrics.\n"),
        (_, Some(_)) => ("405 Method Not Allowed", "Use GET.\n"),
        (_, None) => ("400 Bad Request", "This port speaks plain HTTP/1.1.\n"),
    };
    let (page, mut out) = (page.flatten(), BufWriter::new(stream));
    write!(
        out,
        "HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE}\r\nContent-Length: {}\r\n\
         Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
        page.as_deref().map_or(text.len(), Snapshot::bytes)
    )?;
    match (request, page) {
        (Some(("HEAD", _)), _) => {}
        (_, Some(page)) => page.write(|piece| out.write_all(piece.as_bytes()))?,
        (_, None) => out.write_all(text.as_bytes())?,
    }
    out.flush()
}

fn snapshot(scrapes: &Sender<Scrape>) -> Option<Arc<Snapshot>> {
    let (scrape, reply) = mpsc::channel();
    scrapes.send(scrape).ok()?;
    reply.recv().ok()
}

/// Returns the method and the path, or `None` if the client did not send a valid HTTP request.
fn read_request(mut stream: &TcpStream) -> io::Result<Option<(String, String)>> {
    let (mut head, mut filled) = (vec![0; MAX_HEAD_BYTES], 0);
    loop {
        match stream.read(&mut head[filled..]) {
            Ok(0) => return Ok(None),
            // A read with a timeout is not restarted after a signal, even a stop and continue.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => filled += read?,
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&head[..filled]) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => {
                let path = request.path.and_then(|target| target.split('?').next());
                return Ok(request.method.map(String::from).zip(path.map(String::from)));
            }
            Err(_) => return Ok(None),
        }
    }
}
