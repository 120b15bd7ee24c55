//! Tells from the frames below a wake what the woken task waited for.
//!
//! The innermost frames are those of a *primitive*, such as a semaphore, and of the types built on
//! it. The first frame that is not belongs to its *caller*: the program, a pool or a client. Frames
//! further out only run the caller, and say nothing of the wait.
//!
//! An optimised build lacks any frame that was inlined or left by a tail call, and may have the
//! program's code inside a frame of its executor. So each rule needs a frame that only a wake of
//! that kind can have.

use super::{NativeFrame, WaitKind};
use crate::native::Place;

/// Code that passes a wake or a drop on, whatever was awaited.
const PLUMBING: &[&str] = &[
    "alloc",
    "atomic_waker",
    "core",
    "futures_core::task",
    "futures_task",
    "futures_util::stream::futures_unordered::task",
    "std",
    "tokio::loom",
    "tokio::sync::task",
    "tokio::util::wake",
    "tokio::util::wake_list",
];
const PRIMITIVES: &[&str] = &["futures_channel", "tokio::sync", "tokio_util::sync"];
/// These are built on a primitive that has a kind, but waiting for them means something else.
const WITHOUT_KIND: &[&str] = &[
    "tokio::sync::barrier",
    "tokio::sync::once_cell",
    "tokio::sync::set_once",
    "tokio_util::sync::cancellation_token",
];
const POOLS: &[(&str, &str)] = &[
    ("bb8", "bb8"),
    ("deadpool", "deadpool"),
    ("deadpool_postgres", "deadpool"),
    ("deadpool_redis", "deadpool"),
    ("mobc", "mobc"),
    ("sqlx_core::pool", "sqlx"),
    ("sqlx_core::sync", "sqlx"),
];

/// `frames` are those below `Waker::wake`, innermost first. Returns `None` if they do not tell.
pub fn wait_kind(frames: &[NativeFrame]) -> Option<WaitKind> {
    let places = frames.iter().map(Place::of).filter(|place| !place.is_in_any(PLUMBING));
    let places = Vec::from_iter(places.skip_while(is_outer_waker));
    if let Some(kind) = of_runtime(&places) {
        return Some(kind);
    }
    let inner = places.iter().take_while(|place| place.is_in_any(PRIMITIVES)).count();
    let (inner, outer) = places.split_at(inner);
    if inner.iter().any(|place| place.is_in_any(WITHOUT_KIND)) {
        return None;
    }
    let primitive = of_primitive(inner);
    of_pool(primitive, outer).or_else(|| of_client(primitive, outer)).or(primitive)
}

fn of_runtime(places: &[Place]) -> Option<WaitKind> {
    let first = places.first()?;
    let mut in_task = places.iter().take_while(|place| place.is_in("tokio::runtime::task"));
    let joins = in_task.any(|place| place.mentions(&["wake_join"]))
        || first.is_in("tokio::runtime::task::harness::Harness::complete");
    if joins || first.is_in("tokio::util::idle_notified_set") {
        Some(WaitKind::Task)
    } else if first.is_in("tokio::runtime::time") && first.mentions(&["::process"]) {
        // The timer's other functions also run the I/O driver.
        Some(WaitKind::Timer)
    } else {
        first.is_in("tokio::runtime::io").then_some(WaitKind::Socket)
    }
}

