//! Reads the value of `--redact`, and warns of what the user must know about its effect.

use std::time::{Duration, Instant};

use runtime_events::tools::{Reader, Redaction, glob_matches};

use crate::term::units::counted;
use crate::term::{near_names, notice};

/// How long a program that is followed has to record its fields before the globs are checked.
const PATIENCE: Duration = Duration::from_secs(5);

/// Reads one list of globs. A list that is misread would leak, so quotes and any separator work.
pub fn globs(text: &str) -> Result<String, &'static str> {
    // Documents and chat programs turn a hyphen into a minus sign or a dash.
    let text =
        text.replace(['−', '–'], "-").replace(['"', '\'', '`', '‘', '’', '“', '”', '\u{feff}'], "");
    let globs = text.split(|c: char| c.is_whitespace() || ",;|".contains(c));
    let globs = Vec::from_iter(globs.filter(|glob| !glob.is_empty()));
    if globs.is_empty() || text.starts_with("--") {
        Err("write names of fields after it, such as 'password,*token*', or '*' for all")
    } else if text.contains('=') {
        Err("it takes names of fields, and no values")
    } else if globs.iter().any(|glob| matches!(*glob, "-" | "+") || glob.starts_with('!')) {
        Err("to keep a field, put `-` right before its name, as in '*,-status'")
    } else {
        Ok(globs.join(","))
    }
}

/// Warns once of each glob that has matched no field, since a typo leaks the secret.
#[derive(Default)]
pub struct RedactionCheck {
    /// When the first field was seen.
    since: Option<Instant>,
    has_warned_early: bool,
    reported: Vec<String>,
}

impl RedactionCheck {
    /// A command that follows must not wait for days to say that it redacts nothing.
    pub fn while_following(&mut self, reader: &mut Reader) {
        let has_fields = |redaction: &Redaction| !redaction.findings().fields.is_empty();
        if !self.has_warned_early && reader.redaction().is_some_and(has_fields) {
            self.has_warned_early =
                self.since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
            if self.has_warned_early {
                self.report_unmatched(reader, " so far");
            }
        }
    }

    pub fn finish(&mut self, reader: &mut Reader) {
        self.report_unmatched(reader, "");
        let left_out = reader.redaction().map_or(0, |redaction| redaction.findings().left_out);
        if left_out > 0 {
            notice::warning(format_args!(
                "`--redact` left out {} that may hold such a field and could not be rewritten",
                counted(left_out, "payload")
            ));
        }
    }

    fn report_unmatched(&mut self, reader: &mut Reader, when: &str) {
        if reader.redaction().is_none_or(|redaction| redaction.unmatched().next().is_none()) {
            return;
        }
        // A catalog also has the fields of events that were not recorded.
        let catalogs = (0..reader.processes().len()).flat_map(|process| reader.catalog(process));
        let events = Vec::from_iter(catalogs.flatten().map(|listing| listing.name));
        let Some(redaction) = reader.redaction() else { return };
        for (is_inclusion, glob) in redaction.unmatched().filter(|&(_, glob)| glob != "*") {
            if self.reported.iter().any(|reported| reported == glob) {
                continue;
            }
            self.reported.push(glob.into());
            let fields = redaction.findings().fields.iter().map(String::as_str);
            let advice = match events.iter().find(|event| event.eq_ignore_ascii_case(glob)) {
                Some(event) => Some(format!("for all fields of that event, write `{event}.*`")),
                None if events.iter().any(|event| glob_matches(glob, event)) => {
                    Some(format!("for all fields of those events, write `{glob}.*`"))
                }
                None => near_names::suggest(glob, fields),
            };
            let effect = if is_inclusion { "redacted" } else { "kept" };
            notice::warning(format_args!(
                "in `--redact`, `{glob}` has matched no field{when}, so it has {effect} nothing; {}",
                advice.as_deref().unwrap_or("`rte list` shows the fields")
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::globs;

    #[test]
    fn lists_are_read_as_people_type_them() {
        for typed in
            ["a,-b", " a , -b ", "a -b", "a;-b", "\"a,-b\"", "‘a’, ‘–b’", "\u{feff}a\r\n-b\r\n"]
        {
            assert_eq!(globs(typed).as_deref(), Ok("a,-b"), "{typed}");
        }
        for typed in ["", " , ", "''", "--json", "password=x", "*,- b", "*,!b"] {
            assert!(globs(typed).is_err(), "{typed}");
        }
    }
}
