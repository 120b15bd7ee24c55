//! Moves a function's arguments into a `move` closure or async block, keeping their order of dropping.
//!
//! A function drops its arguments last to first; a closure drops its captures in the order in which
//! it first names them. So they are named backwards. They are used where they lie, since binding
//! them anew would store them twice in a future. Only a pattern has to be bound inside, and with it
//! all later arguments, as locals drop before captures. So is an argument that looks unused: naming it
//! counts as a use, and would silence the compiler's warning.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Ident, Pat, PatType, Signature, parse_quote};

use crate::attributes::cfgs;
use crate::tokens::{flatten, hidden, is_word, regroup};

/// Gives each argument a plain name in `signature`. Returns the statements that open the closure,
/// in which `code` follows.
pub(super) fn capture(signature: &mut Signature, code: &TokenStream) -> TokenStream {
    let words = flatten(code.clone());
    let mut bindings = TokenStream::new();
    for (index, argument) in signature.inputs.iter_mut().enumerate() {
        let FnArg::Typed(PatType { attrs, pat, .. }) = argument else { continue };
        *attrs = attrs.iter().map(without_expectations).collect();
        let own = hidden(&format!("argument{index}"));
        let is_binding = !bindings.is_empty();
        match &mut **pat {
            Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => {
                if is_binding || looks_unused(&plain.ident, &words) {
                    let (mutability, name) = (plain.mutability.take(), &plain.ident);
                    let allow = allow_underscore(name);
                    bindings.extend(quote!(#(#attrs)* #allow let #mutability #name = #name;));
                }
            }
            Pat::Wild(_) if !is_binding => **pat = parse_quote!(#own),
            pattern => {
                bindings.extend(
                    quote!(#(#attrs)* let mut #own = #own; #(#attrs)* let #pattern = #own;),
                );
                *pattern = parse_quote!(#own);
            }
        }
    }
    let mentions = mention(signature.inputs.iter().rev());
    quote!(#mentions #bindings)
}

/// `allow` for `expect`. An argument's attributes may be repeated, and only one copy sees the lint.
fn without_expectations(attribute: &Attribute) -> Attribute {
    fn relaxed(tokens: TokenStream) -> TokenStream {
        let relax = |token| match token {
            TokenTree::Group(group) => regroup(&group, relaxed(group.stream())).into(),
            word if is_word(&word, "expect") => Ident::new("allow", Span::call_site()).into(),
            other => other,
        };
        tokens.into_iter().map::<TokenTree, _>(relax).collect()
    }
    let meta = relaxed(attribute.meta.to_token_stream());
    parse_quote!(#[#meta])
}

/// A wrong guess costs only room in a future. A format string may hold the name.
fn looks_unused(name: &Ident, words: &[TokenTree]) -> bool {
    let name = name.unraw().to_string();
    let is_use = |word: &TokenTree| match word {
        TokenTree::Ident(ident) => ident.unraw() == name,
        other => [format!("{{{name}"), format!("{name}$")]
            .iter()
            .any(|it| other.to_string().contains(it)),
    };
    !name.starts_with('_') && !words.iter().any(is_use)
}

/// Statements that make a `move` closure capture these arguments, whole and in this order.
pub(super) fn mention<'a>(arguments: impl Iterator<Item = &'a FnArg>) -> TokenStream {
    let statement = |argument: &FnArg| {
        let (attributes, name) = match argument {
            FnArg::Receiver(receiver) => (&receiver.attrs, receiver.self_token.to_token_stream()),
            FnArg::Typed(PatType { attrs, pat, .. }) => match &**pat {
                Pat::Ident(plain) => (attrs, plain.ident.to_token_stream()),
                _ => return None,
            },
        };
        let (cfgs, allow) = (cfgs(attributes), allow_underscore(&name));
        Some(quote!(#(#cfgs)* #allow let _ = &#name;))
    };
    arguments.filter_map(statement).collect()
}

/// Only where needed, since an `allow` is an error in a crate that forbids the lint.
fn allow_underscore(name: &impl ToString) -> Option<TokenStream> {
    let lints = quote!(clippy::used_underscore_binding, clippy::no_effect_underscore_binding);
    name.to_string().starts_with('_').then(|| quote!(#[allow(#lints)]))
}
