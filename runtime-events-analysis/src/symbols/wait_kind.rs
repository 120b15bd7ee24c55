//! The kinds of thing that a task can be known to have waited for.

/// What a task waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaitKind {
    /// tokio's `Mutex`.
    Mutex,
    /// tokio's `RwLock`.
    RwLock,
    /// tokio's `Semaphore`.
    Semaphore,
    /// One of those three, in an optimised build without line tables. With one codegen unit, it may
    /// also be room in a channel.
    Permit,
    /// A connection from a pool of this crate.
    Pool(&'static str),
    /// Room in a bounded channel.
    FullChannel,
    /// A message on an `mpsc`, `broadcast` or `watch` channel.
    Message,
    /// A `oneshot` channel.
    Oneshot,
    /// tokio's `Notify`.
    Notify,
    /// A `JoinHandle` or a `JoinSet`, of an async or a blocking task.
    Task,
    /// A sleep, an interval or a timeout.
    Timer,
    /// Readiness from tokio's I/O driver.
    Socket,
    /// A reply that the driver task of this crate's client passed on.
    Client(&'static str),
}

impl WaitKind {
    /// The kind's name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutex => "mutex",
            Self::RwLock => "rw_lock",
            Self::Semaphore => "semaphore",
            Self::Permit => "permit",
            Self::Pool(_) => "pool",
            Self::FullChannel => "full_channel",
            Self::Message => "message",
            Self::Oneshot => "oneshot",
            Self::Notify => "notify",
            Self::Task => "task",
            Self::Timer => "timer",
            Self::Socket => "socket",
            Self::Client(_) => "client",
        }
    }

    /// Completes "waited for".
    pub fn phrase(self) -> String {
        match self {
            Self::Mutex => "a tokio Mutex".into(),
            Self::RwLock => "a tokio RwLock".into(),
            Self::Semaphore => "a tokio Semaphore".into(),
            Self::Permit => "a tokio Mutex, RwLock, Semaphore or full channel".into(),
            Self::Pool(name) => format!("a connection from a {name} pool"),
            Self::FullChannel => "room in a full channel".into(),
            Self::Message => "a message on a channel".into(),
            Self::Oneshot => "a reply on a oneshot channel".into(),
            Self::Notify => "a tokio Notify".into(),
            Self::Task => "a spawned task".into(),
            Self::Timer => "a timer".into(),
            Self::Socket => "a socket".into(),
            Self::Client(name) => format!("a reply through the {name} client"),
        }
    }
}
