//! Token utilities that preserve the meaning and the source locations of the user's code.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident, PathSegment, Type};

/// Names a generated variable, which the user's code can neither see nor shadow. Hygiene does not
/// prevent a clash with a constant or a static, hence the prefix.
pub(crate) fn hidden(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// Wraps `content` in the delimiters of `like`, keeping their location and edition.
pub(crate) fn regroup(like: &Group, content: TokenStream) -> Group {
    let mut group = Group::new(like.delimiter(), content);
    group.set_span(like.span());
    group
}

/// The top-level tokens. A `$value:expr` is put in parentheses, because it loses its precedence in
/// a procedural macro: `$value * 2` could otherwise turn into `1 + 1 * 2`.
pub(crate) fn outermost(stream: TokenStream) -> Vec<TokenTree> {
    let protect = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None && has_operator(&group) => {
            Group::new(Delimiter::Parenthesis, group.stream()).into()
        }
        other => other,
    };
    stream.into_iter().map(protect).collect()
}

fn has_operator(group: &Group) -> bool {
    use Expr::{Binary, Cast, Closure, Range, Reference, Struct, Unary};
    matches!(
        syn::parse2(group.stream()),
        Ok(Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Struct(_) | Unary(_))
    )
}

/// Splits an item into its leading tokens and its last token.
pub(crate) fn split_item(item: TokenStream) -> (Vec<TokenTree>, Option<TokenTree>) {
    let mut head = outermost(item);
    match head.pop() {
        // An `$item:item` arrives in invisible delimiters.
        Some(TokenTree::Group(whole)) if head.is_empty() => split_item(whole.stream()),
        last => (head, last),
    }
}

/// Returns `token` as a brace group, looking through the invisible delimiters of a `$body:block`.
pub(crate) fn braces(token: &TokenTree) -> Option<Group> {
    let TokenTree::Group(group) = token else { return None };
    match group.delimiter() {
        Delimiter::Brace => Some(group.clone()),
        Delimiter::None => match &outermost(group.stream())[..] {
            [only] => braces(only),
            _ => None,
        },
        _ => None,
    }
}

/// Removes and returns the leading `#![..]` attributes.
pub(crate) fn take_inner_attributes(tokens: &mut Vec<TokenTree>) -> TokenStream {
    let is_attribute = |three: &&[TokenTree]| is_punct(&three[0], '#') && is_punct(&three[1], '!');
    let count = tokens.chunks_exact(3).take_while(is_attribute).count();
    tokens.drain(..count * 3).collect()
}

pub(crate) fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

pub(crate) fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

/// The tokens at every depth, without their delimiters.
pub(crate) fn flatten(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<TokenTree> {
    let leaves = |token| match token {
        TokenTree::Group(group) => flatten(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(leaves).collect()
}

pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// The file and the line of `span`, as two arguments.
pub(crate) fn location(span: Span) -> TokenStream {
    // The call needs the user's span to give the user's line, but its path needs the macro's span:
    // in the 2015 edition, `::core` would name a module of the user's crate.
    let line = quote_spanned!(span=> __line!());
    quote!(::core::file!(), { use ::core::line as __line; #line })
}

/// `#[allow(deprecated)]` for generated code that names parts of `item`. Emitted only if `item` has
/// a deprecation, since an `allow` is an error in a crate that forbids the lint.
pub(crate) fn allow_deprecated(item: TokenStream) -> Option<TokenStream> {
    let is_marked = flatten(item).iter().any(|token| is_word(token, "deprecated"));
    is_marked.then(|| quote!(#[allow(deprecated)]))
}

/// A statement that stops the `unused_braces` lint from firing on a lone expression.
pub(crate) fn no_op() -> TokenStream {
    quote!(let () = ();)
}

/// A `return` that never runs, which ties `output`, a `ReturnType`, to the type that is returned.
pub(crate) fn untaken_return(output: &impl ToTokens) -> TokenStream {
    let value = hidden("value");
    // Behind a constant, its variables take no room in an unoptimised frame.
    quote!(if false { if let ::core::option::Option::Some(#value) = #output.none() { return #value; }; };)
}
