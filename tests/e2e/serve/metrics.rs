//! The `/metrics` page of `rte serve`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;

use super::{PROCESSES, SPAN_COUNT, series};
use crate::support::{OcamlFixture, Sandbox, Serving, named, wait_until};

#[test]
fn totals_accumulate_across_process_restarts() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.start("service 5");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    let requests = series(SPAN_COUNT, "request");
    serving.wait_for(&requests, 5);
    for (metric, event, value) in [
        ("rte_span_failures_total", "request", 1.0),
        ("rte_events_total", "queue.depth", 5.0),
        ("rte_value", "queue.depth", 3.0),
        ("rte_values_total", "queue.depth", 6.0),
    ] {
        assert_eq!(serving.value(&series(metric, event)), Some(value), "{}", serving.page());
    }

    first.kill();
    serving.wait_for(PROCESSES, 0);
    // A restart under the same pid renames the dead file, which must not count as a new one.
    std::fs::rename(sandbox.ring_file(&first), format!("{}/1.1.events", sandbox.rings())).unwrap();
    let (mut second, _third) = (sandbox.start("service 2"), sandbox.start("service 10"));
    second.step();
    serving.wait_for(&requests, 5 + 2 * 2 + 10);
    serving.wait_for(PROCESSES, 2);
    assert_eq!(serving.stop().stderr.lines().count(), 1);
}

#[test]
fn recursion_counts_once_in_a_spans_total() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("recursion 100");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(&series(SPAN_COUNT, "recurse"), 100);
    let stats = sandbox.rte(&["stats", "--json", &file]).json();
    let outermost = named(&stats["spans"], "recurse")["max_ns"].as_f64().unwrap() / 1e9;
    assert_eq!(serving.value(&series("rte_span_seconds_total", "recurse")), Some(outermost));
}

#[test]
fn a_histogram_agrees_with_stats() {
    let sandbox = Sandbox::new();
    let service = sandbox.start("service 1000");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(&series(SPAN_COUNT, "request"), 1000);
    let stats = sandbox.rte(&["stats", "--json", &service.pid()]).json();
    let seconds = |key: &str| named(&stats["spans"], "request")[key].as_f64().unwrap() / 1e9;
    let sum = serving.value(&series("rte_span_duration_seconds_sum", "request"));
    assert_eq!(sum, Some(seconds("total_ns")));
    let page = serving.page();
    let buckets = page.lines().filter_map(|line| line.split_once("le=\"")?.1.split_once("\"} "));
    assert_eq!(buckets.clone().count(), 23);
    for (bound, count) in buckets {
        assert_eq!(count == "1000", bound.parse::<f64>().unwrap() >= seconds("max_ns"), "{page}");
    }
}

#[test]
fn without_an_input_processes_are_found_in_the_default_folder() {
    let sandbox = Sandbox::new();
    let serving = Serving::start(&sandbox, &[]);
    let process = sandbox.start("own-name");
    serving.wait_for(&series("rte_value", &format!("own.{}", process.pid())), 7);
}

#[test]
fn series_expire_with_their_process_and_make_room() {
    let sandbox = Sandbox::new();
    // Enough series for the program's own metrics and two int events.
    let flags = ["--max-series", "16", "--expire-after", "0", "--filter", "own.*"];
    let serving = Serving::start(&sandbox, &[&[sandbox.rings()], &flags[..]].concat());
    let staying = sandbox.start("own-name");
    for _ in 0..4 {
        let mut process = sandbox.start("own-name");
        let own = series("rte_values_total", &format!("own.{}", process.pid()));
        serving.wait_for(&own, 7);
        process.finish();
        wait_until("the series has expired", || serving.value(&own).is_none());
    }
    serving.wait_for(&series("rte_values_total", &format!("own.{}", staying.pid())), 7);
    serving.wait_for("rte_series_overflow_total", 0);
}

#[test]
fn series_are_capped_and_the_rest_is_counted() {
    let sandbox = Sandbox::new();
    let _service = sandbox.start("service 9");
    let serving = Serving::start(&sandbox, &[sandbox.rings(), "--max-series", "20"]);
    serving.wait_for("rte_series_overflow_total", 9);
    serving.wait_for(&series("rte_events_total", "queue.depth"), 9);
    assert!(serving.page().lines().filter(|line| !line.starts_with('#')).count() <= 20);
    assert!(serving.stop().stderr.contains("raise `--max-series`"));
}

#[test]
fn span_names_beyond_the_limit_share_one_series() {
    let sandbox = Sandbox::new();
    let [_, _, _] = ["own-span-names"; 3].map(|scenario| sandbox.record(scenario));
    let flags = [sandbox.rings(), "--max-series", "100", "--expire-after", "0"];
    let serving = Serving::start(&sandbox, &flags);
    wait_until("all have been read and have expired", || {
        serving.value("rte_series_overflow_total") > Some(17_000.0)
            && serving.value(PROCESSES).is_none()
    });
    let _late = sandbox.start("service 4");
    serving.wait_for(&series(SPAN_COUNT, "(other)"), 4);
    serving.wait_for(&series("rte_events_total", "queue.depth"), 4);
}

