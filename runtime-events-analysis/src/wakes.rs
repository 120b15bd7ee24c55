//! Reads a recorded wake: what a task waited for, and who kept it waiting.
//!
//! The writer records facts, and cannot name its native frames. Judging them is done here.

use runtime_events::Record;
use runtime_events::tools::{
    Event, Hop, KnownEvents, ProcessInfo, RawWake, WakeHop, WakerSpan, WakerState,
};

use crate::collections::ByKey;
use crate::symbols::{NativeFrame, Symbols, Unnamed, WaitKind, wait_kind};

/// The events of each process that a wake may name. Give it every begin and all late fields.
#[derive(Default)]
pub struct WakeEvents {
    by_process: ByKey<KnownEvents>,
    /// By event key, the process that last had it.
    last_process: ByKey<usize>,
}

impl WakeEvents {
    #[inline(always)]
    pub fn note(&mut self, record: &Record<'_>) {
        let (process, event) = (record.thread().process, record.event());
        let last = self.last_process.get_or_insert_with(event.key(), || usize::MAX);
        if std::mem::replace(last, process) != process {
            self.by_process.get_or_insert_with(process, KnownEvents::default).insert(event);
        }
    }

    pub fn decode(&self, process: usize, wake: &RawWake) -> Vec<WakeHop> {
        wake.decode(self.by_process.get(process).unwrap_or(&KnownEvents::default()))
    }
}

/// A long wait of a task.
#[derive(Clone, Debug)]
pub struct Wait {
    pub hop: Hop,
    /// Known only from native frames.
    pub kind: Option<WaitKind>,
    /// Empty if none were taken.
    pub frames: Result<Vec<NativeFrame>, Unnamed>,
    /// How many other waiters were between this one and the culprit.
    pub waiters_ahead: u64,
    pub source: Source,
    /// Whether the holder may only have been a waiter whose timeout fired as its turn came.
    pub may_blame_a_waiter: bool,
}

/// What ended a wait.
#[derive(Clone, Debug)]
pub enum Source {
    /// A timer, a socket or a client's driver task, none of which is at fault.
    Outside,
    /// A timer or a socket, on a worker that had been held until then.
    HeldWorker(Waker),
    /// The end of a spawned task. Without native frames, that may be only likely.
    Child { child: Waker, is_certain: bool },
    /// A task or a thread that had what was waited for.
    Holder(Waker),
    /// A queue in which none of the waiters ahead was slow.
    Queue,
}

/// A task or a thread, and what it did during another's wait.
#[derive(Clone, Debug)]
pub struct Waker {
    /// Its `state` is about the last of `spans`.
    pub hop: Hop,
    pub thread_name: Option<String>,
    /// Outermost first. Empty if it was in none.
    pub spans: Vec<WakerSpan>,
    /// What the last of them waited for in turn.
    pub wait: Option<Box<Wait>>,
}

/// Whether a span of this name records its task's wakes.
pub fn wraps_waker(event: &Event) -> bool {
    !event.is_tracing_span() && matches!(event.name(), "tokio.task" | "http.request")
}

/// Whether waiters can queue for it, and then pass it on to each other.
fn is_queued_for(kind: Option<WaitKind>) -> bool {
    use WaitKind::{FullChannel, Mutex, Permit, Pool, RwLock, Semaphore};
    matches!(kind, None | Some(Mutex | RwLock | Semaphore | Permit | Pool(_) | FullChannel))
}

impl Waker {
    fn new(WakeHop { hop, thread_name, spans, .. }: &WakeHop, wait: Option<Wait>) -> Self {
        Self {
            hop: *hop,
            thread_name: thread_name.clone(),
            spans: spans.clone(),
            wait: wait.map(Box::new),
        }
    }
}

