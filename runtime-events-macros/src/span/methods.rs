//! `#[span]` on an impl block or a trait, which gives each method a span.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Item;
use syn::parse::{ParseStream, Parser};

use super::function::Function;
use super::probe::Probe;
use super::returned_future::ReturnedFuture;
use super::{expand, returns};
use crate::attributes::{Conditional, named};
use crate::tokens::{braces, last_segment, outermost, regroup, split_item};

/// Splits an impl block or a trait into its header and its members, which stay unparsed.
pub(super) fn parse_block(item: TokenStream) -> Option<(Vec<TokenTree>, Group)> {
    let (head, last) = split_item(item);
    let is_block = matches!(syn::parse2(quote!(#(#head)* {})), Ok(Item::Impl(_) | Item::Trait(_)));
    Some((head, braces(&last.filter(|_| is_block)?)?))
}

pub(super) fn expand(members: &Group, probe: &Probe) -> syn::Result<Group> {
    let parser = |input: ParseStream<'_>| {
        let mut output = TokenStream::new();
        while !input.is_empty() {
            match input.fork().parse::<Function>() {
                Ok(_) => output.extend(expand_method(input.parse()?, probe.clone())),
                Err(_) => input.parse::<TokenTree>()?.to_tokens(&mut output),
            }
        }
        Ok(output)
    };
    Ok(regroup(members, parser.parse2(outermost(members.stream()).into_iter().collect())?))
}

/// Skips a method that has its own `#[span]`. Anything else that validation would reject is skipped
/// too, or expanded without `err`.
fn expand_method(method: Function, mut probe: Probe) -> TokenStream {
    let unchanged = method.with_body(method.body.iter().cloned().collect::<TokenStream>());
    let can_have_span = method.signature.constness.is_none() && !method.is_naked();
    let own_spans: Option<Vec<_>> =
        named(&method.attributes, "span").iter().map(Conditional::condition).collect();
    let Some(conditions) = own_spans.filter(|_| can_have_span) else { return unchanged };
    probe.err = probe.err.filter(|_| supports_err(&method));
    let timed = expand::function(method, probe);
    if conditions.is_empty() {
        return timed;
    }
    let has_own_span = quote!(any(#(#conditions),*));
    quote!(#[cfg(#has_own_span)] #unchanged #[cfg(not(#has_own_span))] #timed)
}

fn supports_err(method: &Function) -> bool {
    let result = ReturnedFuture::of_function(method).map_or(method.return_type(), |(_, ty)| ty);
    let is_result = result.and_then(last_segment).is_some_and(|last| last.ident == "Result");
    is_result && returns::uninspectable(method).is_none()
}
