//! `#[event]` and `#[events]`.

mod declaration;
mod meaning;
mod module;
mod variants;

pub(crate) use declaration::event;
pub(crate) use module::events;

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Generics, Ident, Path, Token};

use crate::attributes::{Conditional, ends_in, named};
use crate::options::Grammar;

const EVENT: Grammar = Grammar {
    form: "#[event({})]",
    takes_name: true,
    options: &["span", "id", "unit = \"..\"", "disabled"],
};

/// The type `name`, with `lifetime` substituted for each of its lifetimes.
fn with_lifetimes(name: &Ident, generics: &Generics, lifetime: &TokenStream) -> TokenStream {
    let lifetimes = generics.lifetimes().map(|_| lifetime);
    quote!(#name<#(#lifetimes),*>)
}

/// The predicate under which `attributes` derive `name`, or `None` if they never do.
fn derives(attributes: &[Attribute], name: &str) -> Option<TokenStream> {
    let lists_name = |derive: &Conditional| {
        let list = derive.meta.require_list();
        list.and_then(|list| list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated))
            .is_ok_and(|paths| paths.iter().any(|path| ends_in(path, name)))
    };
    let found = named(attributes, "derive").into_iter().filter(lists_name);
    let conditions: Vec<_> = found.map(|attr| attr.condition().unwrap_or(quote!(all()))).collect();
    (!conditions.is_empty()).then(|| quote!(any(#(#conditions),*)))
}