impl Wait {
    /// `waiter` is the span that waited. `None` if there are no hops.
    pub fn new(
        hops: &[WakeHop],
        waiter: Option<&Event>,
        (symbols, info): (&mut Symbols, &ProcessInfo),
    ) -> Option<Self> {
        let (first @ WakeHop { hop, .. }, rest) = hops.split_first()?;
        let frames = match &first.native[..] {
            [] => Ok(Vec::new()),
            native => symbols.name(info, native),
        };
        let kind = frames.as_deref().ok().and_then(wait_kind);
        let has_frames = frames.as_ref().is_ok_and(|frames| !frames.is_empty());
        let last_span = first.spans.last().map(|span| &*span.event);
        let next_waiter = if hop.skipped > 0 { waiter } else { last_span };
        let waker = Waker::new(first, Self::new(rest, next_waiter, (symbols, info)));
        let mut wait = Self {
            hop: *hop,
            kind,
            frames,
            waiters_ahead: 0,
            may_blame_a_waiter: false,
            source: source(kind, has_frames, waker),
        };
        wait.skip_neighbour(waiter);
        Some(wait)
    }

    /// If the waker had only been ahead in the queue, blames whatever it had waited for.
    fn skip_neighbour(&mut self, waiter: Option<&Event>) {
        let Source::Holder(waker) = &mut self.source else { return };
        let Some(next) = &waker.wait else { return };
        let is_in_same_span = (waker.spans.last().zip(waiter))
            .is_some_and(|(span, waiter)| span.event.key() == waiter.key());
        let differs = |kind: Option<WaitKind>| kind.filter(|&kind| kind != WaitKind::Permit);
        let is_same_queue = is_queued_for(self.kind)
            && is_queued_for(next.kind)
            && differs(self.kind).zip(differs(next.kind)).is_none_or(|(own, other)| own == other);
        let has_holder = match &next.source {
            Source::Holder(holder) => next.kind.is_some() || !holder.spans.is_empty(),
            source => matches!(source, Source::Queue),
        };
        let may_be_timeout =
            next.hop.has(Hop::ONE_OF_SEVERAL) && matches!(next.kind, None | Some(WaitKind::Timer));
        self.may_blame_a_waiter = match has_holder {
            true => next.may_blame_a_waiter,
            false => is_in_same_span && may_be_timeout,
        };
        // A waker in another span may have held this lock while it waited for a second one.
        if has_holder && (is_same_queue && is_in_same_span || self.hop.skipped > 0) {
            self.waiters_ahead =
                self.hop.skipped.saturating_add(next.waiters_ahead).saturating_add(1);
            self.source = next.source.clone();
        } else if self.hop.skipped > 0 {
            // The waiter at the head of the queue is among those that were left out.
            self.waiters_ahead = self.hop.skipped;
            waker.spans.clear();
        }
    }

    /// Makes it certain that the wait was for a child, if the waiter's `instance` spawned that child.
    pub fn confirm_child(
        &mut self,
        hops: &[WakeHop],
        instance: u64,
        symbols: (&mut Symbols, &ProcessInfo),
    ) {
        let Some((first, rest)) = hops.split_first() else { return };
        let is_own = first.spans.first().is_some_and(|span| span.spawner == Some(instance));
        if is_own
            && self.hop.has(Hop::AFTER_TASK)
            && matches!(self.kind, None | Some(WaitKind::Task))
        {
            let wait = Self::new(rest, first.spans.last().map(|span| &*span.event), symbols);
            self.source = Source::Child { child: Waker::new(first, wait), is_certain: true };
        }
    }

    /// The child or the holder.
    pub fn waker(&self) -> Option<&Waker> {
        match &self.source {
            Source::Child { child: waker, .. } | Source::Holder(waker) => Some(waker),
            _ => None,
        }
    }

    /// The waker, the one that it waited for, and so on, as far as they have spans.
    pub fn culprits(&self) -> impl Iterator<Item = &Waker> {
        let all = std::iter::successors(self.waker(), |waker| waker.wait.as_ref()?.waker());
        all.take_while(|waker| !waker.spans.is_empty())
    }

