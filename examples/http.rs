//! An axum web shop with two deliberate faults, and the clients that drive it until both are over.
//!
//! ```text
//! cargo build --release --example http --features http
//! rte record -o shop.rte -- target/release/examples/http
//! rte explain shop.rte
//! ```
//!
//! With `--for SECONDS` the clients go on for that long.
//! With `--healthy` there are no faults or delays, and a fixed load is served at full speed.

use std::alloc::System;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, thread};

use axum::extract::Path;
use axum::{Router, routing::get};
use runtime_events::sources::{self, alloc::Traced, sync::Mutex};
use tower_http::trace::TraceLayer;
use tracing::instrument;
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: Traced<System> = Traced::new(System);

static PRICES: Mutex<[u32; 3]> = Mutex::new([350, 420, 180]);

const SHOPPERS: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(30);

static IS_HEALTHY: AtomicBool = AtomicBool::new(false);
static IS_REPORT_STALE: AtomicBool = AtomicBool::new(false);
// Each fault waits on one of these, so that it delays a request however busy the machine is.
static QUERIES_RUNNING: AtomicU32 = AtomicU32::new(0);
static HAS_CHECKOUT_BEGUN: AtomicBool = AtomicBool::new(false);

fn main() -> io::Result<ExitCode> {
    let seconds = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => Some(0),
        [flag] if flag == "--healthy" => {
            IS_HEALTHY.store(true, SeqCst);
            Some(0)
        }
        [flag, seconds] if flag == "--for" => seconds.parse::<u32>().ok(),
        _ => None,
    };
    let Some(seconds) = seconds else {
        eprintln!("usage: http [--healthy | --for SECONDS]");
        return Ok(ExitCode::from(2));
    };
    tracing_subscriber::registry().with(sources::tracing::layer()).init();
    // One worker, as in a container with one CPU.
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("worker").enable_all();
    let runtime = sources::tokio::instrument(&mut builder).build()?;

    let shop = Router::new()
        .route("/item/{id}", get(item))
        .route("/report", get(report))
        .route("/checkout", get(checkout))
        .layer(TraceLayer::new_for_http());
    let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let address = listener.local_addr()?;
    runtime.spawn(axum::serve(listener, shop).into_future());

    let start = Instant::now();
    let requests = drive(address, start + Duration::from_secs(seconds.into()))?;
    eprintln!("{requests} requests in {:.2?}", start.elapsed());
    Ok(ExitCode::SUCCESS)
}

/// Has no fault of its own: it only awaits a database, which a timer simulates.
#[instrument(skip_all, fields(id = id))]
async fn item(Path(id): Path<u32>) -> String {
    QUERIES_RUNNING.fetch_add(1, SeqCst);
    if IS_HEALTHY.load(SeqCst) {
        tokio::task::yield_now().await;
    } else {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    QUERIES_RUNNING.fetch_sub(1, SeqCst);
    format!("item {id}")
}

/// The first fault: a stale report is rebuilt by a call that blocks the worker.
#[instrument]
async fn report() -> &'static str {
    if IS_REPORT_STALE.swap(false, SeqCst) {
        while QUERIES_RUNNING.load(SeqCst) == 0 {
            tokio::task::yield_now().await;
        }
        thread::sleep(Duration::from_millis(400));
    }
    "all is well"
}

#[instrument]
async fn checkout() -> String {
    HAS_CHECKOUT_BEGUN.store(true, SeqCst);
    let total: u32 = PRICES.lock().unwrap().iter().sum();
    format!("{total} cents")
}

/// The second fault: the lock is held while the new prices are fetched.
#[instrument(skip_all)]
fn reload_prices(once_locked: impl FnOnce()) {
    let mut prices = PRICES.lock().unwrap();
    HAS_CHECKOUT_BEGUN.store(false, SeqCst);
    once_locked();
    let start = Instant::now();
    while !HAS_CHECKOUT_BEGUN.load(SeqCst) && start.elapsed() < TIMEOUT {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(200));
    prices.reverse();
}

/// Runs the clients until `end` at least, and returns how many requests they made.
fn drive(address: SocketAddr, end: Instant) -> io::Result<u32> {
    let (min_requests, max_requests) =
        if IS_HEALTHY.load(SeqCst) { (5000, 5000) } else { (100, 10_000) };
    let is_open = AtomicBool::new(true);
    let browse = || {
        let mut client = Client::connect(address)?;
        while client.requests < min_requests
            || (is_open.load(SeqCst) && client.requests < max_requests)
            || Instant::now() < end
        {
            client.get(&format!("/item/{}", client.requests))?;
        }
        Ok(client.requests)
    };
    thread::scope(|scope| {
        let shoppers = [(); SHOPPERS].map(|()| scope.spawn(browse));
        let manager = run_manager(address, end);
        is_open.store(false, SeqCst);
        shoppers.map(|shopper| shopper.join().unwrap()).into_iter().chain([manager]).sum()
    })
}

/// Requests reports and checkouts, and triggers each fault once.
fn run_manager(address: SocketAddr, end: Instant) -> io::Result<u32> {
    let mut client = Client::connect(address)?;
    let has_faults = !IS_HEALTHY.load(SeqCst);
    for round in (0_u64..).take_while(|&round| round < 30 || Instant::now() < end) {
        client.get("/item/0")?;
        IS_REPORT_STALE.store(has_faults && round == 10, SeqCst);
        client.get("/report")?;
        thread::scope(|scope| {
            if has_faults && round == 20 {
                let (sender, locked) = std::sync::mpsc::channel::<()>();
                let reloader = thread::Builder::new().name("reloader".into());
                reloader.spawn_scoped(scope, || reload_prices(|| drop(sender)))?;
                let _ = locked.recv();
            }
            client.get("/checkout")
        })?;
    }
    Ok(client.requests)
}

/// A minimal HTTP/1.1 client on one connection.
struct Client {
    stream: BufReader<TcpStream>,
    requests: u32,
}

impl Client {
    fn connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        Ok(Self { stream: BufReader::new(stream), requests: 0 })
    }

    fn get(&mut self, path: &str) -> io::Result<()> {
        self.requests += 1;
        let request = format!("GET {path} HTTP/1.1\r\nhost: shop\r\n\r\n");
        self.stream.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while self.stream.read_line(&mut head)? > "\r\n".len() {}
        let length = head
            .strip_prefix("HTTP/1.1 200 ")
            .and_then(|rest| rest.lines().find_map(|line| line.strip_prefix("content-length: ")))
            .and_then(|length| length.parse().ok())
            .ok_or_else(|| io::Error::other(format!("{path} was answered with {head:?}")))?;
        self.stream.read_exact(&mut vec![0; length])
    }
}
