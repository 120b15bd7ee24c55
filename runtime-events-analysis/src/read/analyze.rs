//! Runs analyses, and returns their reports.

use runtime_events::tools::Reader;
use runtime_events::{Cursor, Error};

use super::pass::Pass;
use crate::explain::{self, Explain};
use crate::spans::SpanSink;
use crate::stack::{self, Stacks};
use crate::stats::{self, Stats};

/// [`Stats`], [`Explain`] or [`Stacks`], or a tuple of them. Other crates cannot implement it.
pub trait Analysis: SpanSink<Error> {
    /// What the analysis finds. For a tuple, a tuple of reports.
    type Report;

    #[doc(hidden)]
    fn finish(self, reader: &Reader) -> Self::Report;
}

/// Reads all that `cursor` can read now, in one pass, and returns the report of `analysis`.
///
/// It does not wait for a running process to write more. Lost records are no error: the reports
/// mark what they affect as `partial`.
///
/// # Errors
///
/// If the file has been truncated or cannot be read.
pub fn analyze<A: Analysis>(cursor: Cursor, mut analysis: A) -> Result<A::Report, Error> {
    let mut pass = Pass::new(cursor, &mut analysis);
    while !pass.step()? {}
    let reader = pass.reader;
    Ok(analysis.finish(&reader))
}

impl Analysis for Stats {
    type Report = stats::Report;

    fn finish(self, reader: &Reader) -> Self::Report {
        self.report(reader)
    }
}

impl Analysis for Explain {
    type Report = explain::Report;

    fn finish(self, _: &Reader) -> Self::Report {
        self.report()
    }
}

impl Analysis for Stacks {
    type Report = stack::Report;

    fn finish(self, _: &Reader) -> Self::Report {
        self.into_report()
    }
}

impl<A: Analysis, B: Analysis> Analysis for (A, B) {
    type Report = (A::Report, B::Report);

    fn finish(self, reader: &Reader) -> Self::Report {
        (self.0.finish(reader), self.1.finish(reader))
    }
}

impl<A: Analysis, B: Analysis, C: Analysis> Analysis for (A, B, C) {
    type Report = (A::Report, B::Report, C::Report);

    fn finish(self, reader: &Reader) -> Self::Report {
        (self.0.finish(reader), self.1.finish(reader), self.2.finish(reader))
    }
}
