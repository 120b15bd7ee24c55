//! Handles `return` under `#[track_caller]`, where the body cannot run in a closure.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item};

use crate::items::Function;
use crate::tokens::{flatten, is_punct, is_word};

/// Passes the value of each of the body's own `return`s through `wrap`, except inside macro calls.
pub(super) fn rewrite(body: &mut Vec<TokenTree>, wrap: &dyn Fn(TokenStream) -> TokenStream) {
    // Leave syntax errors for the compiler to report.
    let Ok(mut statements) = Block::parse_within.parse2(body.iter().cloned().collect()) else {
        return;
    };
    statements.iter_mut().for_each(|statement| Rewriter(wrap).visit_stmt_mut(statement));
    *body = quote!(#(#statements)*).into_iter().collect();
}

struct Rewriter<'a>(&'a dyn Fn(TokenStream) -> TokenStream);

impl VisitMut for Rewriter<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if !matches!(expression, Expr::Closure(_) | Expr::Async(_)) {
            visit_mut::visit_expr_mut(self, expression);
        }
        if let Expr::Return(syn::ExprReturn { expr: Some(value), .. }) = expression {
            **value = Expr::Verbatim(self.0(value.to_token_stream()));
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// The first `return` whose future would bypass the span's wrapper.
pub(super) fn unwrappable(function: &Function) -> Option<TokenTree> {
    function.has_attribute("track_caller").then(|| other_than_err(&function.body))?
}

/// The first `return` that [`rewrite`] cannot reach and that `err` could wrongly record as failed.
pub(super) fn uninspectable(function: &Function) -> Option<TokenTree> {
    function.has_attribute("track_caller").then(|| other_than_err_in_macro(&function.body))?
}

/// The first `return` that is not literally `return Err(..)`.
fn other_than_err(tokens: &[TokenTree]) -> Option<TokenTree> {
    let tokens = flatten(tokens.iter().cloned());
    let is_other = |at: &usize| {
        is_word(&tokens[*at], "return")
            && !tokens.get(at + 1).is_some_and(|next| is_word(next, "Err"))
    };
    (0..tokens.len()).find(is_other).map(|at| tokens[at].clone())
}

fn other_than_err_in_macro(tokens: &[TokenTree]) -> Option<TokenTree> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        let TokenTree::Group(group) = token else { return None };
        let inside = Vec::from_iter(group.stream());
        match &tokens[..at] {
            [.., TokenTree::Ident(_), bang] if is_punct(bang, '!') => other_than_err(&inside),
            _ => other_than_err_in_macro(&inside),
        }
    })
}
