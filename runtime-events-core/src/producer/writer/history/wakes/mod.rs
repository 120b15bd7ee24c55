//! The history's part in [wakes](crate::format::history::wake).
//!
//! A waker describes itself from its open spans and its task's *trail*, which includes the wake
//! that it had waited for itself. So a chain of waiters is followed link by link as it unwinds, and
//! each wake is complete by itself. The woken task then gives the wake to the spans that resume.

mod delivery;
mod trail;
mod waker;

pub(crate) use trail::CURRENT_TASK;
