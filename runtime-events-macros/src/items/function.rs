//! A function whose body is not parsed: it may be unfinished, and the compiler reports that best.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, MetaList, ReturnType, Signature, Stmt, Token, Type, Visibility, parse_quote};

use crate::attributes::named;
use crate::tokens::{braces, no_op, outermost, regroup, take_inner_attributes, untaken_return};

pub(crate) struct Function {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    default: Option<Token![default]>,
    pub(crate) signature: Signature,
    braces: Group,
    inner_attributes: TokenStream,
    /// The tokens after the inner attributes.
    pub(crate) body: Vec<TokenTree>,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let attributes = Attribute::parse_outer(input)?;
        let (visibility, default, signature) = (input.parse()?, input.parse()?, input.parse()?);
        let braces = braces(&input.parse()?).ok_or_else(|| input.error("expected a body"))?;
        let mut body = outermost(braces.stream());
        let inner_attributes = take_inner_attributes(&mut body);
        Ok(Self { attributes, visibility, default, signature, braces, inner_attributes, body })
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.with_body(self.body.iter().cloned().collect::<TokenStream>()));
    }
}

impl Function {
    /// Whether the function has the attribute, directly or through a `cfg_attr`.
    pub(crate) fn has_attribute(&self, name: &str) -> bool {
        !named(&self.attributes, name).is_empty()
    }

    /// Whether the function is `#[unsafe(naked)]`, and so may contain only assembly.
    pub(crate) fn is_naked(&self) -> bool {
        let is_naked = |list: &MetaList| list.tokens.to_string() == "naked";
        let wrappers = named(&self.attributes, "unsafe");
        wrappers.iter().any(|wrapper| wrapper.meta.require_list().is_ok_and(is_naked))
    }

    pub(crate) fn return_type(&self) -> Option<&Type> {
        let ReturnType::Type(_, ty) = &self.signature.output else { return None };
        let mut ty = &**ty;
        loop {
            ty = match ty {
                Type::Group(group) => &group.elem,
                Type::Paren(parens) => &parens.elem,
                _ => return Some(ty),
            };
        }
    }

    /// The statement that an async block starts with, so that it returns what this function does.
    /// Such a block takes its type from its first `return`, and coerces later ones to it.
    pub(crate) fn output_hint(&self, private: &TokenStream) -> TokenStream {
        let mut output = match self.return_type() {
            // Nothing coerces to `!`, and the hint would be unreachable code.
            Some(Type::Never(_)) => return no_op(),
            Some(output) => output.clone(),
            None => parse_quote!(()),
        };
        InferOpaqueTypes.visit_type_mut(&mut output);
        untaken_return(&quote!(#private::ReturnType::<#output>::unknown()))
    }

    /// `statements` followed by the body, without enclosing braces.
    pub(crate) fn body_after(&self, statements: &TokenStream) -> TokenStream {
        let body: TokenStream = self.body.iter().cloned().collect();
        let starts_with_item = |input: ParseStream<'_>| {
            let first = input.parse();
            input.parse::<TokenStream>().map(|_| matches!(first, Ok(Stmt::Item(_))))
        };
        let is_unfinished = matches!(self.body.last(), Some(TokenTree::Punct(last)) if !";?>".contains(last.as_char()));
        if is_unfinished && self.inner_attributes.is_empty() {
            // The compiler has reported this at the closing brace. Keep it, to avoid a second error.
            let braces = &self.braces;
            quote!(#statements #braces)
        } else if starts_with_item.parse2(body.clone()).unwrap_or(false) {
            // Clippy warns of an item after a statement. Other bodies get no braces, since rustc
            // warns of braces around a lone expression.
            let block = regroup(&self.braces, body);
            quote!(#statements #block)
        } else {
            quote!(#statements #body)
        }
    }

    /// [`Self::body_after`] in the user's braces, whose edition decides when temporaries drop.
    pub(crate) fn block_after(&self, statements: &TokenStream) -> Group {
        regroup(&self.braces, self.body_after(statements))
    }

    pub(crate) fn with_body(&self, body: impl ToTokens) -> TokenStream {
        let Self { attributes, visibility, default, signature, inner_attributes, .. } = self;
        let block = regroup(&self.braces, quote!(#inner_attributes #body));
        quote!(#(#attributes)* #visibility #default #signature #block)
    }
}

/// Replaces each `impl Trait`, which cannot be written inside a body.
struct InferOpaqueTypes;

impl VisitMut for InferOpaqueTypes {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => *ty = parse_quote!(_),
            Type::Paren(parens) if matches!(*parens.elem, Type::ImplTrait(_)) => {
                *ty = parse_quote!(_)
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    // Constants in a type are left as they are, and visiting them slows the build of this crate.
    fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
}
