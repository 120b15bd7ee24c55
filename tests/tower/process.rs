//! The layers of `sources::tower` in a process that stops recording, or forks.

mod support;

use std::collections::HashSet;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use runtime_events::sources::tokio::spawn;
use runtime_events::tools::Control;
use support::{CALLER_ID, TRACE_ID, TRACEPARENT, ended, in_request, sent_headers, spans, start};

const CALLER: &[(&str, &str)] = &[("traceparent", TRACEPARENT), ("tracestate", "shop=1")];

/// One test, since each part affects the whole process.
#[test]
fn pausing_disabling_and_forking() {
    start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        a_paused_process_forwards_a_trace_and_starts_none().await;
        a_disabled_span_is_left_out_of_the_trace().await;
    });
    a_forked_child_makes_other_ids();
}

async fn a_paused_process_forwards_a_trace_and_starts_none() {
    runtime_events::pause();
    let call = || async { spawn(sent_headers("/paused", &[])).await.unwrap() };
    let sent = in_request("/paused", CALLER, call()).await;
    assert_eq!([&sent["traceparent"], &sent["tracestate"]], [TRACEPARENT, "shop=1"]);
    assert!(in_request("/paused", &[], call()).await.is_empty());
    runtime_events::resume();
    assert!(spans("http.request", "/paused").is_empty());
    assert!(spans("http.client", "/paused").is_empty());
}

async fn a_disabled_span_is_left_out_of_the_trace() {
    let mut control = Control::open(&runtime_events::path().unwrap()).unwrap();
    for (disabled, enabled) in [("http.client", "http.request"), ("http.request", "http.client")] {
        let path = format!("/without/{disabled}");
        assert!(control.set_enabled(disabled, false).unwrap());
        let sent = in_request(&path, CALLER, sent_headers(&path, &[])).await;
        control.set_enabled(disabled, true).unwrap();
        let span_id = ended(enabled, &path).await.text("span_id").to_owned();
        assert_ne!(span_id, CALLER_ID);
        assert_eq!(sent["traceparent"], format!("00-{TRACE_ID}-{span_id}-01"));
        assert!(spans(disabled, &path).is_empty());
    }
}

fn next_header() -> Vec<u8> {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    match std::pin::pin!(sent_headers("/fork", &[])).poll(&mut context) {
        std::task::Poll::Ready(headers) => headers["traceparent"].as_bytes().into(),
        std::task::Poll::Pending => unreachable!("nothing waits"),
    }
}

fn a_forked_child_makes_other_ids() {
    let mut headers = HashSet::from([next_header()]);
    for _ in 0..2 {
        let (mut reader, mut writer) = UnixStream::pair().unwrap();
        // SAFETY: the harness's only other thread is waiting for this one, and holds no lock.
        let child = unsafe { libc::fork() };
        if child == 0 {
            std::process::exit(writer.write_all(&next_header()).is_err().into());
        }
        drop(writer);
        let mut header = Vec::new();
        assert_eq!(reader.read_to_end(&mut header).unwrap(), TRACEPARENT.len());
        // SAFETY: the status may be null.
        assert_eq!(unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) }, child);
        headers.insert(header);
    }
    headers.insert(next_header());
    assert_eq!(headers.len(), 4);
}
