//! Finds the functions in a module, an impl block or a trait. All other tokens stay as they are.

mod function;

pub(crate) use function::Function;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Ident, Item, Token, Visibility, token};

use crate::tokens::{braces, last_segment, outermost, regroup, split_item};

pub(crate) enum Member {
    Function(Box<Function>),
    Block(Block),
    Other(TokenStream),
}

/// An impl block, a trait or an inline module.
pub(crate) struct Block {
    pub(crate) attributes: Vec<Attribute>,
    head: TokenStream,
    /// The name of the type, trait or module, if it has one.
    pub(crate) name: Option<Ident>,
    pub(crate) is_module: bool,
    content: Group,
}

impl Block {
    pub(crate) fn of(item: TokenStream) -> Option<Self> {
        let (head, last) = split_item(item);
        syn::parse2(quote!(#(#head)* #last)).ok()
    }

    pub(crate) fn members(&self) -> Vec<Member> {
        members(self.content.stream())
    }

    pub(crate) fn with_content(&self, content: TokenStream) -> TokenStream {
        let (Self { attributes, head, .. }, content) = (self, regroup(&self.content, content));
        quote!(#(#attributes)* #head #content)
    }
}

impl Parse for Block {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let attributes = Attribute::parse_outer(input)?;
        let ahead = input.fork();
        ahead.parse::<Visibility>()?;
        ahead.parse::<Option<Token![default]>>()?;
        ahead.parse::<Option<Token![unsafe]>>()?;
        if !(ahead.peek(Token![impl]) || ahead.peek(Token![trait]) || ahead.peek(Token![mod])) {
            return Err(input.error("expected a block"));
        }
        let mut head = TokenStream::new();
        while !input.peek(Token![;]) {
            let token: TokenTree = input.parse()?;
            // Earlier braces may be a const argument, as in `impl Buffer<{ N + 1 }>`.
            let found = braces(&token).and_then(|content| match syn::parse2(quote!(#head {})) {
                Ok(Item::Impl(item)) => {
                    let name = last_segment(&item.self_ty).map(|last| last.ident.clone());
                    Some((content, name, false))
                }
                Ok(Item::Trait(item)) => Some((content, Some(item.ident), false)),
                Ok(Item::Mod(item)) => Some((content, Some(item.ident), true)),
                _ => None,
            });
            if let Some((content, name, is_module)) = found {
                return Ok(Self { attributes, head, name, is_module, content });
            }
            head.extend([token]);
        }
        Err(input.error("expected a body"))
    }
}

impl ToTokens for Block {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.with_content(self.content.stream()));
    }
}

impl ToTokens for Member {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Function(function) => function.to_tokens(tokens),
            Self::Block(block) => block.to_tokens(tokens),
            Self::Other(other) => other.to_tokens(tokens),
        }
    }
}

pub(crate) fn members(content: TokenStream) -> Vec<Member> {
    let parser = |input: ParseStream<'_>| {
        let mut members = Vec::new();
        while !input.is_empty() {
            members.push(next_member(input)?);
        }
        Ok(members)
    };
    let tokens = outermost(content.clone()).into_iter().collect();
    parser.parse2(tokens).unwrap_or_else(|_| vec![Member::Other(content)])
}

fn next_member(input: ParseStream<'_>) -> syn::Result<Member> {
    if let Some(function) = attempt(input) {
        return Ok(Member::Function(function));
    }
    // An `$item:item` arrives in invisible delimiters, and must stay whole.
    if input
        .cursor()
        .group(Delimiter::None)
        .is_some_and(|(inside, ..)| syn::parse2::<Visibility>(inside.token_stream()).is_err())
    {
        let whole = input.parse::<TokenTree>()?.into_token_stream();
        return Ok(Block::of(whole.clone()).map_or(Member::Other(whole), Member::Block));
    }
    if let Some(block) = attempt(input) {
        return Ok(Member::Block(block));
    }
    // Skipping one attribute at a time would parse a long doc comment again for each line.
    if input.peek(Token![#]) && input.peek2(token::Bracket) {
        let attributes = Attribute::parse_outer(input)?;
        return Ok(Member::Other(quote!(#(#attributes)*)));
    }
    Ok(Member::Other(input.parse::<TokenTree>()?.into()))
}

fn attempt<T: Parse>(input: ParseStream<'_>) -> Option<T> {
    let ahead = input.fork();
    ahead.parse().ok().inspect(|_| input.advance_to(&ahead))
}
