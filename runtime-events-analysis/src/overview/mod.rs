//! Every analysis in one pass, with the charts and span trees of the HTML report.

mod charts;
mod clock;
mod grid;
mod lean_stacks;
mod picked_only;
mod trees;

use std::rc::Rc;

use runtime_events::Error;
use runtime_events::tools::Reader;

use self::charts::Charts;
pub use self::charts::{Pause, Plots};
pub use self::clock::Axis;
pub use self::grid::{Point, bucket_edges_ns};
use self::lean_stacks::LeanStacks;
use self::picked_only::PickedOnly;
use self::trees::Trees;
pub use self::trees::{Detail, Drawer, Forest, Row, RowKind, Spot, Stuck, Tree, Worth, fields_of};
use crate::call_tree::CallTree;
use crate::spans::SpanSink;
use crate::window::{TimeWindow, WindowError, Windowed};
use crate::{Analysis, Stacks, Stats, explain, gc, stack, stats};

pub struct Overview {
    stats: Stats,
    charts: Charts,
    stacks: LeanStacks,
    trees: Trees,
    window: Option<TimeWindow>,
}

/// The reports of the commands, and what only the page shows.
pub struct Reports {
    pub stats: stats::Report,
    pub explain: explain::Report,
    pub stacks: stack::Report,
    pub gc: gc::Report,
    pub plots: Plots,
    pub forest: Forest,
}

impl Overview {
    /// `window` must be the one that the input is read with.
    pub fn new(window: Option<TimeWindow>) -> Self {
        let (stats, charts, trees): (_, _, Trees) = Default::default();
        let stacks = LeanStacks::new(Rc::clone(&trees.lent_fields));
        Self { stats, charts, stacks, trees, window }
    }

    /// Saves copying every record, for an input in which no process can have crashed.
    pub fn skip_last_records(&mut self) {
        self.stacks.inner = Stacks::new().last_records(0);
    }

    /// In a tuple, one sink that applies the window itself makes all of them get everything. So
    /// those that do not apply it get a window of their own.
    pub fn sink<E: From<Error> + From<WindowError>>(
        &mut self,
        call_tree: &mut CallTree<'_>,
    ) -> impl SpanSink<E> {
        let windowed = Windowed::new((&mut self.stats, &mut self.charts), self.window.as_mut());
        (PickedOnly::new(windowed), &mut self.trees, PickedOnly::new((&mut self.stacks, call_tree)))
    }

    pub fn finish(self, reader: &Reader) -> Reports {
        let (explain, forest) = self.trees.finish();
        Reports {
            stats: self.stats.finish(reader),
            explain,
            stacks: self.stacks.inner.finish(reader),
            gc: self.charts.gc.report(reader, |_| None),
            plots: self.charts.finish(),
            forest,
        }
    }
}
