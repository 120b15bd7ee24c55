//! Checks that a span's options suit the item that they are applied to.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, TraitItemFn, Type};

use super::probe::Probe;
use super::returned_future::ReturnedFuture;
use super::returns;
use crate::errors::Errors;
use crate::items::{Block, Function};
use crate::options::Options;
use crate::tokens::{is_word, outermost};

/// Reports and removes `skip(..)` and `skip_all`, which users of `tracing` write from habit.
pub(super) fn reject_tracing_skips(arguments: &mut Vec<TokenStream>, errors: &mut Errors) {
    let is_skip = |argument: &TokenStream| match &outermost(argument.clone())[..] {
        [keyword] => is_word(keyword, "skip_all"),
        [keyword, TokenTree::Group(_)] => is_word(keyword, "skip"),
        _ => false,
    };
    let message = "an argument is recorded only when `fields(..)` names it; remove this option";
    arguments.iter().filter(|argument| is_skip(argument)).for_each(|skip| errors.at(skip, message));
    arguments.retain(|argument| !is_skip(argument));
}

pub(super) fn function(function: &Function, probe: &Probe, errors: &mut Errors) {
    let is_async = function.signature.asyncness.is_some();
    let future = probe.future.as_ref().filter(|_| !is_async);
    if let Some(constness) = function.signature.constness {
        let fix = "remove `const`, or put `#[span]` on its caller";
        errors.at(constness, format!("a `const fn` cannot record a span; {fix}"));
    } else if let (Some(future), None) = (future, function.return_type()) {
        errors.at(future, "this function does not return a future; remove `future`");
    } else if let (Some(err), None) = (&probe.outcome.err, function.return_type()) {
        errors.at(&err.keyword, "`err` needs a function that returns a `Result`; remove `err`");
    } else if let (Some(ret), None | Some(Type::Never(_))) =
        (&probe.outcome.ret, function.return_type())
    {
        errors.at(&ret.keyword, "this function does not return a value; remove `ret`");
    } else if let (Some(option), false) = (future.or(probe.outcome.keyword()), is_async) {
        if future.is_some() || function.return_type().and_then(ReturnedFuture::of_type).is_some() {
            if let Some(early_return) = returns::unwrappable(function) {
                errors.at(early_return, format!("under `#[track_caller]`, a future that is returned early cannot be timed; make it the function's last expression, or remove `{option}`"));
            }
        } else if let Some(early_return) =
            probe.outcome.err.as_ref().and_then(|_| returns::uninspectable(function))
        {
            errors.at(early_return, "under `#[track_caller]`, `err` cannot inspect a `return` inside a macro, and would record it as a failure; move the `return` out of the macro, or remove `err`");
        }
    }
}

/// Rejects the options that make no sense on a whole impl block, trait or module.
pub(super) fn block_options(block: &Block, options: &Options, errors: &mut Errors) {
    let member = if block.is_module { "function" } else { "method" };
    let advice = format!("applies to a single function; put it in a `#[span(..)]` on the {member}");
    if let Some(name) = &options.name {
        errors.at(name, format!("a name {advice}"));
    }
    let single = ["fields", "future", "ret", "tag"];
    for keyword in single.into_iter().filter_map(|option| options.keyword(option)) {
        errors.at(keyword, format!("`{keyword}` {advice}"));
    }
}

/// Reports an item that cannot take `#[span]`. Syntax errors in a function are left to the compiler.
pub(super) fn unsupported_item(item: TokenStream, errors: &mut Errors) {
    let is_function = item.clone().into_iter().any(|token| is_word(&token, "fn"));
    if let Ok(TraitItemFn { semi_token: Some(semicolon), .. }) = syn::parse2(item.clone()) {
        errors.at(semicolon, "`#[span]` needs a body to time; put it on the implementations");
    } else if let Ok(Item::Mod(module)) = syn::parse2(item.clone()) {
        errors.at(module.semi, "`#[span]` cannot see the file of a module; write the module inline, as `mod name { .. }`, or put `#[span]` on the items in its file");
    } else if !is_function || syn::parse2::<Item>(item).is_ok() {
        errors.at_call_site("`#[span]` goes on a function, an impl block, a trait or an inline module; to declare a span as a type, write `#[event(\"name\", span)]`");
    }
}
