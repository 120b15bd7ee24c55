//! Generates the new body of a function under `#[span]`.

use proc_macro2::{Group, TokenStream};
use quote::{ToTokens, quote};
use syn::{Ident, Type};

use super::arguments;
use super::function::Function;
use super::probe::Probe;
use super::returned_future::{ReturnedFuture, is_from_async_trait, wrap_in_place};
use super::returns;
use crate::tokens::{hidden, outermost, regroup, take_inner_attributes};

pub(super) fn function(mut function: Function, mut probe: Probe) -> TokenStream {
    probe.location = function.signature.ident.span();
    let returned = match function.return_type() {
        Some(Type::ImplTrait(_)) if probe.future.is_some() => Some(ReturnedFuture::Opaque),
        Some(_) if probe.future.is_some() => Some(ReturnedFuture::Boxed),
        _ => ReturnedFuture::of_function(&function).map(|(returned, _)| returned),
    };
    let body = match (returned, &probe.err) {
        _ if function.signature.asyncness.is_some() => async_body(&mut function, &probe),
        (Some(returned), _) => future_body(&mut function, &probe, returned),
        (None, Some(err)) => fallible_body(&mut function, &probe, err),
        (None, None) => {
            let (name, guard) = (hidden("guard"), probe.guard());
            function.body_after(&quote!(let #name = #guard;))
        }
    };
    function.with_body(body)
}

fn async_body(function: &mut Function, probe: &Probe) -> TokenStream {
    let (declare_output, hint) = if let Some(Type::Never(_)) = function.return_type() {
        // Nothing coerces to `!`, and the hint would be unreachable code.
        (TokenStream::new(), no_op())
    } else {
        // An async block takes its type from its first `return`, and coerces later ones to it.
        let (declare_output, output) = return_type(probe);
        (declare_output, untaken_return(&output))
    };
    let (timing, prologue) = probe.timing_from_inside();
    let block = function.block_after(&hint);
    let code = quote!(#prologue #block);
    let captures = arguments::capture(&mut function.signature, &code);
    let future = probe.wrap(&timing, &quote!(async move { #captures #code }));
    quote!(#declare_output #future.await)
}

fn future_body(function: &mut Function, probe: &Probe, returned: ReturnedFuture) -> TokenStream {
    let Probe { private, .. } = probe;
    if is_from_async_trait(function) {
        let mentions = arguments::mention(function.signature.inputs.iter());
        let (timing, prologue) = probe.timing_from_inside();
        let wrap = |keywords, block: &Group| {
            let mut statements = outermost(block.stream());
            let attributes = take_inner_attributes(&mut statements);
            let block = regroup(block, quote!(#attributes #mentions #prologue #(#statements)*));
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
        return function.body_after(&declare_timing);
    }
    let (declare_output, output) = return_type(probe);
    let variable =
        SpanVariable { name: &name, inert: quote!(#private::Timing::OFF), begin: timing };
    let future = wrap(hidden("result").into_token_stream());
    match returned {
        ReturnedFuture::Opaque => {
            let run = run_body(function, &quote!(#private::ReturnType::unknown()), &variable);
            quote!(#run #future)
        }
        ReturnedFuture::Boxed => {
            let run = run_body(function, &quote!(#output), &variable);
            quote!(#declare_output #run #private::Box::pin(#future))
        }
    }
}

fn fallible_body(function: &mut Function, probe: &Probe, err: &Ident) -> TokenStream {
    let Probe { private, .. } = probe;
    let (declare_output, output) = return_type(probe);
    let (name, guard) = (hidden("guard"), probe.guard());
    let checked = |result| quote!(#private::FallibleGuard::record_result(#result, &mut #name));
    if function.has_attribute("track_caller") {
        returns::rewrite(&mut function.body, &|result| checked(quote!(#output.of(#result))));
    }
    let variable = SpanVariable {
        name: &name,
        inert: quote!(#private::FallibleGuard::new(#private::SpanGuard::inert())),
        begin: quote!(#private::FallibleGuard::new(#guard)),
    };
    let run = run_body(function, &quote!(#output), &variable);
    // Report a result that is not a `Result` at the `err` option.
    let mut result = hidden("result");
    result.set_span(result.span().located_at(err.span()));
    let result = checked(result.into_token_stream());
    quote!(#declare_output #run #result)
}

/// The generated variable that holds the span while the body runs.
struct SpanVariable<'a> {
    name: &'a Ident,
    /// The value until the arguments are bound.
    inert: TokenStream,
    /// The value afterwards. Its fields may refer to variables bound by an argument's pattern.
    begin: TokenStream,
}

/// Statements that set the variable, run the body and store its value in `result`. A closure would
/// hide the caller from `#[track_caller]`, so such a body runs inline and may return early.
fn run_body(
    function: &mut Function,
    output: &TokenStream,
    variable: &SpanVariable<'_>,
) -> TokenStream {
    let SpanVariable { name, inert, begin } = variable;
    let [result, value, slot] = ["result", "value", "slot"].map(hidden);
    let block = function.block_after(&no_op());
    if function.has_attribute("track_caller") {
        // The untaken branch avoids an unreachable-code warning if the body always returns early.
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

/// A statement that stops the `unused_braces` lint from firing on a lone expression.
fn no_op() -> TokenStream {
    quote!(let () = ();)
}

/// Declares a variable that represents the function's return type. Returns the statements and the
/// variable's name. The type is inferred, since `impl Trait` cannot be written inside a body.
fn return_type(probe: &Probe) -> (TokenStream, Ident) {
    let (private, output) = (&probe.private, hidden("output"));
    let untaken_return = untaken_return(&output);
    (quote!(let #output = #private::ReturnType::unknown(); #untaken_return), output)
}

/// A `return` that never runs, from which the compiler infers the type.
fn untaken_return(output: &Ident) -> TokenStream {
    let value = hidden("value");
    quote!(if let ::core::option::Option::Some(#value) = #output.none() { return #value; };)
}
