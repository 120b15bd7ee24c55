//! `rte serve`, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use crate::support::{Sandbox, Serving, interrupt, start_interruptible, wait_until};

#[test]
fn metrics_follow_a_process_that_starts_later() {
    let sandbox = Sandbox::new();
    let mut serving =
        Serving::of(start_interruptible(&sandbox, &["serve", "--listen", "127.0.0.1:0"]));
    let mut shop = sandbox.start("return");
    shop.step();
    wait_until("20 requests are counted", || {
        let is_count = |line: &str| line.starts_with("rte_span_duration_seconds_count");
        let is_complete = |line: &str| line.contains("\"request\"") && line.ends_with(" 20");
        serving.page().lines().any(|line| is_count(line) && is_complete(line))
    });
    sandbox.rte(&["serve", "--listen", &serving.address]).assert_error(1, &["cannot listen"]);
    interrupt(&serving.rte);
    serving.rte.wait().text();
}

#[test]
fn spans_are_pushed_to_a_collector() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, bodies) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            sender.send(read_body(BufReader::new(&stream))).unwrap();
            let reply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    let sandbox = Sandbox::new()
        .with_env("OTEL_EXPORTER_OTLP_COMPRESSION", "none")
        .with_env("NO_PROXY", "127.0.0.1");
    sandbox.launch(&["serve", "--otlp", &url], "return").text();
    let pushed = Vec::from_iter(bodies.try_iter().flatten());
    assert_eq!(String::from_utf8_lossy(&pushed).matches("db.query").count(), 10);
}

fn read_body(mut request: impl BufRead) -> Vec<u8> {
    let head = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length =
        |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok();
    let mut body = vec![0; head.filter_map(length).sum()];
    Read::read_exact(&mut request, &mut body).unwrap();
    body
}
