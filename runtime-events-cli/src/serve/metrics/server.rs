//! The HTTP side of `/metrics`: one request a connection, and a bounded number of connections.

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

/// One more ends the oldest, so that silent clients cannot lock a scraper out.
const MAX_CONNECTIONS: usize = 32;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
const SILENCE: Duration = Duration::from_secs(30);
/// Accepting fails at once for as long as descriptors are used up.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Where the reading thread is to send a snapshot.
pub type Scrape = Sender<Arc<Snapshot>>;

pub fn start(address: SocketAddr) -> Result<Receiver<Scrape>> {
    let refused = |error| {
        Failure::new(format_args!(
            "cannot listen on {address}: {}; choose another address or port with `--listen`",
            reason(&error)
        ))
    };
    let listener = TcpListener::bind(address).map_err(refused)?;
    let bound = listener.local_addr().map_err(refused)?;
    let (sender, scrapes) = mpsc::channel();
    thread::Builder::new().spawn(move || accept(&listener, &sender)).map_err(refused)?;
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
        // Whatever fails here is the client's to notice.
        _ = thread::Builder::new().spawn(move || answer(&stream, &scrapes));
    }
}

fn answer(stream: &TcpStream, scrapes: &Sender<Scrape>) -> io::Result<()> {
    stream.set_read_timeout(Some(SILENCE))?;
    stream.set_write_timeout(Some(SILENCE))?;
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

/// The method and the path, or `None` for what is no request.
fn read_request(mut stream: &TcpStream) -> io::Result<Option<(String, String)>> {
    let (mut head, mut filled) = (vec![0; MAX_HEAD_BYTES], 0);
    loop {
        match stream.read(&mut head[filled..]) {
            Ok(0) => return Ok(None),
            // A read with a time-out is not restarted, even after the process was only suspended.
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
