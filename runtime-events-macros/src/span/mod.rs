//! `#[span]`, `scope!` and `spanned!`. Each parses its input, validates it, then expands it.

mod arguments;
mod expand;
mod fields;
mod function;
mod methods;
mod probe;
mod returned_future;
mod returns;
mod validate;

use proc_macro2::TokenStream;
use quote::quote;

use self::probe::Probe;
use crate::errors::Errors;
use crate::options::{Grammar, Options, split};
use crate::tokens::hidden;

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
    let mut arguments = split(arguments);
    validate::reject_tracing_skips(&mut arguments, &mut errors);
    let options = Options::parse(arguments, &SPAN, &mut errors);
    let probe = Probe::new(&options, &mut errors);
    let expanded = if options.keyword("skip").is_some() {
        None
    } else if let Ok(function) = syn::parse2(item.clone()) {
        validate::function(&function, &probe, &mut errors);
        errors.is_empty().then(|| expand::function(function, probe))
    } else if let Some((head, members)) = methods::parse_block(item.clone()) {
        validate::block_options(&options, &mut errors);
        errors.keep(methods::expand(&members, &probe)).map(|members| quote!(#(#head)* #members))
    } else {
        validate::unsupported_item(item.clone(), &mut errors);
        None
    };
    // After an error the item is left unchanged, so that code which uses it compiles.
    let item = expanded.filter(|_| errors.is_empty()).unwrap_or(item);
    quote!(#errors #item)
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
        errors.at_call_site(
            "`spanned!` takes a name and a future; write `spanned!(\"db.query\", future)`",
        );
        return quote!(#errors);
    };
    let probe = named_probe(arguments, &SPANNED, &mut errors);
    // A separate statement, so that the fields' borrows end before the future is created.
    let (name, timing) = (hidden("timing"), probe.timing());
    probe.wrap(&quote!({ #errors let #name = #timing; #name }), &future)
}

fn named_probe(arguments: Vec<TokenStream>, grammar: &Grammar, errors: &mut Errors) -> Probe {
    let options = Options::parse(arguments, grammar, errors);
    if options.name.is_none() && !options.has_name_error {
        let fix = grammar.show("\"startup\"");
        errors.at_call_site(format!("the span needs a name; write `{fix}`"));
    }
    Probe::new(&options, errors)
}
