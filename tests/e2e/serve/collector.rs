//! A mock OTLP collector, which can fail in ways that a real one cannot be made to.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::wait_until;

pub enum Reply {
    /// The status line with any extra headers, and the body.
    With(&'static str, Vec<u8>),
    HangUp,
    /// No response until the client disconnects.
    Silence,
}

#[derive(Clone)]
pub struct Received {
    pub at: Instant,
    pub first_line: String,
    pub headers: HashMap<String, String>,
    pub request: ExportTraceServiceRequest,
}

pub struct Collector {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Collector {
    /// Sends these replies in order, and then accepts every request.
    pub fn start(replies: impl Into<Vec<Reply>>) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), replies.into(), None)
    }

    pub fn on(listener: TcpListener, replies: Vec<Reply>, tls: Option<ServerConfig>) -> Self {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let (received, tls) = (Arc::<Mutex<Vec<Received>>>::default(), tls.map(Arc::new));
        let (log, mut replies) = (Arc::clone(&received), replies.into_iter());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reply_to = |request| {
                    log.lock().unwrap().push(request);
                    replies.next().unwrap_or(Reply::With("200 OK", Vec::new()))
                };
                _ = match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(tls) => answer(StreamOwned::new(tls, stream), &mut reply_to),
                    None => answer(stream, &mut reply_to),
                };
            }
        });
        Self { url, received }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// The spans of every request, whatever the reply was.
    pub fn spans(&self) -> Vec<Span> {
        let resources =
            self.received().into_iter().flat_map(|received| received.request.resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    pub fn wait_for_spans(&self, count: usize) -> Vec<Span> {
        wait_until(&format!("{count} spans have arrived"), || self.spans().len() >= count);
        self.spans()
    }
}

fn answer(
    stream: impl Read + Write,
    reply_to: &mut impl FnMut(Received) -> Reply,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first_line = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header = |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.into()));
    let headers: HashMap<String, String> = head.filter_map(header).collect();
    // As a proxy, tunnel to itself, whatever the destination is.
    if first_line.starts_with("CONNECT ") {
        stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return answer(stream.into_inner(), reply_to);
    }
    let mut body = vec![0; headers["content-length"].parse().unwrap()];
    stream.read_exact(&mut body)?;
    if headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip") {
        flate2::read::GzDecoder::new(&std::mem::take(&mut body)[..]).read_to_end(&mut body)?;
    }
    let request = ExportTraceServiceRequest::decode(&body[..])?;
    match reply_to(Received { at: Instant::now(), first_line, headers, request }) {
        Reply::HangUp => Ok(()),
        Reply::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
        Reply::With(status, body) => {
            let (stream, length) = (stream.get_mut(), body.len());
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n")?;
            write!(stream, "Content-Length: {length}\r\n\r\n")?;
            stream.write_all(&body).and_then(|()| stream.flush())
        }
    }
}
