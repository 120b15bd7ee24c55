//! `#[main]`: builds a tokio runtime as `#[tokio::main]` does, instruments it and starts recording.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident, LitInt, LitStr};

use crate::errors::Errors;
use crate::items::Function;
use crate::options::{CratePath, Grammar, Options, split};
use crate::tokens::hidden;

const MAIN: Grammar = Grammar {
    form: "#[runtime_events::main({})]",
    takes_name: false,
    options: &[
        "flavor = \"..\"",
        "worker_threads = 4",
        "start_paused = true",
        "unhandled_panic = \"..\"",
        "name = \"..\"",
        "runtime_events = path",
    ],
};
const FLAVORS: [&str; 3] = ["multi_thread", "current_thread", "local"];

pub(crate) fn main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(split(arguments), &MAIN, &mut errors);
    let function = syn::parse2::<Function>(item.clone()).ok();
    let Some(mut function) = function.filter(|function| function.signature.asyncness.is_some())
    else {
        errors.at_call_site("`#[runtime_events::main]` goes on an `async fn`; in any other `main`, call `runtime_events::start()`");
        return quote!(#errors #item);
    };
    let private =
        options.value_of::<CratePath>("runtime_events", &mut errors).unwrap_or_default().private();
    // As in `#[tokio::main]`, `crate` is the path of tokio.
    let tokio = match options.keyword("crate") {
        Some(_) => options.krate.to_token_stream(),
        None => quote!(#private::tokio),
    };
    let flavor = choice("flavor", &FLAVORS, &options, &mut errors).unwrap_or(FLAVORS[0]);
    let settings = settings(flavor, &tokio, &options, &mut errors);
    let (new, build) = match flavor {
        "multi_thread" => (quote!(new_multi_thread), quote!(build())),
        "current_thread" => (quote!(new_current_thread), quote!(build())),
        _ => (quote!(new_current_thread), quote!(build_local(::core::default::Default::default()))),
    };
    let (body, block) = (hidden("body"), function.block_after(&function.output_hint(&private)));
    function.signature.asyncness = None;
    let function = function.with_body(quote! {
        let #body = async #block;
        #private::start_with_runtime(#tokio::runtime::Builder::#new().enable_all() #settings)
            .#build
            .expect("cannot build the tokio runtime")
            .block_on(#body)
    });
    quote!(#errors #function)
}

/// The value of an option that takes one of several words.
fn choice(
    option: &str,
    words: &[&'static str],
    options: &Options,
    errors: &mut Errors,
) -> Option<&'static str> {
    let given: LitStr = options.value_of(option, errors)?;
    let word = words.iter().copied().find(|word| *word == given.value());
    if word.is_none() {
        errors.at(given, format!("unknown `{option}`; write one of {words:?}"));
    }
    word
}

/// The calls on the runtime's builder.
fn settings(
    flavor: &str,
    tokio: &TokenStream,
    options: &Options,
    errors: &mut Errors,
) -> TokenStream {
    let mut calls = TokenStream::new();
    for (option, needed) in [
        ("worker_threads", Some("multi_thread")),
        ("start_paused", Some("current_thread")),
        ("unhandled_panic", Some("current_thread")),
        ("name", None),
    ] {
        let Some(method) = options.keyword(option) else { continue };
        if let Some(needed) =
            needed.filter(|&needed| (needed == FLAVORS[0]) != (flavor == FLAVORS[0]))
        {
            errors.at(
                method,
                format!(
                    "`{option}` needs `flavor = {needed:?}`; write that, or remove this option"
                ),
            );
            continue;
        }
        let value = value(method, tokio, options, errors).into_iter();
        calls.extend(quote_spanned!(method.span()=> #(.#method(#value))*));
    }
    calls
}

fn value(
    option: &Ident,
    tokio: &TokenStream,
    options: &Options,
    errors: &mut Errors,
) -> Option<TokenStream> {
    if option == "unhandled_panic" {
        let word = choice("unhandled_panic", &["ignore", "shutdown_runtime"], options, errors)?;
        let variant = if word == "ignore" { quote!(Ignore) } else { quote!(ShutdownRuntime) };
        return Some(quote!(#tokio::runtime::UnhandledPanic::#variant));
    }
    let value = options.value_of::<Expr>(&option.to_string(), errors)?.into_token_stream();
    if syn::parse2::<LitInt>(value.clone()).is_ok_and(|count| count.base10_digits() == "0") {
        errors.at(
            &value,
            "a runtime needs a worker; write at least 1, or `flavor = \"current_thread\"`",
        );
    }
    Some(value)
}