#[test]
fn a_folder_that_was_briefly_unreadable_is_not_counted_twice() {
    let sandbox = Sandbox::new();
    let (link, _) = (sandbox.path("link"), sandbox.record("service 1"));
    symlink(sandbox.rings(), &link).unwrap();
    let mut serving = Serving::start(&sandbox, &["link"]);
    serving.wait_for(PROCESSES, 0);
    std::fs::remove_file(&link).unwrap();
    serving.rte.wait_for_error("cannot list `link`");
    symlink(sandbox.rings(), &link).unwrap();
    let _second = sandbox.start("service 10");
    serving.wait_for(&series(SPAN_COUNT, "request"), 3 + 10);
}

#[test]
fn read_and_lost_records_add_up_after_the_process_has_ended() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    sandbox.record("flood 50000");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(PROCESSES, 0);
    let lost =
        serving.value("rte_lost_records_total{program=\"scenario\",cause=\"before_attach\"}");
    let (read, lost) = (serving.value(&series("rte_events_total", "step")).unwrap(), lost.unwrap());
    assert!(lost > 0.0 && read + lost == 50_000.0, "{read} + {lost}");
    assert!(serving.stop().stderr.contains("overwritten before rte attached"));
}

#[test]
fn pause_counts_match_gc_stats() {
    let sandbox = Sandbox::new();
    let stats = sandbox.rte(&["gc-stats", "--json", &OcamlFixture::load().save(&sandbox)]).json();
    let _rust = sandbox.start("two-pauses");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    let pauses = stats["pauses"]["count"].as_u64().filter(|&count| count > 0).unwrap();
    serving.wait_for("rte_gc_pause_seconds_count{program=\"unknown\"}", pauses as u32);
    serving.wait_for("rte_gc_pause_seconds_count{program=\"scenario\"}", 2);
}

#[test]
fn names_that_are_equal_after_escaping_share_a_series() {
    let sandbox = Sandbox::new();
    let _process = sandbox.start("awkward-names");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    for (event, count) in [(r#"quote\" back\\slash\nline"#, 1), ("bell\u{fffd}", 2), ("twice", 2)] {
        serving.wait_for(&series("rte_events_total", event), count);
    }
}

#[test]
fn idle_and_malformed_clients_do_not_block_others() {
    let sandbox = Sandbox::new();
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    let send = |text: &str| {
        let mut stream = TcpStream::connect(&serving.address).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    };
    let stalled = ["", "GET /met", "GET /metrics HTTP/1.1\r\n\r\n"];
    let _left_open: Vec<_> = stalled.into_iter().cycle().take(90).map(send).collect();
    let _service = sandbox.start("service 3");
    serving.wait_for(&series(SPAN_COUNT, "request"), 3);
    for (request, status) in [
        ("GET / HTTP/1.1\r\n\r\n", "404"),
        ("PUT /metrics HTTP/1.1\r\n\r\n", "405"),
        ("hello\r\n\r\n", "400"),
        ("HEAD /metrics?x=1 HTTP/1.1\r\n\r\n", "200"),
    ] {
        let mut response = String::new();
        send(request).read_to_string(&mut response).unwrap();
        assert_eq!(response.split(' ').nth(1), Some(status), "{response}");
        assert_eq!(response.ends_with("\r\n\r\n"), request.starts_with("HEAD"), "{response}");
    }
    let second = sandbox.rte(&["serve", sandbox.rings(), "--listen", &serving.address]);
    second.assert_error(1, &["cannot listen on", "already in use", "--listen"]);
}

#[test]
fn a_connection_survives_sigstop_and_sigcont() {
    let sandbox = Sandbox::new();
    let mut serving = Serving::start(&sandbox, &[sandbox.rings()]);
    let mut stream = TcpStream::connect(&serving.address).unwrap();
    // Connections are accepted in order, so once this one is answered, `stream` was accepted.
    serving.page();
    serving.rte.while_stopped(|| ());
    serving.page();
    stream.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200 "), "{response}");
}

#[test]
fn tracing_spans_are_labelled_by_their_recorded_name() {
    let sandbox = Sandbox::new();
    sandbox.record("tracing-namesakes");
    sandbox.record("tracing-routes");
    let serving = Serving::start(&sandbox, &[sandbox.rings()]);
    serving.wait_for(&series(SPAN_COUNT, "get"), 110);
    serving.wait_for(&series(SPAN_COUNT, "http"), 309);
}
