//! `#[span]`, `scope!`, `spanned!` and `record!`. Each parses its input, validates it, then expands it.

mod arguments;
mod async_fn;
mod blocks;
mod expand;
mod fields;
mod outcome;
mod probe;
mod returned_future;
mod returns;
mod tag;
mod validate;

pub(crate) use tag::{SpanTag, declare_tags};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use self::probe::Probe;
use crate::errors::Errors;
use crate::items::{Block, Function};
use crate::options::{Grammar, Options, split};
use crate::tokens::{flatten, hidden, is_punct, is_word, outermost};

const SPAN: Grammar = Grammar {
    form: "#[span({})]",
    takes_name: true,
    options: &[
        "fields(..)",
        "err",
        "err(..)",
        "ret",
        "ret(..)",
        "tag = Name",
        "disabled",
        "future",
        "skip",
    ],
};
const SCOPE: Grammar =
    Grammar { form: "scope!({})", takes_name: true, options: &["fields(..)", "disabled"] };
const SPANNED: Grammar = Grammar {
    form: "spanned!({}, future)",
    takes_name: true,
    options: &["fields(..)", "err", "err(..)", "ret", "ret(..)", "disabled"],
};
const RECORD: Grammar = Grammar { form: "record!({})", takes_name: false, options: &[] };

pub(crate) fn span(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut arguments = split(arguments);
    validate::reject_tracing_skips(&mut arguments, &mut errors);
    let options = Options::parse(arguments, &SPAN, &mut errors);
    let (mut probe, mut tag_items) = (Probe::new(&options, &mut errors), None);
    let expanded = if options.keyword("skip").is_some() {
        None
    } else if let Ok(function) = syn::parse2(item.clone()) {
        validate::function(&function, &probe, &mut errors);
        if let Some(tag) = tag_beside(&function, &options, &probe, &mut errors) {
            (probe.name, tag_items) = (Some(tag.name), Some(tag.items));
        }
        errors.is_empty().then(|| expand::function(function, probe))
    } else if let Some(block) = Block::of(item.clone()) {
        validate::block_options(&block, &options, &mut errors);
        Some(blocks::expand(&block, &probe))
    } else {
        validate::unsupported_item(item.clone(), &mut errors);
        None
    };
    // After an error the item is left unchanged, so that code which uses it compiles.
    let item = expanded.filter(|_| errors.is_empty()).unwrap_or(item);
    quote!(#errors #item #tag_items)
}

fn tag_beside(
    function: &Function,
    options: &Options,
    probe: &Probe,
    errors: &mut Errors,
) -> Option<SpanTag> {
    let keyword = options.keyword("tag")?;
    let signature = flatten(function.signature.to_token_stream());
    if signature.iter().any(|token| is_word(token, "Self"))
        || function.signature.receiver().is_some()
    {
        errors.at(keyword, "a type cannot be declared beside a method; put the impl block in an `#[events]` module, which declares it");
        return None;
    }
    let visibility = function.visibility.to_token_stream();
    let place = tag::Place { visibility, owner: None, cfgs: Vec::new() };
    SpanTag::new(&function.signature, options, probe, place, errors)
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

pub(crate) fn record(arguments: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let is_option = |argument: &TokenStream| matches!(&outermost(argument.clone())[..], [word, equals, ..] if is_word(word, "crate") && is_punct(equals, '='));
    let (options, list): (Vec<_>, Vec<_>) = split(arguments).into_iter().partition(is_option);
    let private = Options::parse(options, &RECORD, &mut errors).krate.private();
    if list.is_empty() {
        errors.at_call_site("`record!` needs a field; write `record!(rows = 41)`");
    }
    let (fields, target) = (fields::parse(quote!(#(#list),*), &mut errors), hidden("target"));
    let fields = fields::expand(&fields, &private);
    let add = |site| {
        quote! {
            if let ::core::option::Option::Some(#target) = #private::Target::innermost() {
                #private::add_fields(#site, #target, #fields);
            }
        }
    };
    let statement = fields::if_enabled(add, &private);
    quote!({ #errors #statement })
}

fn named_probe(arguments: Vec<TokenStream>, grammar: &Grammar, errors: &mut Errors) -> Probe {
    let options = Options::parse(arguments, grammar, errors);
    if options.name.is_none() && !options.has_name_error {
        let fix = grammar.show("\"startup\"");
        errors.at_call_site(format!("the span needs a name; write `{fix}`"));
    }
    Probe::new(&options, errors)
}
