//! The `return`s of a body that has to run in place, where no closure catches them.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item};

use crate::tokens::{flatten, is_punct, is_word};

/// Passes the value of each of the body's own `return`s through `wrap`, unless a macro holds it.
pub(super) fn rewrite(body: &mut Vec<TokenTree>, wrap: &dyn Fn(TokenStream) -> TokenStream) {
    // What does not parse is the compiler's to report.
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

/// The first `return` that is not plainly `return Err(..)`.
pub(super) fn other_than_err(tokens: &[TokenTree]) -> Option<TokenTree> {
    let words = flatten(tokens.iter().cloned());
    let is_other = |at: &usize| {
        is_word(&words[*at], "return")
            && !words.get(at + 1).is_some_and(|next| is_word(next, "Err"))
    };
    (0..words.len()).find(is_other).map(|at| words[at].clone())
}

/// Likewise, among those that [`rewrite`] cannot reach.
pub(super) fn other_than_err_in_macro(tokens: &[TokenTree]) -> Option<TokenTree> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        let TokenTree::Group(group) = token else { return None };
        let inside = Vec::from_iter(group.stream());
        match &tokens[..at] {
            [.., TokenTree::Ident(_), bang] if is_punct(bang, '!') => other_than_err(&inside),
            _ => other_than_err_in_macro(&inside),
        }
    })
}
