//! `--otlp` against a collector that is down, slow, overloaded or behind TLS.

use std::fs;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::collector::{Collector, Reply};
use super::{SPAN_COUNT, series};
use crate::support::{Sandbox, Serving, wait_until};

const SENT: &str = "rte_otlp_sent_spans_total";
/// The timeout value that means no timeout.
const NO_TIMEOUT: &str = "0";

fn dropped(cause: &str) -> String {
    format!("rte_otlp_dropped_spans_total{{cause=\"{cause}\"}}")
}

fn status(status: &'static str) -> Reply {
    Reply::With(status, Vec::new())
}

fn start_pushing(sandbox: &Sandbox, url: &str) -> Serving {
    Serving::start(sandbox, &[sandbox.rings(), "--otlp", url])
}

/// With the simulated clock no span is recent enough for the reader to hold back, so all of a
/// scenario's spans go in one request.
fn with_timeout(ms: &str) -> Sandbox {
    Sandbox::new().with_simulated_clock().with_env("OTEL_EXPORTER_OTLP_TIMEOUT", ms)
}

#[test]
fn transient_failures_are_retried_after_the_right_delay() {
    for (replies, min_delays_ms) in [
        ([status("429 Slow Down\r\nRetry-After: 2"), status("503 Busy")], [2000, 500]),
        ([status("502 Bad Gateway"), status("504 Gateway Timeout")], [250, 500]),
        ([Reply::HangUp, Reply::HangUp], [250, 500]),
    ] {
        let sandbox = with_timeout(NO_TIMEOUT);
        let (_process, collector) = (sandbox.start("service 3"), Collector::start(replies));
        let serving = start_pushing(&sandbox, &collector.url);
        serving.wait_for(SENT, 3);
        let received = collector.received();
        assert_eq!(received.len(), 3);
        for (pair, min_ms) in received.windows(2).zip(min_delays_ms) {
            assert_eq!(pair[0].request, pair[1].request);
            assert!(pair[1].at - pair[0].at >= Duration::from_millis(min_ms));
        }
        assert_eq!(serving.stop().stderr.matches("trying again").count(), 1);
    }
}

#[test]
fn an_unanswered_request_is_retried_after_the_timeout_and_a_delay() {
    let (sandbox, collector) = (with_timeout("2000"), Collector::start([Reply::Silence]));
    // The timeout starts before the collector sees the request.
    let (_process, start) = (sandbox.start("service 3"), Instant::now());
    let serving = start_pushing(&sandbox, &collector.url);
    serving.wait_for(SENT, 3);
    let received = collector.received();
    assert_eq!(received[0].request, received[1].request);
    assert!(received[1].at - start >= Duration::from_millis(2000 + 250));
    assert!(serving.stop().stderr.contains("it did not answer in time; trying again"));
}

#[test]
fn rejected_spans_are_counted_and_not_retried() {
    let partial = ExportTracePartialSuccess { rejected_spans: 2, error_message: "too old".into() };
    let partial = ExportTraceServiceResponse { partial_success: Some(partial) }.encode_to_vec();
    let page = |paragraphs| "<p>Sign in</p>".repeat(paragraphs).into_bytes();
    for (reply, rejected, warning) in [
        (Reply::With("200 OK", partial), 2, "took 1 of 3 spans: too old"),
        (Reply::With("400 Bad", b"\x08\x03\x12\x04oops".into()), 3, "400 Bad Request (oops)"),
        (
            Reply::With("200 OK\r\nContent-Type: text/html", page(1)),
            3,
            "text/html, which is no OTLP",
        ),
        (Reply::With("202 Accepted", page(10_000)), 3, "which is no OTLP answer"),
        (status("500 Broken"), 3, "it answered 500"),
        (status("307 Moved\r\nLocation: /elsewhere"), 3, "it answered 307"),
    ] {
        let (sandbox, collector) = (with_timeout(NO_TIMEOUT), Collector::start([reply]));
        let mut process = sandbox.start("service 3");
        let serving = start_pushing(&sandbox, &collector.url);
        serving.wait_for(&dropped("rejected"), rejected);
        process.step();
        serving.wait_for(SENT, 6 - rejected);
        assert_eq!(collector.spans().len(), 6);
        let stderr = serving.stop().stderr;
        assert!(
            stderr.contains(warning) && stderr.contains(&format!("{rejected} rejected")),
            "{stderr}"
        );
    }
}

#[test]
fn spans_are_queued_during_an_outage() {
    // A socket that is bound but not listening refuses connections, and reserves the port.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let (_entered, socket) = (runtime.enter(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let sandbox = Sandbox::new();
    let mut serving = start_pushing(&sandbox, &format!("http://{}", socket.local_addr().unwrap()));
    let mut process = sandbox.start("service 3");
    serving.rte.wait_for_error("connection refused; trying again");
    process.step();
    serving.wait_for("rte_otlp_queued_spans", 6);

    let listener = socket.listen(8).unwrap().into_std().unwrap();
    listener.set_nonblocking(false).unwrap();
    let collector = Collector::on(listener, Vec::new(), None);
    serving.wait_for(SENT, 6);
    assert_eq!(collector.spans().len(), 6);
}

