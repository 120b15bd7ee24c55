//! `#[derive(EventPayload)]`, which `#[event]` implies.

mod expand;
mod generics;
mod parse;
mod validate;

use proc_macro2::TokenStream;
use quote::quote;
use syn::DeriveInput;

use crate::errors::Errors;
use crate::tokens::allow_deprecated;

/// Emits the impl even after errors, so that they cause no follow-on errors.
pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let payload = parse::payload(input, &mut errors);
    validate::payload(&payload, &mut errors);
    let implementation = expand::payload(&payload);
    let allow = allow_deprecated(quote!(#input));
    quote!(#errors #allow #implementation)
}
