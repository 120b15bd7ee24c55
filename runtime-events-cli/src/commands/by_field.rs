//! The field of `stats --by` and `explain --by`. It is found as those of `--where` are.

use std::cell::RefCell;
use std::rc::Rc;

use runtime_events::Value;
use runtime_events_analysis::by_field::Field;

use crate::comparison::QUOTES;
use crate::failure::Failure;
use crate::input::{Condition, Evidence};

/// Parses the value of `--by`, as the condition that the field has any value.
pub fn field(text: &str) -> Result<Condition, &'static str> {
    let is_quote = |c: char| QUOTES.iter().any(|&(open, close)| c == open || c == close);
    let name = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || is_quote(c));
    if name.contains(['=', '<', '>']) {
        return Err("write only the field's name; `--where` selects by its value");
    }
    let condition = format!("`{name}`=*").parse().ok().filter(|_| !name.contains(','));
    condition.ok_or("write the name of one field, such as `tenant`")
}

pub struct ByField {
    condition: Condition,
    /// The names of the other fields, until this one has been found.
    others: RefCell<Option<Evidence>>,
    has_filter: bool,
}

impl ByField {
    pub fn new(condition: Condition, has_filter: bool) -> Rc<Self> {
        Rc::new(Self { condition, others: RefCell::new(Some(Evidence::new(0))), has_filter })
    }

    /// The failure for a field that none of the `owners` has.
    pub fn missing(&self, owners: &str) -> Option<Failure> {
        let name = self.name();
        let near = self.others.borrow().as_ref()?.near_names(name);
        let advice = near.as_deref().unwrap_or(match self.has_filter {
            true => {
                "`--filter` must keep the span that has it, and `tracing.fields` if `Span::record` \
                 adds it; `rte list` shows the fields"
            }
            false => "`rte list` shows the fields",
        });
        Some(Failure::new(format_args!(
            "cannot divide by `{name}`: no {owners} that was read has that field; {advice}"
        )))
    }
}

impl Field for ByField {
    fn name(&self) -> &str {
        &self.condition.field
    }

    fn text_in(&self, owner: &str, payload: &Value) -> Option<String> {
        let (mut others, mut texts) = (self.others.borrow_mut(), Vec::new());
        self.condition.find((owner, payload), &mut |value| {
            *others = None;
            texts.extend(text(value));
        });
        if let Some(others) = &mut *others {
            others.note_names(owner, payload);
        }
        // Each item of a list may have the field.
        texts.into_iter().reduce(|all, next| all + ", " + &next)
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::None => None,
        // A string that was recorded with `?` has quotes.
        Value::Text(text) => {
            let inside = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
            Some(inside.unwrap_or(text).into())
        }
        other => Some(other.to_string()),
    }
}
