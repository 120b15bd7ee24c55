//! Tests `Traced` as the global allocator. Each workload runs in a child copy of this executable.

#[path = "common/runner.rs"]
mod runner;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::{env, fs, thread};

use runtime_events::sources::alloc::{Tag, Totals, Traced};
use runtime_events::{Cursor, scope};

#[global_allocator]
static ALLOCATOR: Traced<System> = Traced::new(System);

/// Allocates before `main`, so that the recorder starts there too.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn allocate_early() {
        allocate(3 << 20);
    }
    allocate_early
};

const THREADS: u64 = 4;
const MIB: u64 = 1 << 20;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [flag, workload, rounds] = &arguments[..] {
        if flag == "--workload" {
            return run_workload(workload, rounds.parse().unwrap());
        }
    }
    totals_are_exact_once_threads_have_ended();
    a_span_records_the_bytes_it_allocated();
    large_allocations_do_not_flood_the_ring();
    println!("test result: ok. 3 passed");
}

fn allocate(bytes: u64) -> Vec<u8> {
    black_box(Vec::with_capacity(bytes as usize))
}

fn run_workload(workload: &str, rounds: u64) {
    match workload {
        "threads" => {
            let threads = [(); THREADS as usize].map(|()| thread::spawn(move || churn(rounds)));
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            // Pausing suppresses the report at exit, which the totals must not depend on. On macOS
            // they do, since a thread's last report comes before its thread-local destructors.
            if !cfg!(target_os = "macos") {
                runtime_events::pause();
            }
        }
        "spans" => {
            let _outer = scope!("outer");
            allocate(100);
            let _inner = scope!("inner");
            allocate(23);
        }
        _ => (0..rounds).for_each(|_| drop(allocate(MIB))),
    }
}

/// Each round makes 5 allocations that total 1,624 bytes, and leaks the one of 24 bytes.
fn churn(rounds: u64) {
    struct AtThreadEnd(u64);
    impl Drop for AtThreadEnd {
        fn drop(&mut self) {
            (0..self.0).for_each(|_| drop(allocate(1000)));
        }
    }
    thread_local!(static AT_END: std::cell::Cell<AtThreadEnd> = const { std::cell::Cell::new(AtThreadEnd(0)) });
    AT_END.set(AtThreadEnd(rounds));
    for _ in 0..rounds {
        allocate(100).reserve_exact(200);
        black_box(vec![0u8; 300]);
        allocate(24).leak();
        let impossible = Layout::from_size_align(isize::MAX as usize, 1).unwrap();
        // SAFETY: the size is not zero.
        assert!(black_box(unsafe { ALLOCATOR.alloc(black_box(impossible)) }).is_null());
    }
}

#[derive(Default)]
struct Recorded {
    totals: Vec<(u64, Totals)>,
    live_bytes: Vec<(u64, u64)>,
    large: Vec<u64>,
    span_bytes: Vec<(String, u64)>,
    first_and_last_ns: (u64, u64),
}

impl Recorded {
    fn last_totals(&self) -> Totals {
        self.totals.iter().max_by_key(|(time_ns, _)| time_ns).unwrap().1
    }
}

fn run(workload: &str, rounds: u64) -> Recorded {
    let folder = tempfile::tempdir().unwrap();
    let status = runner::command(&env::current_exe().unwrap())
        // Pad to a fixed width, so that the arguments allocate the same bytes in every run.
        .args(["--workload", workload, &format!("{rounds:06}")])
        // Reports are periodic, so the rings need room for the extra ones of a slow run.
        .envs([("RUNTIME_EVENTS_RING_SIZE", "16M"), ("RUNTIME_EVENTS_MAX_THREADS", "8")])
        .envs([("RUNTIME_EVENTS_START", "1"), ("RUNTIME_EVENTS_PRESERVE", "1")])
        .env("RUNTIME_EVENTS_DIR", folder.path())
        .status();
    assert!(status.unwrap().success());
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let mut cursor = Cursor::open(file).unwrap();
    let mut seen = Recorded { first_and_last_ns: (u64::MAX, 0), ..Recorded::default() };
    while let Some(record) = cursor.read().unwrap() {
        let (time_ns, (first_ns, last_ns)) = (record.time_ns(), seen.first_and_last_ns);
        seen.first_and_last_ns = (first_ns.min(time_ns), last_ns.max(time_ns));
        match record.decode::<Tag>().unwrap() {
            Some(Tag::Totals(totals)) => seen.totals.push((time_ns, totals)),
            Some(Tag::LiveBytes(bytes)) => seen.live_bytes.push((time_ns, bytes.0)),
            Some(Tag::Large(bytes)) => seen.large.push(bytes.0),
            _ => {
                seen.span_bytes.extend(record.allocated_bytes().map(|n| (record.name().into(), n)))
            }
        }
    }
    assert_eq!(cursor.lost(), 0);
    seen
}

fn totals_are_exact_once_threads_have_ended() {
    const ROUNDS: u64 = 12_345;
    let (idle, busy) = (run("threads", 0), run("threads", ROUNDS));
    let (before, after, rounds) = (idle.last_totals(), busy.last_totals(), THREADS * ROUNDS);
    let added = |count: fn(&Totals) -> u64| count(&after) - count(&before);
    assert_eq!(added(|totals| totals.allocations), 5 * rounds);
    assert_eq!(added(|totals| totals.allocated_bytes), 1624 * rounds);
    assert_eq!(added(|totals| totals.frees), 4 * rounds);
    assert_eq!(added(|totals| totals.freed_bytes), 1600 * rounds);
    for (class, (after, before)) in after.sizes.iter().zip(before.sizes).enumerate() {
        let is_used = [24u64, 100, 200, 300, 1000].iter().any(|n| n.ilog2() as usize == class);
        assert_eq!(after - before, u64::from(is_used) * rounds, "class {class}");
    }
    let live_bytes = busy.live_bytes.iter().max().unwrap().1;
    assert_eq!(live_bytes, after.allocated_bytes - after.freed_bytes);
}

fn a_span_records_the_bytes_it_allocated() {
    let seen = run("spans", 0);
    assert_eq!(seen.span_bytes, [("inner".into(), 23), ("outer".into(), 123)]);
    if cfg!(target_os = "linux") {
        assert_eq!(seen.large, [3 * MIB]);
    }
}

fn large_allocations_do_not_flood_the_ring() {
    const ROUNDS: u64 = 100_000;
    let seen = run("large", ROUNDS);
    let intervals = (seen.first_and_last_ns.1 - seen.first_and_last_ns.0) / 100_000_000 + 2;
    assert!((64..=64 * intervals).contains(&(seen.large.len() as u64)), "{}", seen.large.len());
    assert!(seen.totals.len() as u64 <= intervals + 1, "{}", seen.totals.len());
    assert_eq!(seen.last_totals().sizes[20], ROUNDS);
}
