//! The new body of a function under `#[span]`.

use proc_macro2::{Group, TokenStream};
use quote::{ToTokens, quote};
use syn::{Ident, Type};

use super::arguments;
use super::function::Function;
use super::probe::Probe;
use super::returned_future::{Returned, is_from_async_trait, wrap_in_place};
use super::returns;
use crate::tokens::{hidden, outermost, regroup, take_inner_attributes};

pub(super) fn expand(
    mut function: Function,
    probe: &Probe,
    returned: Option<Returned>,
) -> TokenStream {
    let body = match (returned, &probe.err) {
        _ if function.signature.asyncness.is_some() => async_body(&mut function, probe),
        (Some(returned), _) => future_body(&mut function, probe, returned),
        (None, Some(err)) => fallible_body(&mut function, probe, err),
        (None, None) => {
            let (name, guard) = (hidden("guard"), probe.guard());
            function.after(&quote!(let #name = #guard;))
        }
    };
    function.with_body(body)
}

fn async_body(function: &mut Function, probe: &Probe) -> TokenStream {
    let (declare_output, hint) = if let Some(Type::Never(_)) = function.return_type() {
        // Nothing coerces to `!`, and the hint would be unreachable code.
        (TokenStream::new(), nothing())
    } else {
        // An async block takes its type from its first `return`, and coerces later results to that.
        let (declare_output, output) = return_type(probe);
        (declare_output, never_return(&output))
    };
    let (timing, opening) = probe.timing_from_inside();
    let block = function.block_after(&hint);
    let code = quote!(#opening #block);
    let captures = arguments::capture(&mut function.signature, &code);
    let future = probe.wrap(&timing, &quote!(async move { #captures #code }));
    quote!(#declare_output #future.await)
}

fn future_body(function: &mut Function, probe: &Probe, returned: Returned) -> TokenStream {
    let Probe { private, .. } = probe;
    if is_from_async_trait(function) {
        let mentions = arguments::mention(function.signature.inputs.iter());
        let (timing, opening) = probe.timing_from_inside();
        let wrap = |keywords, block: &Group| {
            let mut statements = outermost(block.stream());
            let attributes = take_inner_attributes(&mut statements);
            let block = regroup(block, quote!(#attributes #mentions #opening #(#statements)*));
            probe.wrap(&timing, &quote!(#keywords #block))
        };
        if let Some(body) = wrap_in_place(&function.body, &wrap) {
            return body;
        }
    }

    let (name, timing) = (hidden("timing"), probe.timing());
    let declare_timing = quote!(let #name = #timing;);
    let wrap = |future| probe.wrap(&quote!(#name), &future);
    let in_place = wrap_in_place(&function.body, &|keywords, block| wrap(quote!(#keywords #block)));
    if let Some(body) = in_place {
        function.body = body.into_iter().collect();
        return function.after(&declare_timing);
    }
    let (declare_output, output) = return_type(probe);
    let variable = Variable { name: &name, inert: quote!(#private::Timing::OFF), begin: timing };
    let future = wrap(hidden("result").into_token_stream());
    match returned {
        Returned::Opaque => {
            let run = run_body(function, &quote!(#private::ReturnType::unknown()), &variable);
            quote!(#run #future)
        }
        Returned::Boxed => {
            let run = run_body(function, &quote!(#output), &variable);
            quote!(#declare_output #run #private::Box::pin(#future))
        }
    }
}

fn fallible_body(function: &mut Function, probe: &Probe, err: &Ident) -> TokenStream {
    let Probe { private, .. } = probe;
    let (declare_output, output) = return_type(probe);
    let (name, guard) = (hidden("guard"), probe.guard());
    let judged = |result| quote!(#private::FallibleGuard::judge(#result, &mut #name));
    if function.has_attribute("track_caller") {
        returns::rewrite(&mut function.body, &|result| judged(quote!(#output.of(#result))));
    }
    let variable = Variable {
        name: &name,
        inert: quote!(#private::FallibleGuard::new(#private::SpanGuard::inert())),
        begin: quote!(#private::FallibleGuard::new(#guard)),
    };
    let run = run_body(function, &quote!(#output), &variable);
    // A result that is no `Result` is reported at the option.
    let mut result = hidden("result");
    result.set_span(result.span().located_at(err.span()));
    let result = judged(result.into_token_stream());
    quote!(#declare_output #run #result)
}

/// The variable that holds a span while a body runs.
struct Variable<'a> {
    name: &'a Ident,
    /// Its value until the arguments are bound.
    inert: TokenStream,
    /// Its value from then on. The fields in it may name the parts of a pattern.
    begin: TokenStream,
}

/// Statements that set the variable, run the body and leave what it returns in `result`. A closure
/// would hide the caller from `#[track_caller]`, so there the body runs in place and may leave early.
fn run_body(function: &mut Function, output: &TokenStream, variable: &Variable<'_>) -> TokenStream {
    let Variable { name, inert, begin } = variable;
    let [result, value, slot] = ["result", "value", "slot"].map(hidden);
    let block = function.block_after(&nothing());
    if function.has_attribute("track_caller") {
        // With the other branch, a body that always leaves early makes nothing unreachable.
        return quote! {
            let mut #name = #begin;
            let #result = #output.of(if let ::core::option::Option::Some(#value) = #output.none() { #value } else #block);
        };
    }
    let code = quote!(*#slot = #begin; #block);
    let captures = arguments::capture(&mut function.signature, &code);
    quote! {
        let mut #name = #inert;
        let #slot = &mut #name;
        let #result = #output.call(move || { #captures #code });
    }
}

/// Keeps the braces around a lone expression from being reported as needless.
fn nothing() -> TokenStream {
    quote!(let () = ();)
}

/// Statements that declare a variable which stands for the function's return type, and its name.
/// The type is inferred, as `impl Trait` cannot be written inside a body.
fn return_type(probe: &Probe) -> (TokenStream, Ident) {
    let (private, output) = (&probe.private, hidden("output"));
    let never_return = never_return(&output);
    (quote!(let #output = #private::ReturnType::unknown(); #never_return), output)
}

/// A `return` that is never taken, but tells the compiler the type.
fn never_return(output: &Ident) -> TokenStream {
    let value = hidden("value");
    quote!(if let ::core::option::Option::Some(#value) = #output.none() { return #value; };)
}
