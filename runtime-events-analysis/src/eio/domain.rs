//! Follows which fiber runs on one domain. A fiber never moves to another domain.

use runtime_events::tools::{Frame, Thread};
use rustc_hash::FxHashMap;

use super::fiber::{Fiber, Source};
use super::message::{Id, MUTEX, Message, OBJECT, ROOT};
use super::objects::{Label, Object, Objects};
use super::output::{Change, Output, shortened};

/// The most fibers and spans that one domain has open. It is above the span engine's own limit.
const MAX_WEIGHT: usize = 1 << 18;

/// What the domains of a process share.
#[derive(Default)]
pub struct Shared {
    objects: Objects,
    contexts: Objects,
    /// When records were last lost, on any domain.
    pub gap_ns: u64,
}

impl Shared {
    /// An object, or a context: a fiber can wait for either.
    fn object(&mut self, id: Id) -> &mut Object {
        match self.contexts.get(id) {
            Some(context) => context,
            None => self.objects.get_or_add(id),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The domain sleeps, is between fibers, or has lost the record that says which fiber runs.
    Unknown,
    Running(Id),
    /// This fiber has announced a wait, and no other has run since.
    Suspending(Id),
}

pub struct Domain {
    pub thread: Thread,
    /// The time of its last message.
    pub time_ns: u64,
    /// The parent of its next root fiber.
    pub spawner: Option<u64>,
    fibers: FxHashMap<Id, Fiber>,
    weight: usize,
    state: State,
    /// The fiber that the last message created.
    forked: Option<Id>,
}

impl Domain {
    pub fn new(thread: &Thread) -> Self {
        let (thread, fibers, state) = (thread.clone(), FxHashMap::default(), State::Unknown);
        Self { thread, time_ns: 0, spawner: None, fibers, weight: 0, state, forked: None }
    }

    pub fn fiber(&self, id: Id) -> Option<&Fiber> {
        self.fibers.get(&id)
    }

    pub fn apply(&mut self, message: &Message<'_>, shared: &mut Shared, out: &mut Output<'_>) {
        let forked = self.forked.take();
        match *message {
            Message::Fiber(id) => self.switch_to(id, forked == Some(id), out),
            Message::SuspendFiber(ref operation) => {
                self.continue_if_suspending(out);
                self.suspend(shortened(operation), out);
            }
            Message::SuspendDomain | Message::DomainSpawn { .. } => {
                self.suspend("", out);
                self.state = State::Unknown;
            }
            Message::CreateFiber { id, context } => {
                self.create_fiber(id as Id, shared.contexts.get(context as Id).as_deref(), out);
            }
            Message::ExitFiber(id) => self.exit_fiber(id, out),
            Message::EnterSpan(ref name) => {
                let has_room = self.weight < MAX_WEIGHT;
                self.in_fiber(out, |fiber, out| {
                    fiber.enter(name, Source::EnterSpan, has_room, out)
                });
            }
            Message::ExitSpan => {
                self.in_fiber(out, |fiber, out| fiber.exit(Source::EnterSpan, None, out));
            }
            Message::CreateContext { id, kind } => {
                self.create_context(Object::new(id as Id, kind), &mut shared.contexts, out);
            }
            Message::ExitContext => self.in_fiber(out, |fiber, out| {
                let Some(id) = fiber.exit_context() else { return };
                let error = shared.contexts.remove(id).and_then(|context| context.error);
                fiber.exit(Source::Context(id), error.as_deref(), out);
            }),
            Message::Name { id, ref name } => self.name(id as Id, shortened(name), shared, out),
            Message::Error { id, ref error } => {
                if let Some(context) = shared.contexts.get(id as Id) {
                    context.error.get_or_insert_with(|| shortened(error).into());
                }
            }
            Message::CreateObject { id, kind } => {
                shared.objects.insert(Object::new(id as Id, kind));
            }
            Message::TryGet(id) => self.try_get(shared.object(id)),
            Message::Get(id) => self.get(id, shared, out.time_ns),
            Message::Put(id) => {
                shared.object(id).release(self.latest().map(|fiber| fiber.actor()), out.time_ns);
            }
            Message::Interruption | Message::Pause => self.interrupt(out),
            Message::Log(_) => {}
        }
        if let Message::TryGet(_) | Message::SuspendFiber(_) = message {
            self.recognise_mutex(shared);
        }
    }

    /// The fiber that runs, or on whose behalf the scheduler does.
    fn latest(&mut self) -> Option<&mut Fiber> {
        let (State::Running(id) | State::Suspending(id)) = self.state else { return None };
        self.fibers.get_mut(&id)
    }

    /// A fiber that has been cancelled announces a wait, but goes on at once with no `eio.fiber`.
    /// Call this for a message that only a running fiber writes.
    fn continue_if_suspending(&mut self, out: &mut Output<'_>) {
        if let State::Suspending(id) = self.state
            && let Some(fiber) = self.fibers.get_mut(&id)
        {
            fiber.wait = None;
            fiber.resume(out);
            self.state = State::Running(id);
        }
    }

    /// Changes the running fiber, if it is known.
    fn in_fiber(&mut self, out: &mut Output<'_>, change: impl FnOnce(&mut Fiber, &mut Output<'_>)) {
        self.continue_if_suspending(out);
        let Some(fiber) = self.latest() else { return };
        let before = fiber.weight();
        change(fiber, out);
        let after = fiber.weight();
        self.weight = self.weight + after - before;
    }

    fn suspend(&mut self, operation: &str, out: &mut Output<'_>) {
        if let State::Running(id) = self.state
            && let Some(fiber) = self.fibers.get_mut(&id)
        {
            fiber.suspend(operation, out);
            self.state = State::Suspending(id);
        }
    }

    fn switch_to(&mut self, id: Id, is_fork: bool, out: &mut Output<'_>) {
        if self.state == State::Running(id) {
            return;
        }
        // A new fiber runs at once, and its creator announces no wait.
        self.suspend(if is_fork { "Fiber.fork" } else { "" }, out);
        if !self.fibers.contains_key(&id) {
            self.insert(id, Fiber::without_begin(id, out), out);
        }
        self.state = State::Running(id);
        self.in_fiber(out, |fiber, out| fiber.resume(out));
    }

    fn create_fiber(&mut self, id: Id, context: Option<&Object>, out: &mut Output<'_>) {
        self.continue_if_suspending(out);
        let spawner = self.spawner.take();
        let parent = self.latest().map_or(spawner, |creator| creator.innermost());
        self.insert(id, Fiber::new(id, context, parent, out), out);
        self.forked = Some(id);
    }

    fn insert(&mut self, id: Id, fiber: Fiber, out: &mut Output<'_>) {
        // Ids repeat after 2^32 of them.
        self.lose(id, out);
        if self.weight >= MAX_WEIGHT {
            self.evict(out);
        }
        self.weight += fiber.weight();
        self.fibers.insert(id, fiber);
    }

    fn remove(&mut self, id: Id) -> Option<Fiber> {
        let fiber = self.fibers.remove(&id)?;
        self.weight -= fiber.weight();
        if self.state == State::Running(id) || self.state == State::Suspending(id) {
            self.state = State::Unknown;
        }
        Some(fiber)
    }

    fn lose(&mut self, id: Id, out: &mut Output<'_>) {
        if self.state == State::Running(id) {
            self.suspend("", out);
        }
        let Some(fiber) = self.remove(id) else { return };
        fiber.instances().rev().for_each(|instance| (out.apply)(Change::Lose(instance)));
    }

    /// Forgets a quarter of the fibers: first those that may have ended, and then the youngest.
    #[cold]
    fn evict(&mut self, out: &mut Output<'_>) {
        let others = self.fibers.iter().filter(|&(&id, _)| self.state != State::Running(id));
        let mut ranked =
            Vec::from_iter(others.map(|(&id, fiber)| (fiber.is_stale, fiber.begin_ns(), id)));
        ranked.sort_unstable();
        for &(.., id) in &ranked[ranked.len() / 4 * 3..] {
            self.lose(id, out);
        }
    }

    fn exit_fiber(&mut self, id: Id, out: &mut Output<'_>) {
        if self.state == State::Suspending(id) {
            self.continue_if_suspending(out);
        }
        // After a gap, this may be the first sign that the fiber runs.
        if self.state == State::Unknown && self.fibers.contains_key(&id) {
            self.switch_to(id, false, out);
        }
        if self.state != State::Running(id) {
            return self.lose(id, out);
        }
        if let Some(fiber) = self.remove(id) {
            fiber.end(out);
        }
    }

    fn create_context(&mut self, mut new: Object, contexts: &mut Objects, out: &mut Output<'_>) {
        // The scheduler creates a root context, and no `eio.exit_cc` ends it.
        if new.label.kind != ROOT {
            self.in_fiber(out, |fiber, _| {
                let outer = fiber.context().and_then(|id| contexts.get(id));
                new.scope = outer.map_or(&fiber.scope, |outer| &outer.scope).clone();
                fiber.enter_context(new.label.id);
            });
        }
        contexts.insert(new);
    }

    fn name(&mut self, id: Id, name: &str, shared: &mut Shared, out: &mut Output<'_>) {
        if let Some(fiber) = self.fibers.get_mut(&id) {
            return fiber.rename(name, self.state == State::Running(id), out);
        }
        let Some(context) = shared.contexts.get(id) else {
            shared.objects.get_or_add(id).label.name = Some(name.into());
            return;
        };
        context.scope = Some(name.into());
        let is_first = context.label.name.replace(name.into()).is_none();
        if is_first && self.latest().is_some_and(|fiber| fiber.context() == Some(id)) {
            let has_room = self.weight < MAX_WEIGHT;
            self.in_fiber(out, |fiber, out| fiber.enter(name, Source::Context(id), has_room, out));
        }
    }

    /// Some of Eio's modules write this before they announce the wait, and some after.
    fn try_get(&mut self, object: &Object) {
        let mut label = object.label.clone();
        // The promise of a fiber's result has that fiber's id.
        if label.kind == OBJECT && self.fibers.contains_key(&label.id) {
            label.kind = "fiber";
        }
        let Some(fiber) = self.latest() else { return };
        *fiber.wait.as_mut().map_or(&mut fiber.wanted, |wait| &mut wait.object) = Some(label);
    }

    /// The operation tells the kind of a mutex whose creation was not read.
    fn recognise_mutex(&mut self, shared: &mut Shared) {
        if let Some(wait) = self.latest().and_then(|fiber| fiber.wait.as_mut())
            && let Some(Label { id, kind: kind @ OBJECT, .. }) = &mut wait.object
            && &*wait.operation == "Mutex.lock"
        {
            *kind = MUTEX;
            shared.object(*id).label.kind = MUTEX;
        }
    }

    /// Only a fiber that gets what it waited for was woken by a put. Another was cancelled.
    fn get(&mut self, id: Id, shared: &mut Shared, time_ns: u64) {
        let gap_ns = shared.gap_ns;
        let object = shared.object(id);
        let Some(fiber) = self.latest() else { return object.take(None, time_ns) };
        fiber.wanted = None;
        if let Some(wait) = fiber.last_wait.take().filter(|wait| wait.begin_ns >= gap_ns)
            && wait.object.as_ref().is_some_and(|label| label.id == id)
            && let Some(actor) = object.awaited(wait.begin_ns, time_ns)
        {
            _ = wait.awaited.set(actor.clone());
        }
        object.take(Some(fiber.actor()), time_ns);
    }

    #[cold]
    pub fn interrupt(&mut self, out: &mut Output<'_>) {
        (out.apply)(Change::Interrupt { ring: self.thread.ring });
        self.fibers.values_mut().for_each(|fiber| fiber.interrupt(out));
        (self.weight, self.state, self.spawner) = (self.fibers.len(), State::Unknown, None);
    }

    /// Says what each open fiber is waiting for. Returns the polls of the running one.
    pub fn close(mut self, shared: &mut Shared, out: &mut Output<'_>) -> Vec<Frame> {
        let gap_ns = shared.gap_ns;
        for fiber in self.fibers.values().filter(|fiber| !fiber.is_stale) {
            if let Some(wait) = &fiber.wait
                && let Some(label) = &wait.object
                && let Some(holder) = shared.object(label.id).holder(gap_ns)
            {
                _ = wait.awaited.set(holder.clone());
            }
            for instance in fiber.instances() {
                (out.apply)(Change::KeepOpen(instance));
                fiber.wait.iter().for_each(|wait| wait.write(instance, out));
            }
        }
        let running = matches!(self.state, State::Running(_)).then(|| self.latest()).flatten();
        running.map_or(Vec::new(), |fiber| fiber.frames().collect())
    }
}
