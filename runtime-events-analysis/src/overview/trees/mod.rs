//! Span trees to draw as waterfalls. `gather` builds every tree and keeps some, in bounded memory.
//! `show` finds the spans of findings among those, and decodes them.

mod gather;
mod node;
mod show;
mod shrink;

pub use self::gather::Trees;
pub use self::show::{Detail, Drawer, Forest, Row, RowKind, Spot, Stuck, Tree, Worth, fields_of};
use crate::explain;

impl Trees {
    pub fn finish(self) -> (explain::Report, Forest) {
        let (explain, store) = self.into_parts();
        (explain.report(), Forest::new(explain, store))
    }
}
