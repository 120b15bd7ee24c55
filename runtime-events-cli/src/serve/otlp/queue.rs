//! A bounded queue of requests, and the thread that sends them to the collector.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::client::{Client, Reply};
use crate::failure::{Failure, Result, reason};
use crate::input::Timer;
use crate::os;
use crate::serve::{Delivery, DeliveryWatch};
use crate::term::notice;
use crate::term::units::duration;

const MAX_QUEUED_BYTES: usize = 32 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// How long a request is retried for, and the longest `Retry-After` that is waited out.
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);
/// How long to wait for the collector to make progress, when draining or blocked on a full queue.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// How often a wait checks for an interrupt.
const CHECK_PERIOD: Duration = Duration::from_millis(100);
/// Limits warnings, so that a collector that keeps failing does not fill the log.
pub const WARNING_PERIOD: Duration = Duration::from_secs(60);

pub struct Queue {
    requests: mpsc::Sender<Request>,
    shared: Arc<Shared>,
    /// Set when no input is live, so that waiting for the collector loses no records.
    blocks_when_full: bool,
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
    /// Waiting for the collector was given up, and no request has completed since.
    is_stuck: bool,
    /// Until then the collector is not overdue: it asked for a pause, or has time left to answer.
    excused_until: Option<Instant>,
}

impl State {
    /// When to stop waiting for the collector, if it last made progress at `since`.
    fn overdue_at(&self, since: Instant) -> Instant {
        self.excused_until.map_or(since, |until| until.max(since)) + MAX_WAIT
    }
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
        let mut sender = Sender {
            client,
            shared: Arc::clone(&shared),
            is_awaited: blocks_when_full,
            failures,
            remarks,
        };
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
            self.wait_until_under(MAX_QUEUED_BYTES);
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
        self.wait_until_under(1);
        self.shared.state().delivery
    }

    fn wait_until_under(&self, bytes: usize) {
        let mut state = self.shared.state();
        if state.bytes < bytes {
            return;
        }
        let mut progress_at = Instant::now();
        while state.bytes >= bytes && !state.is_stuck {
            let bytes_before = state.bytes;
            let waited = self.shared.completed.wait_timeout(state, CHECK_PERIOD);
            (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let (now, is_patient) =
                (Instant::now(), self.blocks_when_full && os::interrupts() == 0);
            if is_patient && state.bytes < bytes_before {
                progress_at = now;
            }
            let deadline =
                if is_patient { state.overdue_at(progress_at) } else { progress_at + MAX_WAIT };
            state.is_stuck |= now >= deadline;
        }
    }
}

struct Sender {
    client: Client,
    shared: Arc<Shared>,
    /// Whether reading waits for the queue, and so must be told when that is hopeless.
    is_awaited: bool,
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
        state.is_stuck = self.is_awaited && rejected.is_none();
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
        self.excuse_for(self.client.settings.timeout);
        loop {
            let (cause, retry_after) = match self.client.post(payload, spans) {
                Reply::Transient { cause, retry_after } => (cause, retry_after),
                Reply::Final { rejected, remark } => {
                    self.warn_of_rejection(rejected, spans, &remark);
                    return Some(rejected);
                }
            };
            self.shared.state().delivery.retries += 1;
            let is_too_long = retry_after > Some(GIVE_UP_AFTER);
            if self.failures.is_due() || is_too_long {
                let (to, next) = (self.client.settings.destination(), next_step(retry_after));
                notice::warning(format_args!("cannot push spans to {to}: {cause}; {next}"));
            }
            if is_too_long {
                self.shared.state().is_stuck |= self.is_awaited;
            }
            let pause = retry_after.unwrap_or_default().min(GIVE_UP_AFTER);
            let is_last = began.elapsed() >= GIVE_UP_AFTER || is_too_long;
            let timeout = self.client.settings.timeout.unwrap_or_default();
            self.excuse_for(retry_after.map(|_| pause + timeout));
            // Pause even after the last attempt, for the sake of the next request.
            thread::sleep(pause.max(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)));
            if is_last {
                return None;
            }
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    /// Excuses the collector for this long from now. `None` ends an excuse that is still running.
    fn excuse_for(&self, time: Option<Duration>) {
        let (until, now) = (&mut self.shared.state().excused_until, Instant::now());
        *until = time.map(|time| now + time).or(until.map(|until| until.min(now)));
    }

    fn warn_of_rejection(&mut self, rejected: u64, spans: u64, remark: &str) {
        if (rejected > 0 || !remark.is_empty()) && self.remarks.is_due() {
            let (to, taken) = (self.client.settings.destination(), spans - rejected);
            let remark = if remark.is_empty() { "it gave no reason" } else { remark };
            notice::warning(format_args!("{to} took {taken} of {spans} spans: {remark}"));
        }
    }
}

/// What follows a temporary failure, as the end of a warning.
fn next_step(retry_after: Option<Duration>) -> String {
    let shown = |time: Duration| duration(time.as_nanos().try_into().unwrap_or(u64::MAX));
    match retry_after {
        Some(pause) if pause > GIVE_UP_AFTER => format!(
            "it asks for a pause of {}, and rte waits at most {}",
            shown(pause),
            shown(GIVE_UP_AFTER)
        ),
        Some(pause) => format!("trying again in {}, as it asks", shown(pause)),
        None => "trying again".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collector_is_overdue_only_after_the_pause_that_it_asked_for() {
        let (start, minute) = (Instant::now(), Duration::from_secs(60));
        let paused = State { excused_until: Some(start + minute), ..State::default() };
        assert_eq!(State::default().overdue_at(start), start + MAX_WAIT);
        assert_eq!(paused.overdue_at(start), start + minute + MAX_WAIT);
        assert_eq!(paused.overdue_at(start + 2 * minute), start + 2 * minute + MAX_WAIT);
    }
}
