//! `#[derive(EventPayload)]`, which `#[event]` implies.

mod expand;
mod generics;
mod parse;
mod validate;

use proc_macro2::TokenStream;
use quote::quote;
use syn::DeriveInput;

use crate::crate_path::CratePath;
use crate::errors::Errors;
use crate::tokens::allow_deprecated;

/// The impl, after any errors. It is there despite them, so that they cause no others.
///
/// `krate` holds unless the item has `#[payload(crate = ..)]`.
pub(crate) fn derive(input: &DeriveInput, krate: &CratePath) -> TokenStream {
    let mut errors = Errors::default();
    let payload = parse::payload(input, krate, &mut errors);
    validate::payload(&payload, &mut errors);
    let implementation = expand::payload(&payload);
    let allow = allow_deprecated(quote!(#input));
    quote!(#errors #allow #implementation)
}
