//! What an `#[event]` tells readers besides its name and type: its options and its doc comment.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, LitStr, Meta};

use crate::errors::Errors;
use crate::options::{Options, name_text, site_name};

/// The limit of a catalog entry.
const MAX_UNIT_BYTES: usize = 32;

/// Pairs of options that exclude each other. The first is underlined.
const CONFLICTS: [(&str, &str, &str); 3] = [
    ("id", "span", "a span is timed, so it cannot be an `id`; remove `id`"),
    ("unit", "span", "a span measures time, so it takes no unit; remove `unit`"),
    ("unit", "id", "an identifier is not an amount, so it has no unit; remove `unit` or `id`"),
];

pub(super) struct Meaning<'a> {
    is_id: bool,
    is_disabled: bool,
    unit: String,
    /// String literals, and calls such as `include_str!(..)`.
    doc_lines: Vec<&'a Expr>,
}

impl<'a> Meaning<'a> {
    pub(super) fn new(options: &Options, attributes: &'a [Attribute], errors: &mut Errors) -> Self {
        let conflict = CONFLICTS.into_iter().find_map(|(option, other, message)| {
            options.keyword(other).and(options.keyword(option)).zip(Some(message))
        });
        if let Some((keyword, message)) = conflict {
            errors.at(keyword, message);
        }
        let unit = options.value_of::<LitStr>("unit", errors);
        // The compiler has already applied the item's own `cfg_attr`s.
        let doc_lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(line) if line.path.is_ident("doc") => Some(&line.value),
            _ => None,
        });
        Self {
            is_id: options.keyword("id").is_some(),
            is_disabled: options.keyword("disabled").is_some(),
            unit: unit.and_then(|unit| errors.keep(checked_unit(&unit))).unwrap_or_default(),
            doc_lines: doc_lines.collect(),
        }
    }

    /// A constant expression of the library's type `Name`, which also carries the text.
    pub(super) fn site_name(&self, name: &Expr, private: &TokenStream) -> TokenStream {
        let Self { unit, doc_lines, .. } = self;
        if unit.is_empty() && doc_lines.is_empty() {
            return site_name(name, private);
        }
        let name = name_text(name, private);
        quote!({
            const __SUMMARY: #private::DocSummary =
                #private::DocSummary::of(::core::concat!(#(#doc_lines, "\n"),*));
            const __DOC: &[::core::primitive::u8] = &__SUMMARY.to_array::<{ __SUMMARY.len }>();
            const __TEXTS: &[&::core::primitive::str; 3] =
                &[#name, #unit, #private::DocSummary::text(__DOC)];
            #private::Name::Documented(__TEXTS)
        })
    }

    /// The calls to append to the expression for a `Site`.
    pub(super) fn site_options(&self) -> TokenStream {
        let id = self.is_id.then(|| quote!(.id()));
        let disabled = self.is_disabled.then(|| quote!(.disabled()));
        quote!(#id #disabled)
    }
}

fn checked_unit(literal: &LitStr) -> syn::Result<String> {
    let text = literal.value();
    let message = if text.trim().is_empty() {
        "the unit is empty; write one such as \"bytes\", or remove the option".to_owned()
    } else if text.len() > MAX_UNIT_BYTES {
        format!(
            "the unit has {} bytes; shorten it to at most {MAX_UNIT_BYTES}, and put the rest in a doc comment",
            text.len()
        )
    } else if text.contains(char::is_control) {
        "the unit contains a control character; remove it".to_owned()
    } else {
        return Ok(text);
    };
    Err(syn::Error::new_spanned(literal, message))
}
