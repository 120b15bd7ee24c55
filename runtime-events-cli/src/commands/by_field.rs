//! The field of `stats --by` and `explain --by`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use runtime_events::Value;
use runtime_events_analysis::by_field::Field;
use runtime_events_analysis::spans::named_fields;

use crate::comparison::QUOTES;
use crate::failure::Failure;
use crate::term::near_names;

const MAX_LISTED: usize = 12;

/// Parses the value of `--by`.
pub fn field_name(text: &str) -> Result<String, &'static str> {
    let is_quote = |c: char| QUOTES.iter().any(|&(open, close)| c == open || c == close);
    match text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || is_quote(c)) {
        "" => Err("write the name of a field, such as `tenant`"),
        name if name.contains(['=', '<', '>']) => {
            Err("write only the field's name; `--where` selects by its value")
        }
        name if name.contains(',') => Err("write one field"),
        name => Ok(name.into()),
    }
}

pub struct ByField {
    name: String,
    is_found: Cell<bool>,
    /// The names of the fields that were seen until then.
    seen: RefCell<BTreeSet<String>>,
}

impl ByField {
    pub fn new(name: &str) -> Rc<Self> {
        Rc::new(Self { name: name.into(), is_found: Cell::new(false), seen: RefCell::default() })
    }

    /// The failure for a field that none of the `owners` has.
    pub fn missing(&self, owners: &str) -> Option<Failure> {
        let (name, seen) = (&self.name, self.seen.borrow());
        let names = Vec::from_iter(seen.iter().map(String::as_str));
        let advice =
            near_names::suggest(name, names.clone()).unwrap_or_else(|| match names.len() {
                1..=MAX_LISTED => format!("the fields are `{}`", names.join("`, `")),
                _ => "`rte list` shows the fields".into(),
            });
        let message = format!(
            "cannot divide by `{name}`: no {owners} that was read has that field; {advice}"
        );
        (!self.is_found.get()).then(|| Failure::new(message))
    }
}

impl Field for ByField {
    fn name(&self) -> &str {
        &self.name
    }

    fn text_in(&self, _: &str, payload: &Value) -> Option<String> {
        let nested = || self.name.split('.').try_fold(payload, |value, name| value.get(name));
        let found = payload.get(&self.name).or_else(nested);
        self.is_found.set(self.is_found.get() || found.is_some());
        if !self.is_found.get() {
            let fields = named_fields(std::slice::from_ref(payload));
            self.seen.borrow_mut().extend(fields.map(|(name, _)| name.into()));
        }
        match found? {
            Value::None => None,
            // A string that was recorded with `?` has quotes.
            Value::Text(text) => Some(text.trim_matches('"').into()),
            other => Some(other.to_string()),
        }
    }
}
