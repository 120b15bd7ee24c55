//! Scenarios for the HTML report. Those that sleep are meant for the simulated clock.

use std::future::pending;
use std::sync::mpsc;
use std::{mem, thread};

use runtime_events::{event, scope, span, spanned};

use crate::basics::{poll, yield_once};
use crate::clock::sleep;
use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[
    ("report-hostile", hostile),
    ("report-served", || served(argument(1), argument::<String>(2) == "routes")),
    ("report-stuck", stuck),
    ("report-workers", workers),
    ("report-bulky", || bulky(argument(1))),
];

const MARKUP: &str = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>";
const QUOTES: &str = "\"'`\\ &amp; @DATA@ ${x}";
const CONTROLS: &str = "a\n\0\x1b[2J\u{9b}\u{2028}\u{202e}z";

/// Markup, quotes and control characters in every kind of name and text, and extreme numbers. The
/// last of nine requests is slow, and fails.
fn hostile() {
    #[event("<img src=x onerror=alert(3)>", span)]
    struct Request {
        id: u64,
        least: i64,
        ratio: f64,
        markup: &'static str,
        quotes: &'static str,
        controls: &'static str,
    }
    /// </script><b>Documented</b>
    #[event("<!--gauge\u{202e}")]
    struct Gauge(f64);
    #[event("largest")]
    struct Largest(u64);
    #[event("\"log\"\n")]
    struct Log {
        message: &'static str,
    }
    #[span("</script>`child`", err(Display))]
    fn child(is_slow: bool) -> Result<(), &'static str> {
        Log { message: MARKUP }.emit();
        sleep(if is_slow { 500 } else { 1 });
        if is_slow { Err(MARKUP) } else { Ok(()) }
    }
    let serve = || {
        for left in (0..9).rev() {
            let (id, least, ratio) = (u64::MAX - left, i64::MIN, f64::NAN);
            let _request =
                Request { id, least, ratio, markup: MARKUP, quotes: QUOTES, controls: CONTROLS }
                    .enter();
            _ = child(left == 0);
        }
        let values = [f64::NAN, f64::INFINITY, f64::MAX, f64::MAX, f64::NEG_INFINITY, -0.5];
        values.into_iter().for_each(|value| Gauge(value).emit());
        Largest(u64::MAX).emit();
    };
    thread::Builder::new().name("</script>\x07".into()).spawn(serve).unwrap().join().unwrap();
}

#[event("queue.depth")]
struct QueueDepth(u32);

#[event("cache.miss")]
struct CacheMiss {
    key: u32,
}

/// A `main` around the given number of requests. With routes, they come over connections, and every
/// tenth is a `/report`, which takes 20 ms instead of 2. The request whose id is two thirds of the
/// number waits 300 ms for its query, and request 3 fails.
fn served(count: u32, has_routes: bool) {
    #[span("db.query", err(Display))]
    fn query(ms: u64, fails: bool) -> Result<(), &'static str> {
        sleep(ms);
        if fails { Err("no such row") } else { Ok(()) }
    }
    #[span("request", fields(id, uri), err)]
    fn request(id: u32, uri: &str, is_slow: bool) -> Result<(), &'static str> {
        drop(scope!("parse"));
        CacheMiss { key: id }.emit();
        sleep(if uri == "/report" { 19 } else { 1 });
        query(if is_slow { 300 } else { 1 }, id == 3)
    }
    let _main = scope!("main");
    for first in (0..count).step_by(5) {
        let _connection = has_routes.then(|| scope!("connection"));
        for id in first..count.min(first + 5) {
            let uri = if id % 10 == 9 { "/report" } else { "/item" };
            QueueDepth(id % 7).emit();
            _ = request(id, if has_routes { uri } else { "" }, id == count / 3 * 2);
        }
    }
}

/// A minute before the end, two requests and a job get stuck. An accept loop, an idle worker, a
/// stream and `main` are open for as long, and are well.
fn stuck() {
    #[span("request", fields(id, uri))]
    async fn request(id: u32, uri: &str, hangs: bool) {
        sleep(2);
        if hangs {
            spanned!("db.query", pending::<()>()).await;
        }
    }
    fn leave_waiting(future: impl Future) {
        let mut future = Box::pin(future);
        poll(future.as_mut());
        mem::forget(future);
    }
    fn on_thread(name: &str, turn: fn(bool)) {
        let (done, is_done) = mpsc::channel();
        let turns = move || {
            (0..=10).for_each(|number| turn(number == 10));
            done.send(()).unwrap();
            loop {
                thread::park();
            }
        };
        thread::Builder::new().name(name.into()).spawn(turns).unwrap();
        is_done.recv().unwrap();
    }
    fn end_unless<T>(stays_open: bool, guards: T) {
        sleep(1);
        if stays_open {
            mem::forget(guards);
        }
    }
    on_thread("acceptor", |is_last| end_unless(is_last, scope!("accept")));
    on_thread("idle", |is_last| end_unless(is_last, [scope!("turn"), scope!("queue.recv")]));
    on_thread("busy", |is_last| end_unless(is_last, [scope!("job"), scope!("compress")]));
    (0..12).for_each(|id| leave_waiting(request(id, "/order", id >= 10)));
    leave_waiting(request(12, "/stream", true));
    mem::forget(scope!("main"));
    sleep(60_000);
    drop(scope!("heartbeat"));
}

/// The given number of requests, each with long texts that grow when they are escaped.
fn bulky(count: u32) {
    #[event("note")]
    struct Note<'a> {
        text: &'a str,
    }
    let text = "<".repeat(600);
    for id in 0..count {
        let _request = scope!("request", fields(id, uri = "/upload", text = text.as_str()));
        (0..4).for_each(|_| Note { text: &text }.emit());
        let _store = scope!("store");
        sleep(if id == count / 2 { 400 } else { 1 });
    }
}

/// Two loops take turns at 40 jobs. Job 20 is slow, and the last is stuck for a minute.
fn workers() {
    #[span("job", fields(id))]
    async fn job(id: u32) {
        sleep(if id == 20 { 300 } else { 2 });
        spanned!("db.query", async {
            if id == 39 {
                pending().await
            }
        })
        .await;
    }
    #[span("worker", fields(first))]
    async fn worker(first: u32) {
        for id in (first..40).step_by(2) {
            job(id).await;
            yield_once().await;
        }
    }
    let mut workers = [0, 1].map(|first| Box::pin(worker(first)));
    (0..20).for_each(|_| workers.iter_mut().for_each(|worker| poll(worker.as_mut())));
    mem::forget(workers);
    sleep(60_000);
    drop(scope!("heartbeat"));
}