#[test]
fn a_collector_that_never_answers_stalls_neither_reading_nor_stopping() {
    const SPANS: u32 = 16_000;
    let sandbox = Sandbox::new()
        .with_env("RUNTIME_EVENTS_RING_SIZE", "64M")
        .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", NO_TIMEOUT);
    let collector = Collector::start([Reply::Silence]);
    let _process = sandbox.start(&format!("bulky {SPANS}"));
    let serving = start_pushing(&sandbox, &collector.url);
    serving.wait_for(&series(SPAN_COUNT, "bulk"), SPANS);
    let queued = || serving.value("rte_otlp_queued_spans").unwrap();
    wait_until("every span is queued or counted", || {
        queued() + serving.value(&dropped("queue_full")).unwrap() == f64::from(SPANS)
    });
    assert!(queued() * 3000.0 < 35e6, "{}", queued());
    let stderr = serving.stop().stderr;
    assert!(stderr.contains("queue_full") && stderr.contains("unsent"), "{stderr}");
}

#[test]
fn a_recording_is_pushed_completely_or_the_command_fails() {
    let sandbox = Sandbox::new();
    sandbox.launch(&["record", "-o", "run.rte"], "bulky 13000").text();
    let collector = Collector::start([status("503 Busy\r\nRetry-After: 2")]);
    let run = sandbox.rte(&["serve", "run.rte", "--otlp", &collector.url]);
    assert!(run.stderr.ends_with("note: pushed 13,001 spans\n"), "{run:#?}");
    let collector = Collector::start([status("401 Who")]);
    assert_eq!(sandbox.rte(&["serve", "run.rte", "--otlp", &collector.url]).status, Some(1));
}

#[test]
fn a_file_waits_out_a_requested_pause_of_up_to_five_minutes() {
    let sandbox = Sandbox::new();
    sandbox.launch(&["record", "-o", "run.rte"], "kinds").text();
    // Just longer than the five seconds that a collector gets without asking.
    let collector = Collector::start([status("429 No\r\nRetry-After: 6")]);
    let run = sandbox.rte(&["serve", &sandbox.record("kinds"), "--otlp", &collector.url]);
    assert!(run.stderr.ends_with("note: pushed 2 spans\n"), "{run:#?}");
    for reply in
        ["429 No\r\nRetry-After: 301", "503 No\r\nRetry-After: Fri, 31 Dec 9999 23:59:59 GMT"]
    {
        let collector = Collector::start([status(reply)]);
        let run = sandbox.rte(&["serve", "run.rte", "--otlp", &collector.url]);
        assert_eq!((run.status, collector.received().len()), (Some(1), 1));
        assert!(
            run.stderr.contains("waits at most") && run.stderr.contains("2 unsent"),
            "{run:#?}"
        );
    }
}

#[test]
fn plain_http_goes_through_its_own_proxy() {
    let [plain, other] = [(); 2].map(|()| Collector::start([]));
    let sandbox = Sandbox::new()
        .with_env("http_proxy", &plain.url)
        .with_env("HTTPS_PROXY", &other.url)
        .with_env("ALL_PROXY", &other.url)
        .with_env("no_proxy", "another.invalid");
    // Only the proxy would look this name up, and it does not.
    sandbox.launch(&["serve", "--otlp", "http://collector.invalid"], "kinds").text();
    assert_eq!((plain.spans().len(), other.spans().len()), (2, 0));
    assert_eq!(plain.received()[0].headers["host"], "collector.invalid");
}

#[test]
fn tls_verifies_the_collector_and_sends_a_client_certificate() {
    let sandbox = Sandbox::new()
        .with_env("OTEL_EXPORTER_OTLP_CERTIFICATE", "trusted.pem")
        .with_env("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "ours.pem")
        .with_env("OTEL_EXPORTER_OTLP_CLIENT_KEY", "ours.key");
    let [theirs, ours] =
        ["127.0.0.1", "rte"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let mut clients = RootCertStore::empty();
    clients.add(ours.cert.der().clone()).unwrap();
    let key = PrivatePkcs8KeyDer::from(theirs.signing_key.serialize_der());
    #[allow(deprecated, reason = "it is the provider that rte uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![theirs.cert.der().clone()], key.into());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let collector = Collector::on(listener, Vec::new(), Some(config.unwrap()));
    let _process = sandbox.start("service 3");
    let write = |file, pem: String| fs::write(sandbox.path(file), pem).unwrap();
    let attempt = || sandbox.rte(&["serve", sandbox.rings(), "--otlp", &collector.url]);

    attempt().assert_error(1, &["`trusted.pem`", "no such file"]);
    write("trusted.pem", ours.cert.pem());
    write("ours.pem", ours.cert.pem());
    write("ours.key", theirs.signing_key.serialize_pem());
    attempt().assert_error(1, &["`ours.key`", "does not match the certificate"]);
    write("ours.key", ours.signing_key.serialize_pem());
    start_pushing(&sandbox, &collector.url).rte.wait_for_error("invalid peer certificate");
    assert!(collector.received().is_empty());
    write("trusted.pem", theirs.cert.pem());
    start_pushing(&sandbox, &collector.url).wait_for(SENT, 3);
}
