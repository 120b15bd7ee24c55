//! Checks the type, variant and field names that go into a schema.

use std::collections::HashSet;

use syn::LitStr;

use super::parse::{Body, Payload};
use crate::errors::Errors;

/// A schema stores a name's length in one byte.
const MAX_NAME_BYTES: usize = 255;

pub(super) fn payload(payload: &Payload<'_>, errors: &mut Errors) {
    names("type", [&payload.name], errors);
    if let Body::Enum(variants) = &payload.body {
        names("variant", variants.iter().map(|variant| &variant.name), errors);
    }
    for fields in payload.groups() {
        names("field", fields.recorded().map(|field| &field.name), errors);
    }
}

fn names<'a>(what: &str, names: impl IntoIterator<Item = &'a LitStr>, errors: &mut Errors) {
    let fix = "choose another with `#[payload(rename = \"name\")]`";
    let mut seen = HashSet::new();
    for literal in names {
        let name = literal.value();
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let problem = format!("a {what}'s name must be 1 to {MAX_NAME_BYTES} bytes long");
            errors.at(literal, format!("{problem}; {fix}"));
        } else if let Some(name) = seen.replace(name) {
            errors.at(literal, format!("another {what} is already named `{name}`; {fix}"));
        }
    }
}
