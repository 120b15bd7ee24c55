//! The events that the scheduler writes and the monitor reads. In a project of your own, put them in
//! a small crate that both depend on, or generate them with `rte list --rust`.

#[runtime_events::events]
pub mod fiber {
    use runtime_events::event;

    /// A new fiber joined the run queue.
    #[event("fiber.created")]
    pub struct Created<'a> {
        pub fiber: u64,
        pub name: &'a str,
    }

    /// A worker took this fiber from the run queue.
    #[event("fiber.switch", id)]
    pub struct Switch(pub u64);

    /// This fiber gave up its worker, and joined the run queue again.
    #[event("fiber.yielded", id)]
    pub struct Yielded(pub u64);

    /// This fiber returned.
    #[event("fiber.finished", id)]
    pub struct Finished(pub u64);
}
