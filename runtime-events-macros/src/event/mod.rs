//! `#[event]` and `#[events]`.

mod declaration;
mod module;

pub(crate) use declaration::event;
pub(crate) use module::events;

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Generics, Ident, Path, Token};

use crate::options::Grammar;

const EVENT: Grammar = Grammar { form: "#[event({})]", takes_name: true, options: &["span"] };

/// The type `name`, with `lifetime` for each of its lifetimes.
fn with_lifetimes(name: &Ident, generics: &Generics, lifetime: &TokenStream) -> TokenStream {
    let lifetimes = generics.lifetimes().map(|_| lifetime);
    quote!(#name<#(#lifetimes),*>)
}

fn derives(attributes: &[Attribute], name: &str) -> bool {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("derive"))
        .filter_map(|list| {
            list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated).ok()
        })
        .flatten()
        .any(|path| path.segments.last().is_some_and(|last| last.ident == name))
}
