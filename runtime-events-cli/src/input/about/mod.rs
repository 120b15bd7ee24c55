//! What a report that travels without its command line must say of its input.

use super::coverage::{SlowSpan, describe};
use crate::input::pick::Condition;
use crate::input::{Input, caveats};

impl Input {
    /// The period that is covered, and what selected the records. Call this after reading.
    pub fn describe_selection(&self, from_history: &str) -> Vec<String> {
        let lines = self.coverage.iter().flat_map(|all| describe(all, from_history, SlowSpan::ANY));
        // That advice has a path of this machine.
        let mut lines = Vec::from_iter(lines.filter(|line| !line.contains("rte watch")));
        if self.has_window() {
            lines.push("Only a time window was read. A span that overlaps it counts whole.".into());
        }
        if self.has_where() {
            // A condition may hold the very value that is redacted.
            let show = |condition: &Condition| match self.args.redact() {
                Some(_) => format!("`{}`", condition.field),
                None => format!("`{condition}`"),
            };
            let conditions = Vec::from_iter(self.args.conditions.iter().map(show)).join(" and ");
            lines.push(format!(
                "Only what `--where` picked by {conditions} is shown and counted, apart from what \
                 is typical, and the culprits."
            ));
        }
        lines.extend(
            self.args
                .filter()
                .map(|globs| format!("Only the events that match `--filter {globs}` were read.")),
        );
        lines
    }

    pub fn describe_redaction(&self) -> Option<String> {
        let globs = self.args.redact()?;
        Some(format!("the values of the fields that match `--redact {globs}` are left out"))
    }

    /// The warnings about lost and dropped records, with their remedies.
    pub fn describe_loss(&self) -> Vec<String> {
        caveats::losses(self.cursor.reader(), self.forgotten_totals, self.launch.is_some())
    }

    /// Whether `rte` itself ended the program that it launched.
    pub fn has_ended_program(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.was_asked_to_end())
    }
}
