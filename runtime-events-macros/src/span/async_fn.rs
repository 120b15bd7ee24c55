//! Turns an `async fn` into a function that returns its body as a wrapped async block.
//!
//! An `async fn` that awaited the wrapper would be two futures, which store the arguments twice and
//! count twice towards the compiler's recursion limit. Callers cannot tell the two forms apart.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, FnArg, Ident, parse_quote};

use super::arguments;
use super::probe::Probe;
use crate::attributes::all;
use crate::items::Function;
use crate::tokens::{flatten, is_punct, is_word};

/// Attributes, and the tools that own attributes, that treat both forms alike.
const NEUTRAL: &str =
    "allow cfg clippy cold deny deprecated doc events forbid inline macro_use rustfmt warn";
/// Clippy's `should_implement_trait` warns of methods with these names, unless they are `async`.
const TRAIT_METHODS: &str = "add as_mut as_ref bitand bitor bitxor borrow borrow_mut clone cmp \
    default deref deref_mut div drop eq extend from_iter from_str hash index index_mut into_iter \
    mul neg next not rem shl shr sub";

fn is_among(name: &Ident, words: &str) -> bool {
    words.split(' ').any(|word| name == word)
}

/// Whether any attribute may need to see `async fn`, as `#[tokio::main]` and `#[async_trait]` do.
pub(super) fn may_be_needed_by(attributes: &[Attribute]) -> bool {
    all(attributes).any(|attribute| {
        let names = &attribute.meta.path().segments;
        let name = names.iter().find(|name| name.ident != "runtime_events");
        !name.is_some_and(|name| is_among(&name.ident, NEUTRAL))
    })
}

/// Whether the signature means the same without `async`. A macro may expand to any type.
pub(super) fn is_replaceable(function: &Function) -> bool {
    let signature = &function.signature;
    let has_macro_or_never =
        |ty: &dyn ToTokens| flatten(ty.to_token_stream()).iter().any(|token| is_punct(token, '!'));
    let needs_async = |argument: &FnArg| match argument {
        FnArg::Typed(argument) => {
            has_macro_or_never(&argument.ty)
                || borrows_in_impl(argument.ty.to_token_stream(), false)
        }
        FnArg::Receiver(_) => false,
    };
    !may_be_needed_by(&function.attributes)
        && signature.abi.is_none()
        && !is_among(&signature.ident, TRAIT_METHODS)
        && !has_macro_or_never(&signature.output)
        && !signature.inputs.iter().any(needs_async)
}

/// Only an `async fn` may leave out a lifetime inside `impl Trait`, except after `Fn` and its like.
fn borrows_in_impl(ty: TokenStream, mut is_in_impl: bool) -> bool {
    let mut follows_name = false;
    ty.into_iter().any(|token| {
        is_in_impl |= is_word(&token, "impl");
        let is_call = std::mem::replace(&mut follows_name, matches!(token, TokenTree::Ident(_)));
        match &token {
            TokenTree::Group(group) if is_call && group.delimiter() == Delimiter::Parenthesis => {
                false
            }
            TokenTree::Group(group) => borrows_in_impl(group.stream(), is_in_impl),
            _ => is_in_impl && (is_punct(&token, '&') || is_word(&token, "_")),
        }
    })
}

pub(super) fn expand(mut function: Function, probe: &Probe) -> TokenStream {
    let as_written = function.to_token_stream();
    let block = function.block_after(&function.output_hint(&probe.private));
    let (timing, prologue) = probe.timing_from_inside();
    let prologue =
        arguments::rebind_around(&mut function.signature, (&prologue, &probe.fields), &block);
    let output = function.return_type().map_or(quote!(()), ToTokens::to_token_stream);
    function.signature.asyncness = None;
    // These tokens have this crate's edition, in which `impl Trait` captures every lifetime.
    function.signature.output = parse_quote!(-> impl ::core::future::Future<Output = #output>);
    let timed = function.with_body(probe.wrap(&timing, &quote!(async move { #prologue #block })));
    quote!(#[cfg(doc)] #as_written #[cfg(not(doc))] #timed)
}

/// An older edition's `impl Trait` captures no lifetime, but the one that is generated here must.
///
/// ```edition2018
/// #[runtime_events::span]
/// async fn longer<'a>(first: &'a str, second: &str) -> bool {
///     first.len() > second.len()
/// }
/// ```
#[cfg(doctest)]
struct BorrowsInEveryEdition;
