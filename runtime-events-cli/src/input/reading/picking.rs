//! Decides how `--where` is applied to an input.

use runtime_events_analysis::spans::{Picked, SpanSink};

use crate::failure::{Failure, Result};
use crate::input::open::Input;
use crate::input::pick::{MAX_CONDITIONS, Picker, Purpose};
use crate::term::notice;

impl Input {
    /// What `sink` does with the picked trees, if there is a `--where`. Call this before launching.
    pub(super) fn purpose_of_where<S: SpanSink<Failure>>(
        &self,
        sink: &mut S,
    ) -> Result<Option<Purpose>> {
        if !self.has_where() {
            return Ok(None);
        }
        self.check_where()?;
        let picked = Picked::default();
        sink.picked(&picked);
        Ok(Some(if S::APPLIES_WHERE {
            Purpose::Compare(picked)
        } else if S::SAVES_ITEMS || !S::NEEDS_SPANS {
            Purpose::Save
        } else {
            Purpose::Report
        }))
    }

    fn grows_while_read(&self) -> bool {
        self.follows() && self.is_live()
    }

    fn check_where(&self) -> Result {
        if self.args.conditions.len() > MAX_CONDITIONS {
            return Err(Failure::usage(format_args!(
                "cannot take more than {MAX_CONDITIONS} `--where` flags; all of them must hold, so \
                 use a glob or a range to pick several values"
            )));
        }
        let redaction = self.cursor.reader().redaction().filter(|_| self.grows_while_read());
        let Some((redaction, globs)) = redaction.zip(self.args.redact()) else { return Ok(()) };
        // A glob may start with the name of an event.
        let events =
            globs.split(',').flat_map(|glob| glob.match_indices('.').map(|(at, _)| &glob[..at]));
        let events = Vec::from_iter(events.chain([""]));
        let is_redacted =
            |field: &str| events.iter().any(|event| redaction.redacts(event, Some(field)));
        let mut fields = self.args.conditions.iter().map(|condition| &condition.field);
        if let Some(field) = fields.find(|field| is_redacted(field)) {
            return Err(Failure::usage(format_args!(
                "cannot both pick by `{field}` and redact it while following: its values are removed \
                 as they are read; read what the rings hold now, as `rte snapshot` does, or record \
                 with `--where` and then redact that file"
            )));
        }
        if redaction.redacts("http.request", Some("trace_id")) {
            notice::warning(
                "`trace_id` is redacted, so while following, `--where` cannot join a request's \
                 parts in several processes; add `-trace_id` to `--redact`",
            );
        }
        Ok(())
    }

    /// May take a first pass over the input, in which nothing is filtered or redacted.
    pub(super) fn picker(&self, purpose: Purpose) -> Result<Picker> {
        let conditions = &self.args.conditions;
        if self.grows_while_read() {
            return Ok(Picker::following(conditions, purpose));
        }
        let hides_values = self.args.redact().is_some();
        Picker::after_first_pass(
            (conditions, purpose),
            &mut self.open_again()?.cursor,
            hides_values,
        )
    }
}
