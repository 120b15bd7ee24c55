//! The kind of each of tokio's waits, from the frames of a real wake.

use std::io::Write;
use std::pin::pin;
use std::sync::{Arc, mpsc as std_mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use runtime_events::tools::native_frames;
use runtime_events_analysis::symbols::{Symbols, WaitKind, wait_kind};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};
use tokio::task::JoinSet;

use crate::own_process;

struct Witness(std_mpsc::Sender<Vec<u32>>);

impl Wake for Witness {
    fn wake(self: Arc<Self>) {
        let mut frames = [0; 14];
        let len = native_frames(1, &mut frames);
        _ = self.0.send(frames[..len].into());
    }
}

struct Waits {
    /// Runs only while a wake is awaited, so that nothing can finish before its first poll.
    runtime: Runtime,
    symbols: Symbols,
}

impl Waits {
    fn new() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { runtime, symbols: Symbols::default() }
    }

    /// Polls `waiting` once, calls `release`, and checks the frames of the wake that follows.
    #[track_caller]
    fn check<R>(
        &mut self,
        kind: Option<WaitKind>,
        waiting: impl Future,
        release: impl FnOnce() -> R,
    ) {
        let _inside = self.runtime.enter();
        let (sender, wakes) = std_mpsc::channel();
        let (waker, mut waiting) = (Waker::from(Arc::new(Witness(sender))), pin!(waiting));
        assert!(waiting.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        let _result = release();
        let woken =
            self.runtime.spawn_blocking(move || wakes.recv_timeout(Duration::from_secs(60)));
        let offsets = self.runtime.block_on(woken).unwrap().unwrap();
        let frames = self.symbols.name(&own_process(), &offsets).unwrap();
        let found = wait_kind(&frames);
        // An optimised build may tell less.
        let is_vague = !cfg!(debug_assertions) && matches!(found, None | Some(WaitKind::Permit));
        assert!(found == kind || is_vague, "{found:?} is not {kind:?}: {frames:#?}");
    }
}

#[test]
fn locks_and_semaphores_are_told_apart() {
    let (mut waits, mutex, lock) = (Waits::new(), Mutex::new(()), RwLock::new(()));
    let guard = mutex.try_lock().unwrap();
    waits.check(Some(WaitKind::Mutex), mutex.lock(), || drop(guard));
    let guard = lock.try_read().unwrap();
    waits.check(Some(WaitKind::RwLock), lock.write(), || drop(guard));
    let guard = lock.try_write().unwrap();
    waits.check(Some(WaitKind::RwLock), lock.read(), || drop(guard));
    let semaphore = Semaphore::new(1);
    let permit = semaphore.try_acquire().unwrap();
    waits.check(Some(WaitKind::Semaphore), semaphore.acquire(), || drop(permit));
}

#[test]
fn a_full_channel_is_told_from_an_empty_one() {
    let (mut waits, (sender, mut receiver)) = (Waits::new(), mpsc::channel(1));
    waits.check(Some(WaitKind::Message), receiver.recv(), || sender.try_send(1));
    waits.check(Some(WaitKind::FullChannel), sender.send(2), || receiver.try_recv());
    waits.check(Some(WaitKind::Message), receiver.recv(), || drop(sender));
    let (sender, mut receiver) = broadcast::channel(1);
    waits.check(Some(WaitKind::Message), receiver.recv(), || sender.send(1));
    let (sender, receiver) = oneshot::channel();
    waits.check(Some(WaitKind::Oneshot), receiver, || sender.send(1));
}

#[test]
fn a_notify_is_told_from_what_is_built_on_it() {
    let (mut waits, notify) = (Waits::new(), Notify::new());
    waits.check(Some(WaitKind::Notify), notify.notified(), || notify.notify_waiters());
    let (sender, mut receiver) = watch::channel(0);
    waits.check(Some(WaitKind::Message), receiver.changed(), || sender.send(1));
    if cfg!(debug_assertions) {
        let barrier = Barrier::new(2);
        let arrive = || pin!(barrier.wait()).poll(&mut Context::from_waker(Waker::noop()));
        waits.check(None, barrier.wait(), arrive);
    }
}

#[test]
fn every_way_to_await_a_task_is_a_task() {
    let mut waits = Waits::new();
    waits.check(Some(WaitKind::Task), waits.runtime.spawn(async {}), || ());
    let mut set = JoinSet::new();
    set.spawn_on(async {}, waits.runtime.handle());
    waits.check(Some(WaitKind::Task), set.join_next(), || ());
    let (sender, receiver) = std_mpsc::channel::<()>();
    let blocking = waits.runtime.spawn_blocking(move || receiver.recv());
    waits.check(Some(WaitKind::Task), blocking, || drop(sender));
}

#[test]
fn a_timer_is_told_from_a_socket() {
    let mut waits = Waits::new();
    let sleep = async { tokio::time::sleep(Duration::from_millis(5)).await };
    waits.check(Some(WaitKind::Timer), sleep, || ());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = tokio::net::TcpStream::connect(listener.local_addr().unwrap());
    let stream = waits.runtime.block_on(connect).unwrap();
    let mut peer = listener.accept().unwrap().0;
    waits.check(Some(WaitKind::Socket), stream.readable(), || peer.write_all(b"x").unwrap());
}
