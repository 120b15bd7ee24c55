//! `#[span]`, `scope!` and `spanned!`: what each accepts, and where it may stand.

mod arguments;
mod expand;
mod fields;
mod function;
mod probe;
mod returned_future;
mod returns;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Item, TraitItemFn, Type};

use self::function::Function;
use self::probe::Probe;
use self::returned_future::{Returned, last_segment};
use crate::attributes::{Conditional, named};
use crate::errors::Errors;
use crate::options::{Grammar, Options, split};
use crate::tokens::{braces, hidden, is_word, outermost, regroup, split_item};

const SPAN: Grammar = Grammar {
    form: "#[span({})]",
    takes_name: true,
    options: &["fields(..)", "err", "future", "skip"],
};
const SCOPE: Grammar = Grammar { form: "scope!({})", takes_name: true, options: &["fields(..)"] };
const SPANNED: Grammar =
    Grammar { form: "spanned!({}, future)", takes_name: true, options: &["fields(..)", "err"] };

pub(crate) fn span(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let (skips, arguments): (Vec<_>, _) = split(arguments).into_iter().partition(skips_arguments);
    for skip in skips {
        errors.at(
            skip,
            "an argument is recorded only when `fields(..)` names it; remove this option",
        );
    }
    let options = Options::parse(arguments, &SPAN, &mut errors);
    let probe = Probe::new(&options, &mut errors);
    let expanded = match syn::parse2(item.clone()) {
        _ if options.word("skip").is_some() => None,
        Ok(function) => errors.keep(one_function(function, probe, &options)),
        Err(_) => all_methods(item.clone(), &probe, &options, &mut errors),
    };
    // After a mistake the item stays as it was, so that its users compile.
    let item = expanded.filter(|_| errors.is_empty()).unwrap_or(item);
    quote!(#errors #item)
}

/// Whether this is `skip(..)` or `skip_all`, which users of `tracing` write from habit.
fn skips_arguments(option: &TokenStream) -> bool {
    match &outermost(option.clone())[..] {
        [word] => is_word(word, "skip_all"),
        [word, TokenTree::Group(_)] => is_word(word, "skip"),
        _ => false,
    }
}

pub(crate) fn scope(arguments: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let guard = named_probe(split(arguments), &SCOPE, &mut errors).guard();
    quote!({ #errors #guard })
}

pub(crate) fn spanned(arguments: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut arguments = split(arguments);
    let Some(future) = arguments.pop().filter(|_| !arguments.is_empty()) else {
        let message =
            "`spanned!` takes a name and a future; write `spanned!(\"db.query\", future)`";
        return syn::Error::new(Span::call_site(), message).into_compile_error();
    };
    let probe = named_probe(arguments, &SPANNED, &mut errors);
    // A statement of its own, so that the fields' borrows end before the future is made.
    let (name, timing) = (hidden("timing"), probe.timing());
    probe.wrap(&quote!({ #errors let #name = #timing; #name }), &future)
}

fn named_probe(arguments: Vec<TokenStream>, grammar: &Grammar, errors: &mut Errors) -> Probe {
    let options = Options::parse(arguments, grammar, errors);
    if options.name.is_none() && !options.has_bad_name {
        let message = format!("the span needs a name; write `{}`", grammar.show("\"startup\""));
        errors.push(syn::Error::new(Span::call_site(), message));
    }
    Probe::new(&options, errors)
}

fn one_function(
    function: Function,
    mut probe: Probe,
    options: &Options,
) -> syn::Result<TokenStream> {
    let signature = &function.signature;
    if let Some(constness) = signature.constness {
        let message =
            "a `const fn` cannot record a span; remove `const`, or put `#[span]` on its caller";
        return Err(syn::Error::new_spanned(constness, message));
    }
    let mut returned = returned_future(&function).map(|(returned, _)| returned);
    if let (Some(future), None) = (options.word("future"), signature.asyncness) {
        returned = match function.return_type() {
            Some(Type::ImplTrait(_)) => Some(Returned::Opaque),
            Some(_) => Some(Returned::Boxed),
            None => {
                let message = "this function returns no future; remove `future`";
                return Err(syn::Error::new_spanned(future, message));
            }
        };
    }
    if let (Some(err), None) = (&probe.err, function.return_type()) {
        let message = "`err` needs a function that returns a `Result`; remove `err`";
        return Err(syn::Error::new_spanned(err, message));
    }
    if signature.asyncness.is_none() {
        let is_future = function.return_type().and_then(Returned::of).is_some();
        if returned.is_some() || (is_future && probe.err.is_some()) {
            if let Some(exit) = unwrapped_return(&function) {
                let message = "under `#[track_caller]`, only a future that is the last expression can be timed; make this one the last expression, or remove the option";
                return Err(syn::Error::new_spanned(exit, message));
            }
        } else if let Some(exit) = probe.err.as_ref().and_then(|_| unjudged_return(&function)) {
            let message = "under `#[track_caller]`, `err` takes a `return` inside a macro for an `Err`; move it out of the macro, or remove the option";
            return Err(syn::Error::new_spanned(exit, message));
        }
    }
    probe.location = signature.ident.span();
    Ok(expand::expand(function, &probe, returned))
}

fn returned_future(function: &Function) -> Option<(Returned, Option<&Type>)> {
    let can_wrap = function.signature.asyncness.is_none() && unwrapped_return(function).is_none();
    function.return_type().filter(|_| can_wrap).and_then(Returned::of)
}

/// A `return` whose future would escape the wrapper.
fn unwrapped_return(function: &Function) -> Option<TokenTree> {
    function.has_attribute("track_caller").then(|| returns::other_than_err(&function.body))?
}

/// A `return` that `err` would misjudge.
fn unjudged_return(function: &Function) -> Option<TokenTree> {
    function
        .has_attribute("track_caller")
        .then(|| returns::other_than_err_in_macro(&function.body))?
}

fn all_methods(
    item: TokenStream,
    probe: &Probe,
    options: &Options,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let (head, last) = split_item(item.clone());
    let members = last.as_ref().and_then(braces);
    let emptied = syn::parse2(quote!(#(#head)* {}));
    let (Some(members), Ok(Item::Impl(_) | Item::Trait(_))) = (members, emptied) else {
        errors.push(misplaced(item)?);
        return None;
    };
    let for_one = "belongs to one function; put it in a `#[span(..)]` on the method";
    if let Some(name) = &options.name {
        errors.at(name, format!("a name {for_one}"));
    }
    for word in ["fields", "future"].into_iter().filter_map(|option| options.word(option)) {
        errors.at(word, format!("`{word}` {for_one}"));
    }
    if !errors.is_empty() {
        return None;
    }
    let members = errors.keep(each_method(&members, probe, options))?;
    Some(quote!(#(#head)* #members))
}

/// `None` for what does not parse: the compiler says why.
fn misplaced(item: TokenStream) -> Option<syn::Error> {
    if let Ok(TraitItemFn { semi_token: Some(semicolon), .. }) = syn::parse2(item.clone()) {
        let message = "`#[span]` needs a body to time; put it on the implementations";
        return Some(syn::Error::new_spanned(semicolon, message));
    }
    let message = "`#[span]` goes on a function, an impl block or a trait; to declare a span as a type, write `#[event(\"name\", span)]`";
    let is_function = item.clone().into_iter().any(|token| is_word(&token, "fn"));
    (!is_function || syn::parse2::<Item>(item).is_ok())
        .then(|| syn::Error::new(Span::call_site(), message))
}

fn each_method(members: &Group, probe: &Probe, options: &Options) -> syn::Result<Group> {
    let parser = |input: ParseStream<'_>| {
        let mut output = TokenStream::new();
        while !input.is_empty() {
            if input.fork().parse::<Function>().is_err() {
                input.parse::<TokenTree>()?.to_tokens(&mut output);
                continue;
            }
            output.extend(one_method(input.parse()?, probe, options)?);
        }
        Ok(output)
    };
    Ok(regroup(members, parser.parse2(outermost(members.stream()).into_iter().collect())?))
}

/// A method with a `#[span]` of its own is left to that.
fn one_method(method: Function, probe: &Probe, options: &Options) -> syn::Result<TokenStream> {
    let untouched = method.with_body(method.body.iter().cloned().collect::<TokenStream>());
    let can_take_it = method.signature.constness.is_none() && !method.is_naked();
    let own: Option<Vec<_>> =
        named(&method.attributes, "span").iter().map(Conditional::condition).collect();
    let Some(conditions) = own.filter(|_| can_take_it) else { return Ok(untouched) };
    let err = probe.err.clone().filter(|_| returns_result(&method));
    let timed = one_function(method, probe.with_err(err), options)?;
    if conditions.is_empty() {
        return Ok(timed);
    }
    let has_its_own = quote!(any(#(#conditions),*));
    Ok(quote!(#[cfg(#has_its_own)] #untouched #[cfg(not(#has_its_own))] #timed))
}

fn returns_result(method: &Function) -> bool {
    let result = returned_future(method).map_or(method.return_type(), |(_, output)| output);
    let is_result = result.and_then(last_segment).is_some_and(|it| it.ident == "Result");
    is_result && unjudged_return(method).is_none()
}
