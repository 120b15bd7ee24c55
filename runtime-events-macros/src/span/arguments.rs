//! Moves a function's arguments into a `move` closure or async block, keeping their drop order.
//!
//! A function drops its arguments last to first, but a closure drops its captures in order of first
//! mention, so the closure mentions them in reverse. Arguments are used in place, since rebinding
//! would store them twice in a future. Two kinds are rebound inside: a pattern, and an argument
//! that looks unused (a mention alone would silence the compiler's warning). Locals drop before
//! captures, so all later arguments are then rebound too.

use std::mem;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, FnArg, Ident, Pat, PatIdent, PatType, Receiver, Signature, Type, parse_quote,
};

use super::fields::Field;
use crate::attributes::cfgs;
use crate::tokens::{flatten, hidden, is_punct, is_word, regroup};

/// Gives each argument a plain name in `signature`. Returns the statements to put before `code`.
pub(super) fn capture(signature: &mut Signature, code: &TokenStream) -> TokenStream {
    let tokens = flatten(code.clone());
    let mut bindings = TokenStream::new();
    for (index, argument) in typed(signature) {
        let must_rebind = !bindings.is_empty();
        match &*argument.pat {
            Pat::Wild(_) if !must_rebind => drop(rebind(index, argument)),
            pattern
                if !must_rebind
                    && plain(pattern).is_some_and(|name| !looks_unused(&name.ident, &tokens)) => {}
            _ => bindings.extend(rebind(index, argument)),
        }
    }
    let mentions = mention(signature.inputs.iter().rev());
    quote!(#mentions #bindings)
}

/// Like [`capture`], for the only future of an async function. If that is never polled, it must drop
/// the arguments first to last, so they are mentioned in that order, and rebound wherever the order
/// could show. Returns the statements to put before `body`.
///
/// `prologue` evaluates `fields` and then awaits, which stores every variable before it. So it comes
/// before all the bindings that it can.
pub(super) fn rebind_around(
    signature: &mut Signature,
    (prologue, fields): (&TokenStream, &[Field]),
    body: &impl ToTokens,
) -> TokenStream {
    let (read, code) = (flatten(prologue.clone()), flatten(quote!(#prologue #body)));
    let computed = fields.iter().filter(|field| !field.is_place());
    let computed = flatten(computed.flat_map(|field| field.value.clone()));
    let mut is_first_owner = signature.receiver().is_none_or(is_borrowed);
    let (mut before, mut after) = (TokenStream::new(), TokenStream::new());
    for (index, argument) in typed(signature) {
        let name = plain(&argument.pat).map(|name| name.ident.clone());
        // A capture drops after every variable, as the first argument should.
        let is_in_order = never_drops(&argument.ty) || mem::take(&mut is_first_owner);
        if is_in_order && name.as_ref().is_some_and(|name| !looks_unused(name, &code)) {
            continue;
        }
        let words = flatten(argument.pat.to_token_stream());
        let is_in = |tokens: &[TokenTree]| {
            words
                .iter()
                .any(|word| matches!(word, TokenTree::Ident(name) if is_mentioned(name, tokens)))
        };
        after.extend(rebind(index, argument));
        match name {
            _ if !is_in(&read) => {}
            // An argument that only a field reads is not unused. A borrow would store it.
            Some(name) if !is_in(&computed) => {
                let (cfgs, allow) = (cfgs(&argument.attrs), allow_underscore(&name));
                after.extend(quote!(#(#cfgs)* #allow let _ = #name;));
            }
            // The field needs a pattern's variables, or may move or change the argument.
            _ => before.extend(mem::take(&mut after)),
        }
    }
    let mentions = mention(signature.inputs.iter());
    quote!(#mentions #before #prologue #after)
}

fn is_borrowed(receiver: &Receiver) -> bool {
    receiver.to_token_stream().into_iter().any(|token| is_punct(&token, '&'))
}

/// Whether the type is visibly one without a destructor.
fn never_drops(ty: &Type) -> bool {
    const PRIMITIVES: &str =
        "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";
    match ty {
        Type::Reference(_) => true,
        Type::Array(array) => never_drops(&array.elem),
        Type::Group(group) => never_drops(&group.elem),
        Type::Path(path) => PRIMITIVES.split(' ').any(|name| path.path.is_ident(name)),
        _ => false,
    }
}

/// The arguments other than `self`, with their positions.
fn typed(signature: &mut Signature) -> impl Iterator<Item = (usize, &mut PatType)> {
    signature.inputs.iter_mut().enumerate().filter_map(|(index, argument)| {
        let FnArg::Typed(argument) = argument else { return None };
        argument.attrs = argument.attrs.iter().map(without_expectations).collect();
        Some((index, argument))
    })
}

fn plain(pattern: &Pat) -> Option<&PatIdent> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(name),
        _ => None,
    }
}

/// Gives the argument a plain name, and returns the statements that bind its pattern.
fn rebind(index: usize, PatType { attrs, pat, .. }: &mut PatType) -> TokenStream {
    let (name, binding) = match plain(pat) {
        Some(PatIdent { ident, .. }) => {
            let allow = allow_underscore(ident);
            (ident.clone(), quote!(#(#attrs)* #allow let #pat = #ident;))
        }
        None => {
            let name = hidden(&format!("argument{index}"));
            let binding = quote!(#(#attrs)* let mut #name = #name; #(#attrs)* let #pat = #name;);
            (name, binding)
        }
    };
    **pat = parse_quote!(#name);
    binding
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

/// A wrong guess only makes a future larger.
fn looks_unused(name: &Ident, tokens: &[TokenTree]) -> bool {
    !name.unraw().to_string().starts_with('_') && !is_mentioned(name, tokens)
}

/// A use inside a format string counts.
fn is_mentioned(name: &Ident, tokens: &[TokenTree]) -> bool {
    let name = name.unraw().to_string();
    let in_format_string =
        |text: &str| text.contains(&format!("{{{name}")) || text.contains(&format!("{name}$"));
    tokens.iter().any(|token| match token {
        TokenTree::Ident(ident) => ident.unraw() == name,
        other => in_format_string(&other.to_string()),
    })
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
