//! What reading yields: records, events, gaps and the state of a process. Ring files and recordings
//! share these types.

mod address;
mod event;
mod item;
mod loss;
mod process;
pub(crate) mod read_error;
mod record;
mod saved_record;
mod segment;
mod tag;

pub use address::*;
pub use event::*;
pub use item::*;
pub use loss::*;
pub use process::*;
pub use record::*;
pub use saved_record::*;
pub(crate) use segment::*;
pub use tag::*;
