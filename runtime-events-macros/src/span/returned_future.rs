//! Recognises a function that is not `async` but returns a future.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::{GenericArgument, PathArguments, PathSegment, Type, TypeParamBound};

use super::returns;
use crate::items::Function;
use crate::tokens::{braces, flatten, is_punct, is_word, last_segment, regroup};

/// Auto traits that the wrapper implements whenever the wrapped future does.
const AUTO_TRAITS: [&str; 5] = ["Send", "Sync", "Unpin", "UnwindSafe", "RefUnwindSafe"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReturnedFuture {
    /// `impl Future`.
    Opaque,
    /// `Pin<Box<dyn Future>>`, under any name.
    Boxed,
}

impl ReturnedFuture {
    /// Like [`Self::of_type`], but only if the future can be wrapped however the function returns.
    pub(super) fn of_function(function: &Function) -> Option<(Self, Option<&Type>)> {
        let can_wrap =
            function.signature.asyncness.is_none() && returns::unwrappable(function).is_none();
        function.return_type().filter(|_| can_wrap).and_then(Self::of_type)
    }

    /// The kind of future that `ty` is, and its output type if that is written out.
    pub(super) fn of_type(ty: &Type) -> Option<(Self, Option<&Type>)> {
        if let Type::ImplTrait(opaque) = ty {
            return Some((Self::Opaque, first_argument(future_bound(&opaque.bounds)?)));
        }
        let outer = last_segment(ty)?;
        if outer.ident == "BoxFuture" || outer.ident == "LocalBoxFuture" {
            return Some((Self::Boxed, first_argument(outer)));
        }
        let boxed = last_segment(first_argument(outer)?)?;
        match first_argument(boxed)? {
            Type::TraitObject(object) if outer.ident == "Pin" && boxed.ident == "Box" => {
                Some((Self::Boxed, first_argument(future_bound(&object.bounds)?)))
            }
            _ => None,
        }
    }
}

/// The `Future<..>` bound, unless there is another bound that the wrapper would not satisfy.
fn future_bound<'a>(
    bounds: impl IntoIterator<Item = &'a TypeParamBound>,
) -> Option<&'a PathSegment> {
    let mut needed = bounds
        .into_iter()
        .filter_map(|bound| match bound {
            TypeParamBound::Trait(bound) => bound.path.segments.last(),
            _ => None,
        })
        .filter(|bound| !AUTO_TRAITS.iter().any(|name| bound.ident == name));
    needed.next().filter(|bound| bound.ident == "Future" && needed.next().is_none())
}

fn first_argument(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        GenericArgument::AssocType(output) => Some(&output.ty),
        _ => None,
    })
}

pub(super) fn is_from_async_trait(function: &Function) -> bool {
    function.signature.generics.lifetimes().any(|param| param.lifetime.ident == "async_trait")
}

/// If the body's only result is an async block (bare, in `Box::pin(..)` or before `.boxed()`),
/// replaces that block with `wrap(async move, block)`. This avoids a closure and a second box.
pub(super) fn wrap_in_place(
    body: &[TokenTree],
    wrap: &dyn Fn(TokenStream, &proc_macro2::Group) -> TokenStream,
) -> Option<TokenStream> {
    let (before, wrapped, after) = match body {
        [before @ .., TokenTree::Group(call)] if call.delimiter() == Delimiter::Parenthesis => {
            match before {
                [.., owner, _, _, pin] if is_word(owner, "Box") && is_word(pin, "pin") => {
                    let argument: Vec<_> = call.stream().into_iter().collect();
                    let ([], wrapped) = wrap_last_block(&argument, wrap)? else { return None };
                    let call = regroup(call, wrapped);
                    (before, quote!(#call), &[][..])
                }
                [receiver @ .., dot, method]
                    if is_punct(dot, '.')
                        && (is_word(method, "boxed") || is_word(method, "boxed_local")) =>
                {
                    let (before, wrapped) = wrap_last_block(receiver, wrap)?;
                    (before, wrapped, &body[receiver.len()..])
                }
                _ => return None,
            }
        }
        _ => wrap_last_block(body, wrap).map(|(before, wrapped)| (before, wrapped, &[][..]))?,
    };
    let returns_early =
        flatten(before.iter().cloned()).iter().any(|token| is_word(token, "return"));
    (!returns_early).then(|| quote!(#(#before)* #wrapped #(#after)*))
}

fn wrap_last_block<'a>(
    tokens: &'a [TokenTree],
    wrap: &dyn Fn(TokenStream, &proc_macro2::Group) -> TokenStream,
) -> Option<(&'a [TokenTree], TokenStream)> {
    let (block, before) = tokens.split_last()?;
    let keywords = if is_word(before.last()?, "move") { 2 } else { 1 };
    let (before, keywords) = before.split_at(before.len().checked_sub(keywords)?);
    let block = braces(block).filter(|_| is_word(&keywords[0], "async"))?;
    Some((before, wrap(quote!(#(#keywords)*), &block)))
}
