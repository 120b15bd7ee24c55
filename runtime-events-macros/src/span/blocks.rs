//! `#[span]` on an impl block, a trait or an inline module, which gives each function a span.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Attribute;

use super::probe::Probe;
use super::returned_future::ReturnedFuture;
use super::{async_fn, expand, returns};
use crate::attributes::{Conditional, named};
use crate::items::{Block, Function, Member, members};
use crate::tokens::last_segment;

pub(super) fn expand(block: &Block, probe: &Probe) -> TokenStream {
    let mut probe = probe.clone();
    probe.keeps_async_fn |= async_fn::may_be_needed_by(&block.attributes);
    let content = block.members().into_iter().map(|member| {
        let unchanged = member.to_token_stream();
        match member {
            Member::Function(function) if can_have_span(&function) => {
                let attributes = function.attributes.clone();
                unless_spanned(&attributes, unchanged, || expand_function(*function, probe.clone()))
            }
            // Another macro, such as `#[events]`, wrote an impl with that attribute.
            Member::Block(inner)
                if named(&inner.attributes, "automatically_derived").is_empty() =>
            {
                unless_spanned(&inner.attributes, unchanged, || expand(&inner, &probe))
            }
            _ => unchanged,
        }
    });
    block.with_content(content.collect())
}

fn can_have_span(function: &Function) -> bool {
    function.signature.constness.is_none() && !function.is_naked()
}

/// Leaves an item unchanged wherever it has a `#[span]` of its own.
fn unless_spanned(
    attributes: &[Attribute],
    unchanged: TokenStream,
    expand: impl FnOnce() -> TokenStream,
) -> TokenStream {
    let own_spans: Option<Vec<_>> =
        named(attributes, "span").iter().map(Conditional::condition).collect();
    match own_spans {
        None => unchanged,
        Some(conditions) if conditions.is_empty() => expand(),
        Some(conditions) => {
            let has_own_span = quote!(any(#(#conditions),*));
            // The expansion may be several items, and an attribute applies to only one.
            let timed = members(expand()).into_iter();
            quote!(#[cfg(#has_own_span)] #unchanged #(#[cfg(not(#has_own_span))] #timed)*)
        }
    }
}

/// Leaves out `err` where validation would reject it.
fn expand_function(function: Function, mut probe: Probe) -> TokenStream {
    probe.outcome.err = probe.outcome.err.filter(|_| supports_err(&function));
    expand::function(function, probe)
}

fn supports_err(function: &Function) -> bool {
    let result = ReturnedFuture::of_function(function).map_or(function.return_type(), |(_, ty)| ty);
    let is_result = result.and_then(last_segment).is_some_and(|last| last.ident == "Result");
    is_result && returns::uninspectable(function).is_none()
}
