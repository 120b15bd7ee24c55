//! Requests on their way to the collector: a queue of bounded size, and the thread that empties it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::client::{Answer, Client};
use crate::failure::{Failure, Result, reason};
use crate::input::Every;
use crate::serve::delivery::{Delivery, DeliveryWatch};
use crate::term::notice;

const MAX_QUEUED_BYTES: usize = 32 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);
/// How long the collector is waited for when there is nothing else to do.
const PATIENCE: Duration = Duration::from_secs(5);
/// A collector that keeps failing must not fill the log.
const WARNING_PERIOD: Duration = Duration::from_secs(60);

pub struct Queue {
    requests: mpsc::Sender<Request>,
    shared: Arc<Shared>,
}

struct Request {
    body: Vec<u8>,
    spans: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    settled: Condvar,
}

/// The request that is being sent still counts as queued.
#[derive(Default)]
struct State {
    delivery: Delivery,
    bytes: usize,
    /// The collector has let a wait run out, and has settled nothing since.
    is_stuck: bool,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    pub fn start(client: Client, destination: String) -> Result<Self> {
        let ((requests, queued), shared) = (mpsc::channel(), Arc::<Shared>::default());
        let (failures, remarks) = (Every::new(WARNING_PERIOD), Every::new(WARNING_PERIOD));
        let mut sender =
            Sender { client, destination, shared: Arc::clone(&shared), failures, remarks };
        let send_all = move || queued.into_iter().for_each(|request| sender.deliver(request));
        thread::Builder::new().spawn(send_all).map_err(|error| {
            Failure::new(format_args!("cannot start a thread to push spans: {}", reason(&error)))
        })?;
        Ok(Self { requests, shared })
    }

    /// A function that returns the delivery counts at the time of each call.
    pub fn watch_delivery(&self) -> DeliveryWatch {
        let shared = Arc::clone(&self.shared);
        Box::new(move || shared.state().delivery)
    }

    pub fn is_full(&self) -> bool {
        self.shared.state().bytes >= MAX_QUEUED_BYTES
    }

    pub fn push(&self, body: Vec<u8>, spans: u64) {
        let mut state = self.shared.state();
        state.bytes += body.len();
        state.delivery.queued += spans;
        _ = self.requests.send(Request { body, spans });
    }

    /// Counts spans that never came as far as the queue.
    pub fn count(&self, count: impl FnOnce(&mut Delivery)) {
        count(&mut self.shared.state().delivery);
    }

    pub fn delivery(&self) -> Delivery {
        self.shared.state().delivery
    }

    /// Waits until there is room, for as long as the collector keeps taking requests.
    pub fn wait_for_room(&self) {
        self.wait_until_under(MAX_QUEUED_BYTES, None);
    }

    /// Waits a little for the queue to empty; if `is_patient`, for as long as it keeps shrinking.
    pub fn drain(&self, blocks_when_full: bool) {
        self.wait_until_under(1, (!blocks_when_full).then(|| Instant::now() + PATIENCE));
    }

    fn wait_until_under(&self, bytes: usize, deadline: Option<Instant>) {
        let mut state = self.shared.state();
        while state.bytes >= bytes && !state.is_stuck {
            let left = deadline.map_or(PATIENCE, |at| at.saturating_duration_since(Instant::now()));
            let waited = self.shared.settled.wait_timeout(state, left);
            let (again, waited) = waited.unwrap_or_else(PoisonError::into_inner);
            state = again;
            state.is_stuck = waited.timed_out();
        }
    }
}

struct Sender {
    client: Client,
    destination: String,
    shared: Arc<Shared>,
    failures: Every,
    remarks: Every,
}

impl Sender {
    fn deliver(&mut self, Request { body, spans }: Request) {
        let bytes = body.len();
        let rejected = self.post_until_final(&self.client.pack(body), spans);
        let mut state = self.shared.state();
        (state.bytes, state.is_stuck) = (state.bytes - bytes, false);
        state.delivery.queued -= spans;
        match rejected {
            Some(rejected) => {
                state.delivery.sent += spans - rejected;
                state.delivery.rejected += rejected;
            }
            None => state.delivery.unreachable += spans,
        }
        self.shared.settled.notify_all();
    }

    /// How many spans the collector rejected, or `None` if it never had its say.
    fn post_until_final(&mut self, packed: &[u8], spans: u64) -> Option<u64> {
        let (began, mut backoff) = (Instant::now(), FIRST_BACKOFF);
        while began.elapsed() < GIVE_UP_AFTER {
            let (cause, retry_after) = match self.client.post(packed, spans) {
                Answer::Transient { cause, retry_after } => (cause, retry_after),
                Answer::Final { rejected, remark } => {
                    self.pass_on(rejected, spans, &remark);
                    return Some(rejected);
                }
            };
            if self.failures.is_due() {
                let to = &self.destination;
                notice::warning(format_args!("cannot push spans to {to}: {cause}; trying again"));
            }
            self.shared.state().delivery.retries += 1;
            let jittered = backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
            thread::sleep(retry_after.unwrap_or_default().clamp(jittered, GIVE_UP_AFTER));
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
        None
    }

    fn pass_on(&mut self, rejected: u64, spans: u64, remark: &str) {
        if (rejected > 0 || !remark.is_empty()) && self.remarks.is_due() {
            let (to, taken) = (&self.destination, spans - rejected);
            let remark = if remark.is_empty() { "it gave no reason" } else { remark };
            notice::warning(format_args!("{to} took {taken} of {spans} spans: {remark}"));
        }
    }
}
