//! The probes of `record!`, `ret` and `err(..)`, which add fields to an open span.

use super::macro_support::with_fields;
use crate::format::catalog::EventKind;
use crate::format::record::LATE_FIELDS;
use crate::payload::{EventPayload, FieldList, FieldNames};
use crate::producer::site::declaration::{Name, Site, SiteSchema};
pub use crate::producer::writer::late_fields::Target;

pub const fn late_fields_site(file: &'static str, line: u32) -> Site {
    Site::new(Name::Literal(LATE_FIELDS), EventKind::Custom, SiteSchema::Late, file, line)
}

/// For an enabled site. Not inlined, to keep the user's function small.
#[inline(never)]
pub fn add_fields(
    site: &'static Site,
    target: Target,
    names: impl FieldNames,
    values: impl FieldList,
) {
    with_fields(site, names, values, |event, fields| target.add(event, fields));
}

/// A return type that `ret` accepts without a format.
#[diagnostic::on_unimplemented(
    message = "`ret` cannot record `{Self}`, which does not implement `EventPayload`",
    label = "write `ret(Debug)` or `ret(Display)`; for a `Result`, add `err` to record only its `Ok` value"
)]
pub trait Returned: EventPayload {}

#[diagnostic::do_not_recommend]
impl<T: EventPayload> Returned for T {}

pub fn add_returned<T: Returned>(site: &'static Site, target: Target, value: &T) {
    struct Return;
    impl FieldNames for Return {
        const NAMES: &'static [&'static str] = &["return"];
    }
    add_fields(site, target, Return, (value, ()));
}
