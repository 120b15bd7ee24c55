//! Frames taken from release builds of programs that use other crates.

use runtime_events_analysis::symbols::WaitKind::{self, *};
use runtime_events_analysis::symbols::{NativeFrame, wait_kind};

const PERMITS: &str = "tokio::sync::batch_semaphore::Semaphore::add_permits_locked";
const ONESHOT: &str = "tokio::sync::oneshot::Sender<T>::send";
const BODY: &str = "hyper::body::chan::Sender::try_send_data";
const DISPATCHER: &str = "hyper::proto::h1::dispatch::Dispatcher<D,Bs,I,T>::poll_catch";
const SERVER: &str =
    "<hyper::server::conn::http1::Connection<I,S> as core::future::future::Future>::poll";
const CLIENT: &str = "<hyper::client::conn::http1::upgrades::UpgradeableConnection<I,B> as core::future::future::Future>::poll";

/// A frame is a function, then perhaps ` at ` and its file.
fn kind(frames: &[&str]) -> Option<WaitKind> {
    let frame = |text: &&str| {
        let (function, file) = text.split_once(" at ").map_or((*text, None), |(function, file)| {
            (function, Some(format!("/registry/src/index.crates.io-1949cf8c6b5b557f/{file}")))
        });
        NativeFrame { function: function.into(), file, ..NativeFrame::default() }
    };
    wait_kind(&Vec::from_iter(frames.iter().map(frame)))
}

#[test]
fn a_pool_wins_over_its_primitive() {
    let deadpool = "<deadpool::managed::object::Object<M> as core::ops::drop::Drop>::drop";
    assert_eq!(kind(&[PERMITS, deadpool]), Some(Pool("deadpool")));
    assert_eq!(kind(&["bb8::internals::PoolInternals<M>::put"]), Some(Pool("bb8")));
    assert_eq!(kind(&[PERMITS, "mobc::put_idle_conn"]), Some(Pool("mobc")));
    let sqlx = "sqlx_core::pool::inner::PoolInner<DB>::release";
    assert_eq!(kind(&[PERMITS, sqlx]), Some(Pool("sqlx")));
    assert_eq!(kind(&[PERMITS, "app::connect::{{closure}}", deadpool]), Some(Permit));
}

#[test]
fn a_client_wins_over_its_channel() {
    let redis = "redis::aio::multiplexed_connection::PipelineSink<T>::send_result";
    assert_eq!(kind(&[ONESHOT, redis]), Some(Client("redis")));
    let hyper = "hyper::client::dispatch::Callback<T,U>::send";
    assert_eq!(kind(&[ONESHOT, hyper]), Some(Client("hyper")));
    assert_eq!(kind(&[BODY, DISPATCHER, CLIENT]), Some(Client("hyper")));
    let h2 = [
        "h2::proto::streams::recv::Recv::recv_data",
        "<h2::client::Connection<T,B> as core::future::future::Future>::poll",
    ];
    assert_eq!(kind(&h2), Some(Client("h2")));
    let postgres = [
        "futures_channel::mpsc::Sender<T>::start_send",
        "<tokio_postgres::connection::Connection<S,T> as core::future::future::Future>::poll",
    ];
    assert_eq!(kind(&postgres), Some(Client("tokio-postgres")));
}

#[test]
fn a_server_into_which_its_handler_was_inlined_is_no_client() {
    assert_eq!(kind(&[PERMITS, DISPATCHER, SERVER]), Some(Permit));
    assert_eq!(kind(&[ONESHOT, DISPATCHER, SERVER]), Some(Oneshot));
    assert_eq!(kind(&[DISPATCHER, SERVER]), None);
    assert_eq!(kind(&[BODY, SERVER]), Some(Socket));
}

#[test]
fn wakers_that_wrap_others_are_looked_through() {
    let frames = [
        "runtime_events_core::sources::task::waker::wake",
        "<futures_util::stream::futures_unordered::task::Task<Fut> as futures_util::stream::futures_unordered::task::ArcWake>::wake_by_ref",
        "futures_util::stream::futures_unordered::task::waker_ref::wake_arc_raw",
        "tokio::runtime::time::<impl tokio::runtime::time::handle::Handle>::process_at_time",
    ];
    assert_eq!(kind(&frames), Some(Timer));
}

#[test]
fn line_tables_tell_inlined_functions_by_their_files() {
    let wake_all = "wake_all at tokio-1.55.1/src/util/wake_list.rs";
    let guard = "drop<i32> at tokio-1.55.1/src/sync/rwlock/read_guard.rs";
    assert_eq!(kind(&[wake_all, PERMITS, guard]), Some(RwLock));
    let permit = "drop_in_place<tokio::sync::semaphore::SemaphorePermit> at core/src/ptr/mod.rs";
    assert_eq!(kind(&[wake_all, PERMITS, permit]), Some(Semaphore));
    let send =
        "send<i8, tokio::sync::mpsc::bounded::Semaphore> at tokio-1.55.1/src/sync/mpsc/chan.rs";
    assert_eq!(kind(&[send]), Some(Message));
    let core = "at tokio-1.55.1/src/runtime/task/core.rs";
    assert_eq!(kind(&[&format!("{{closure#0}} {core}"), &format!("wake_join {core}")]), Some(Task));
}

#[test]
fn type_arguments_in_v0_names_say_nothing_of_the_wait() {
    let recv = "<tokio::sync::mpsc::chan::Rx<u8, tokio::sync::mpsc::bounded::Semaphore>>::recv";
    assert_eq!(kind(&[PERMITS, recv]), Some(FullChannel));
    let guard = "core::ptr::drop_in_place::<tokio::sync::mutex::MutexGuard<fn() -> u8>>";
    assert_eq!(kind(&[PERMITS, guard]), Some(Mutex));
    let poll =
        "<tokio::runtime::task::core::Core<app::complete::wake_join::{closure#0}, ()>>::poll";
    assert_eq!(kind(&[poll]), None);
}

#[test]
fn frames_that_only_run_the_waker_tell_nothing() {
    let harness = "tokio::runtime::task::harness::Harness<T,S>::poll";
    assert_eq!(kind(&["app::produce::{{closure}}", harness]), None);
    assert_eq!(kind(&[harness]), None);
    assert_eq!(kind(&["tokio::runtime::time::Driver::park"]), None);
    assert_eq!(kind(&[NativeFrame::UNKNOWN, PERMITS]), None);
    assert_eq!(kind(&[]), None);
}
