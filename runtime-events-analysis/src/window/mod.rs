//! The time window of `--since`, `--from` and `--to`.
//!
//! A [`TimeWindow`] resolves its bounds to [`periods`](crate::periods) for each process, and
//! [`Windowed`] applies those to a sink.

mod bound;
mod resolve;
mod windowed;

pub use self::bound::{DAY_NS, Moment, TimeBound, WindowError};
pub use self::resolve::TimeWindow;
pub use self::windowed::Windowed;
