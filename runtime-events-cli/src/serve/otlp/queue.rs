//! A bounded queue of requests, and the thread that sends them to the collector.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::client::{Client, Reply};
use crate::failure::{Failure, Result, reason};
use crate::input::Timer;
use crate::serve::{Delivery, DeliveryWatch};
use crate::term::notice;

const MAX_QUEUED_BYTES: usize = 32 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);
/// How long to wait for the collector to make progress, when draining or blocked on a full queue.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// Limits warnings, so that a collector that keeps failing does not fill the log.
pub const WARNING_PERIOD: Duration = Duration::from_secs(60);

pub struct Queue {
    requests: mpsc::Sender<Request>,
    shared: Arc<Shared>,
    /// Set when all inputs are recordings, so that waiting for the collector loses no records.
    pub blocks_when_full: bool,
}

struct Request {
    body: Vec<u8>,
    spans: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    completed: Condvar,
}

/// The request that is being sent still counts as queued.
#[derive(Default)]
struct State {
    delivery: Delivery,
    bytes: usize,
    /// A wait for the collector timed out, and no request has completed since.
    is_stuck: bool,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    pub fn start(client: Client, blocks_when_full: bool) -> Result<Self> {
        let ((requests, queued), shared) = (mpsc::channel(), Arc::<Shared>::default());
        let (failures, remarks) = (Timer::new(WARNING_PERIOD), Timer::new(WARNING_PERIOD));
        let mut sender = Sender { client, shared: Arc::clone(&shared), failures, remarks };
        let send_all = move || queued.into_iter().for_each(|request| sender.deliver(request));
        thread::Builder::new().spawn(send_all).map_err(|error| {
            Failure::new(format_args!("cannot start a thread to push spans: {}", reason(&error)))
        })?;
        Ok(Self { requests, shared, blocks_when_full })
    }

    /// A function that returns the delivery counts at the time of each call.
    pub fn watch_delivery(&self) -> DeliveryWatch {
        let shared = Arc::clone(&self.shared);
        Box::new(move || shared.state().delivery)
    }

    /// With `blocks_when_full`, waits for room as long as the collector keeps completing requests.
    pub fn has_room(&self) -> bool {
        if self.blocks_when_full {
            self.wait_until_under(MAX_QUEUED_BYTES, None);
        }
        self.shared.state().bytes < MAX_QUEUED_BYTES
    }

    pub fn push(&self, body: Vec<u8>, spans: u64) {
        let mut state = self.shared.state();
        state.bytes += body.len();
        state.delivery.queued += spans;
        _ = self.requests.send(Request { body, spans });
    }

    /// Updates the counts for spans that were dropped before reaching the queue.
    pub fn count(&self, count: impl FnOnce(&mut Delivery)) {
        count(&mut self.shared.state().delivery);
    }

    /// Waits for the queue to empty: briefly, or with `blocks_when_full` for as long as it shrinks.
    pub fn drain(&self) -> Delivery {
        self.wait_until_under(1, (!self.blocks_when_full).then(|| Instant::now() + MAX_WAIT));
        self.shared.state().delivery
    }

    fn wait_until_under(&self, bytes: usize, deadline: Option<Instant>) {
        let mut state = self.shared.state();
        while state.bytes >= bytes && !state.is_stuck {
            let left = deadline.map_or(MAX_WAIT, |at| at.saturating_duration_since(Instant::now()));
            let waited = self.shared.completed.wait_timeout(state, left);
            let (guard, waited) = waited.unwrap_or_else(PoisonError::into_inner);
            state = guard;
            state.is_stuck = waited.timed_out();
        }
    }
}

struct Sender {
    client: Client,
    shared: Arc<Shared>,
    /// Rate limits for the two kinds of warning.
    failures: Timer,
    remarks: Timer,
}

impl Sender {
    fn deliver(&mut self, Request { body, spans }: Request) {
        let bytes = body.len();
        let rejected = self.post_until_final(&self.client.compress(body), spans);
        let mut state = self.shared.state();
        state.bytes -= bytes;
        state.is_stuck = false;
        state.delivery.queued -= spans;
        match rejected {
            Some(rejected) => {
                state.delivery.sent += spans - rejected;
                state.delivery.rejected += rejected;
            }
            None => state.delivery.unreachable += spans,
        }
        self.shared.completed.notify_all();
    }

    /// Returns how many spans the collector rejected, or `None` if every attempt failed.
    fn post_until_final(&mut self, payload: &[u8], spans: u64) -> Option<u64> {
        let (began, mut backoff) = (Instant::now(), FIRST_BACKOFF);
        while began.elapsed() < GIVE_UP_AFTER {
            let (cause, retry_after) = match self.client.post(payload, spans) {
                Reply::Transient { cause, retry_after } => (cause, retry_after),
                Reply::Final { rejected, remark } => {
                    self.warn_of_rejection(rejected, spans, &remark);
                    return Some(rejected);
                }
            };
            if self.failures.is_due() {
                let to = self.client.settings.destination();
                notice::warning(format_args!("cannot push spans to {to}: {cause}; trying again"));
            }
            self.shared.state().delivery.retries += 1;
            let jittered = backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
            thread::sleep(retry_after.unwrap_or_default().clamp(jittered, GIVE_UP_AFTER));
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
        None
    }

    fn warn_of_rejection(&mut self, rejected: u64, spans: u64, remark: &str) {
        if (rejected > 0 || !remark.is_empty()) && self.remarks.is_due() {
            let (to, taken) = (self.client.settings.destination(), spans - rejected);
            let remark = if remark.is_empty() { "it gave no reason" } else { remark };
            notice::warning(format_args!("{to} took {taken} of {spans} spans: {remark}"));
        }
    }
}
