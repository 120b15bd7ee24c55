//! `#[event]` and `#[events]`.

mod declaration;
mod module;

pub(crate) use declaration::event;
pub(crate) use module::events;

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Generics, Ident, Path, Token};

use crate::attributes::{Conditional, named};
use crate::options::Grammar;

const EVENT: Grammar = Grammar { form: "#[event({})]", takes_name: true, options: &["span"] };

/// The type `name`, with `lifetime` for each of its lifetimes.
fn with_lifetimes(name: &Ident, generics: &Generics, lifetime: &TokenStream) -> TokenStream {
    let lifetimes = generics.lifetimes().map(|_| lifetime);
    quote!(#name<#(#lifetimes),*>)
}

/// The predicate under which `attributes` derive `name`. `None` if they never do.
fn derives(attributes: &[Attribute], name: &str) -> Option<TokenStream> {
    let is_it = |path: &Path| path.segments.last().is_some_and(|last| last.ident == name);
    let lists_it = |derive: &Conditional| {
        let list = derive.meta.require_list();
        list.and_then(|list| list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated))
            .is_ok_and(|paths| paths.iter().any(is_it))
    };
    let found = named(attributes, "derive").into_iter().filter(lists_it);
    let conditions: Vec<_> = found.map(|it| it.condition().unwrap_or(quote!(all()))).collect();
    (!conditions.is_empty()).then(|| quote!(any(#(#conditions),*)))
}
