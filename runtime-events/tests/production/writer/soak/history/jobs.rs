//! Slow, failed, keyed and async spans, all of whose fields follow from their job's id.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use runtime_events::tools::SLOW_NS;
use runtime_events::{record, span};

use super::ledger::Ledger;
use crate::support::Random;

/// With this many, there are more kinds of incident than the history has room for, so it keeps
/// overwriting its entries.
pub const ROUTES: [&str; 6] = ["/a", "/b", "/c", "/d", "/e", "/f"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Request,
    Task,
    /// The child of a request or a task.
    Query,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Request, Self::Task, Self::Query];

    pub fn named(name: &str) -> Self {
        let names = ["soak.request", "soak.task", "soak.query"];
        Self::ALL[names.iter().position(|known| *known == name).expect(name)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job(pub u64);

impl Job {
    fn choice(self, purpose: u64, bound: u64) -> u64 {
        Random(self.0 ^ purpose).below(bound)
    }

    pub fn route(self, kind: Kind) -> usize {
        self.choice(kind as u64, ROUTES.len() as u64) as usize
    }

    pub fn fails(self, kind: Kind) -> bool {
        self.choice(10 + kind as u64, 2) == 0
    }

    pub fn is_slow(self) -> bool {
        self.choice(20, 32) == 0
    }

    /// Version 0 is for the begin, and the others for late fields. The lengths vary, so that new
    /// contents end in the middle of old ones.
    pub fn text(self, version: u64) -> String {
        let words = 1 + self.choice(30 + version, if version == 0 { 4 } else { 2 });
        let mut random = Random(self.0 ^ version << 32);
        (0..words).map(|_| format!("{:016x}", random.next())).collect()
    }

    /// The second version overwrites the first.
    fn add_late_fields(self) {
        for version in 1..=2_u64 {
            record!(id = self.0, version, text = self.text(version));
        }
    }

    fn outcome(self, kind: Kind) -> Result<(), ()> {
        if self.fails(kind) { Err(()) } else { Ok(()) }
    }
}

#[span("soak.query", err, fields(id = job.0, route = ROUTES[job.route(Kind::Query)], text = job.text(0)))]
fn query(job: Job) -> Result<(), ()> {
    if job.is_slow() {
        thread::sleep(Duration::from_nanos(SLOW_NS + 1));
    }
    job.outcome(Kind::Query)
}

#[span("soak.request", err, fields(id = job.0, route = ROUTES[job.route(Kind::Request)], text = job.text(0)))]
fn request(job: Job, ledger: Ledger) -> Result<(), ()> {
    job.add_late_fields();
    ledger.count(Kind::Query, job, query(job));
    job.outcome(Kind::Request)
}

#[span("soak.task", err, fields(id = job.0, route = ROUTES[job.route(Kind::Task)], text = job.text(0)))]
async fn task(job: Job, ledger: Ledger) -> Result<(), ()> {
    job.add_late_fields();
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    std::future::poll_fn(|_| polls.next().unwrap()).await;
    ledger.count(Kind::Query, job, query(job));
    job.outcome(Kind::Task)
}

pub fn run_request(job: Job, ledger: Ledger) {
    ledger.count(Kind::Request, job, request(job, ledger));
}

/// A task between its two polls. Any thread may finish it.
pub struct Task {
    job: Job,
    future: Pin<Box<dyn Future<Output = Result<(), ()>> + Send>>,
}

impl Task {
    pub fn start(job: Job, ledger: Ledger) -> Self {
        let mut task = Self { job, future: Box::pin(task(job, ledger)) };
        ledger.set_starting(job);
        assert!(task.poll().is_pending());
        ledger.set_started();
        task
    }

    pub fn finish(mut self, ledger: Ledger) {
        let Poll::Ready(outcome) = self.poll() else { unreachable!("a task has two polls") };
        ledger.count(Kind::Task, self.job, outcome);
    }

    fn poll(&mut self) -> Poll<Result<(), ()>> {
        self.future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
    }
}
