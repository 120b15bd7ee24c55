//! A small scheduler that runs fibers on three threads, and records what it does with each.
//! `fiber-monitor` launches it and reads those records.

mod events;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{future, mem, thread};

use events::fiber::{Created, Finished, Switch, Yielded};

struct Fiber {
    id: u64,
    work: Pin<Box<dyn Future<Output = ()> + Send>>,
}

#[derive(Default)]
struct Scheduler {
    queue: Mutex<VecDeque<Fiber>>,
    last_id: u64,
}

impl Scheduler {
    fn spawn(&mut self, name: &str, work: impl Future<Output = ()> + Send + 'static) {
        self.last_id += 1;
        Created { fiber: self.last_id, name }.emit();
        self.enqueue(Fiber { id: self.last_id, work: Box::pin(work) });
    }

    fn enqueue(&self, fiber: Fiber) {
        self.queue.lock().unwrap().push_back(fiber);
    }

    fn dequeue(&self) -> Option<Fiber> {
        self.queue.lock().unwrap().pop_front()
    }

    /// Runs fibers on this thread until the queue is empty.
    fn work(&self) {
        while let Some(mut fiber) = self.dequeue() {
            Switch(fiber.id).emit();
            match fiber.work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(()) => Finished(fiber.id).emit(),
                Poll::Pending => {
                    // Record first: once the fiber is queued, another worker may switch to it.
                    Yielded(fiber.id).emit();
                    self.enqueue(fiber);
                }
            }
        }
    }
}

/// Stands for real work, which keeps its worker busy for `millis` at a time.
async fn job(slices: u32, millis: u64) {
    for slice in 0..slices {
        let mut yields = slice > 0;
        future::poll_fn(|_| if mem::take(&mut yields) { Poll::Pending } else { Poll::Ready(()) })
            .await;
        thread::sleep(Duration::from_millis(millis));
    }
}

fn main() {
    let mut scheduler = Scheduler::default();
    for name in ["compress", "index", "backup"] {
        scheduler.spawn(name, job(3, 10));
    }
    for request in 1..=4 {
        scheduler.spawn(&format!("request-{request}"), job(5, 1));
    }
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| scheduler.work());
        }
    });
}
