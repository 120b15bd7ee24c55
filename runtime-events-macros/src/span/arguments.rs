//! Moves a function's arguments into a `move` closure or async block, keeping their drop order.
//!
//! A function drops its arguments last to first, but a closure drops its captures in order of first
//! mention, so the closure mentions them in reverse. Arguments are used in place, since rebinding
//! would store them twice in a future. Two kinds are rebound inside: a pattern, and an argument
//! that looks unused (a mention alone would silence the compiler's warning). Locals drop before
//! captures, so all later arguments are then rebound too.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Ident, Pat, PatType, Signature, parse_quote};

use crate::attributes::cfgs;
use crate::tokens::{flatten, hidden, is_word, regroup};

/// Gives each argument a plain name in `signature`. Returns the statements to put before `code`.
pub(super) fn capture(signature: &mut Signature, code: &TokenStream) -> TokenStream {
    let tokens = flatten(code.clone());
    let mut bindings = TokenStream::new();
    for (index, argument) in signature.inputs.iter_mut().enumerate() {
        let FnArg::Typed(PatType { attrs, pat, .. }) = argument else { continue };
        *attrs = attrs.iter().map(without_expectations).collect();
        let plain_name = hidden(&format!("argument{index}"));
        let must_rebind = !bindings.is_empty();
        match &mut **pat {
            Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => {
                if must_rebind || looks_unused(&plain.ident, &tokens) {
                    let (mutability, name) = (plain.mutability.take(), &plain.ident);
                    let allow = allow_underscore(name);
                    bindings.extend(quote!(#(#attrs)* #allow let #mutability #name = #name;));
                }
            }
            Pat::Wild(_) if !must_rebind => **pat = parse_quote!(#plain_name),
            pattern => {
                bindings.extend(
                    quote!(#(#attrs)* let mut #plain_name = #plain_name; #(#attrs)* let #pattern = #plain_name;),
                );
                *pattern = parse_quote!(#plain_name);
            }
        }
    }
    let mentions = mention(signature.inputs.iter().rev());
    quote!(#mentions #bindings)
}

/// Turns `expect` into `allow`: the attribute may be duplicated, and only one copy sees the lint.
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

/// A wrong guess only makes a future larger. A use inside a format string counts.
fn looks_unused(name: &Ident, tokens: &[TokenTree]) -> bool {
    let name = name.unraw().to_string();
    let in_format_string =
        |text: &str| text.contains(&format!("{{{name}")) || text.contains(&format!("{name}$"));
    let is_use = |token: &TokenTree| match token {
        TokenTree::Ident(ident) => ident.unraw() == name,
        other => in_format_string(&other.to_string()),
    };
    !name.starts_with('_') && !tokens.iter().any(is_use)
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

/// Emitted only where needed, since an `allow` is an error in a crate that forbids the lint.
fn allow_underscore(name: &impl ToString) -> Option<TokenStream> {
    let lints = quote!(clippy::used_underscore_binding, clippy::no_effect_underscore_binding);
    name.to_string().starts_with('_').then(|| quote!(#[allow(#lints)]))
}