fn of_primitive(inner: &[Place]) -> Option<WaitKind> {
    let module = |place: &Place, kinds: &[(&str, WaitKind)]| {
        kinds.iter().find(|(module, _)| place.is_in(module)).map(|&(_, kind)| kind)
    };
    let first = inner.first()?;
    if first.is_in("tokio::sync::batch_semaphore") {
        let owners = [
            ("tokio::sync::mutex", WaitKind::Mutex),
            ("tokio::sync::rwlock", WaitKind::RwLock),
            ("tokio::sync::semaphore", WaitKind::Semaphore),
            ("tokio::sync::mpsc", WaitKind::FullChannel),
        ];
        return inner.iter().find_map(|place| module(place, &owners)).or(Some(WaitKind::Permit));
    }
    if first.is_in("tokio::sync::notify") {
        return match inner.iter().find(|place| !place.is_in("tokio::sync::notify")) {
            None => Some(WaitKind::Notify),
            Some(owner) => owner.is_in("tokio::sync::watch").then_some(WaitKind::Message),
        };
    }
    if first.is_in_any(&["tokio::sync::mpsc", "futures_channel::mpsc"]) {
        // If the receiver wakes a sender, the frames of the semaphore may have been inlined.
        let side = |place: &Place| match place {
            _ if place.mentions(&["::Rx", "Receiver", "recv"]) => Some(WaitKind::FullChannel),
            _ => {
                place.mentions(&["::Tx", "Sender", "send", "wake_rx"]).then_some(WaitKind::Message)
            }
        };
        return inner.iter().find_map(side);
    }
    let others = [
        ("futures_channel::oneshot", WaitKind::Oneshot),
        ("tokio::sync::broadcast", WaitKind::Message),
        ("tokio::sync::oneshot", WaitKind::Oneshot),
        ("tokio::sync::watch", WaitKind::Message),
    ];
    module(first, &others)
}

fn of_pool(primitive: Option<WaitKind>, outer: &[Place]) -> Option<WaitKind> {
    use WaitKind::{Notify, Oneshot, Permit, Semaphore};
    let caller = outer.first()?;
    let &(_, name) = POOLS.iter().find(|(module, _)| caller.is_in(module))?;
    matches!(primitive, None | Some(Notify | Oneshot | Permit | Semaphore))
        .then_some(WaitKind::Pool(name))
}

/// A request wakes a client's driver from the same crates, so the frame must be the driver's.
fn of_client(primitive: Option<WaitKind>, outer: &[Place]) -> Option<WaitKind> {
    let caller = outer.first()?;
    let (is_oneshot, is_unknown) = (primitive == Some(WaitKind::Oneshot), primitive.is_none());
    let replies = |driver: &[&str]| is_oneshot || is_unknown && caller.mentions(driver);
    if caller.is_in("redis") && replies(&["PipelineSink"]) {
        return Some(WaitKind::Client("redis"));
    }
    if caller.is_in_any(HYPER_CLIENT) && replies(&["Callback", "SendWhen", "recv_msg"]) {
        return Some(WaitKind::Client("hyper"));
    }
    if !is_unknown && primitive != Some(WaitKind::Message) {
        return None;
    }
    if caller.is_in("tokio_postgres::connection") {
        return Some(WaitKind::Client("tokio-postgres"));
    }
    of_http_body(outer)
}

const HYPER_CLIENT: &[&str] =
    &["hyper::client", "hyper::proto::h1::dispatch::Client", "hyper::proto::h2::client"];

/// Clients and servers share the code that passes on a body, so the connection further out decides.
fn of_http_body(outer: &[Place]) -> Option<WaitKind> {
    let in_h2 = || outer.iter().take_while(|place| place.is_in("h2::proto"));
    let caller = outer.first()?;
    let delivers = caller.is_in("hyper::body") && caller.mentions(&["send_data", "send_trailers"])
        || in_h2().any(|place| place.mentions(&["::recv_"]));
    let side = |place: &Place| match place {
        _ if place.is_in_any(HYPER_CLIENT) => Some(WaitKind::Client("hyper")),
        _ if place.is_in("h2::client") => Some(WaitKind::Client("h2")),
        _ => place.is_in_any(&["h2::server", "hyper::server"]).then_some(WaitKind::Socket),
    };
    outer.iter().take_while(|place| delivers && place.is_in_any(&["h2", "hyper"])).find_map(side)
}

/// Whether this is a waker that wraps another, as ours does.
fn is_outer_waker(place: &Place) -> bool {
    let wakes = place.path().ends_with("::wake") || place.path().ends_with("::wake_by_ref");
    place.is_in("runtime_events_core") || wakes && !place.is_in("tokio")
}