    /// Whether the waker only brought the task its next piece of work, as a request does to a
    /// worker's loop.
    pub fn is_for_work(&self) -> bool {
        let began_late = |span: &WakerSpan| {
            span.begin_ns > self.hop.woken_ns.saturating_sub(self.hop.waited_ns / 2)
        };
        match (self.kind, &self.source) {
            (Some(WaitKind::Message | WaitKind::Notify), _) => true,
            (None, Source::Holder(waker)) => waker.spans.last().is_some_and(began_late),
            _ => false,
        }
    }

    /// Completes "waited for", if the evidence says what for.
    pub fn what(&self) -> Option<String> {
        match (self.kind, &self.source) {
            (Some(kind), _) => Some(kind.phrase()),
            (None, Source::Outside | Source::HeldWorker(_)) => Some("a timer or a socket".into()),
            (None, Source::Child { .. }) => Some(WaitKind::Task.phrase()),
            (None, Source::Holder(waker))
                if waker.spans.is_empty() && !waker.hop.has(Hop::NAMED) =>
            {
                Some("a timer, a socket or code that has no span".into())
            }
            (None, _) => None,
        }
    }

    /// Completes "woken by", with the waker's innermost span if it is to blame.
    pub fn woken_by(&self) -> String {
        let waker = self.waker().filter(|waker| self.kind.is_some() || !waker.spans.is_empty());
        let name = waker.map(|waker| match waker.spans.last() {
            Some(span) => format!("`{}`", span.event.name()),
            None => format!("code in no span, on thread {}", waker.hop.tid),
        });
        match (self.what(), name) {
            (Some(what), Some(name)) => format!("{name}, through {what}"),
            (what, name) => what.or(name).unwrap_or_else(|| "another waiter".into()),
        }
    }
}

fn source(kind: Option<WaitKind>, has_frames: bool, waker: Waker) -> Source {
    let hop = waker.hop;
    let unseen = Waker { spans: Vec::new(), wait: None, hop: without_state(hop), ..waker.clone() };
    let was_on_thread = hop.state_ns >= hop.waited_ns / 2
        && !matches!(
            hop.state,
            WakerState::Suspended | WakerState::Unscheduled | WakerState::Queued
        );
    // A request that has just ended is a neighbour, and nobody's child.
    let child = waker
        .spans
        .first()
        .filter(|span| hop.has(Hop::AFTER_TASK) && span.event.name() != "http.request");
    let began_on_cue =
        child.is_some_and(|span| span.begin_ns.abs_diff(hop.begin_ns()) <= hop.waited_ns / 16);
    let is_likely = hop.has(Hop::PROMPT) && began_on_cue && !has_frames;
    match kind {
        Some(WaitKind::Client(_)) => Source::Outside,
        Some(WaitKind::Task) if child.is_some() && (hop.has(Hop::PROMPT) || began_on_cue) => {
            Source::Child { child: waker, is_certain: hop.has(Hop::PROMPT) }
        }
        Some(WaitKind::Task) => Source::Child { child: unseen, is_certain: true },
        Some(WaitKind::Timer | WaitKind::Socket) => {
            match hop.has(Hop::AFTER_TASK | Hop::AFTER_HOG) && was_on_thread {
                true => Source::HeldWorker(waker),
                false => Source::Outside,
            }
        }
        None if is_likely => Source::Child { child: waker, is_certain: false },
        None if hop.has(Hop::AFTER_HOG) && !hop.has(Hop::BY_REF) => Source::HeldWorker(waker),
        None if hop.has(Hop::PARKED) => Source::Outside,
        _ if hop.state == WakerState::Queued && hop.has(Hop::NAMED) => Source::Queue,
        _ => Source::Holder(if hop.has(Hop::NAMED) { waker } else { unseen }),
    }
}

fn without_state(mut hop: Hop) -> Hop {
    (hop.state, hop.state_ns) = (WakerState::Unknown, 0);
    hop
}
