//! Generates the new body of a function under `#[span]`.

use proc_macro2::{Group, TokenStream};
use quote::{ToTokens, quote};
use syn::{Ident, Type};

use super::probe::Probe;
use super::returned_future::{ReturnedFuture, is_from_async_trait, wrap_in_place};
use super::returns;
use super::{arguments, async_fn};
use crate::items::Function;
use crate::tokens::{hidden, no_op, outermost, regroup, take_inner_attributes, untaken_return};

pub(super) fn function(mut function: Function, mut probe: Probe) -> TokenStream {
    probe.location = function.signature.ident.span();
    let returned = match function.return_type() {
        Some(Type::ImplTrait(_)) if probe.future.is_some() => Some(ReturnedFuture::Opaque),
        Some(_) if probe.future.is_some() => Some(ReturnedFuture::Boxed),
        _ => ReturnedFuture::of_function(&function).map(|(returned, _)| returned),
    };
    let is_async = function.signature.asyncness.is_some();
    if is_async && !probe.keeps_async_fn && async_fn::is_replaceable(&function) {
        return async_fn::expand(function, &probe);
    }
    let body = match (returned, probe.outcome.keyword()) {
        _ if is_async => async_body(&mut function, &probe),
        (Some(returned), _) => future_body(&mut function, &probe, returned),
        (None, Some(_)) => inspected_body(&mut function, &probe),
        (None, None) => {
            let (name, guard) = (hidden("guard"), probe.guard());
            function.body_after(&quote!(let #name = #guard;))
        }
    };
    function.with_body(body)
}

/// For an `async fn` that has to remain one.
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

/// For a function with `err` or `ret`.
fn inspected_body(function: &mut Function, probe: &Probe) -> TokenStream {
    let Probe { private, outcome, .. } = probe;
    let (declare_output, output) = return_type(probe);
    let [name, result, target] = ["guard", "result", "target"].map(hidden);
    let (mut inert, mut begin) = (quote!(#private::SpanGuard::inert()), probe.guard());
    let borrowed = outcome.result();
    let mut inspect = quote!(let #borrowed = &#result;);
    inspect.extend(outcome.record(private).map(|record| {
        quote!(if let ::core::option::Option::Some(#target) = #private::Target::of(&#name) { #record })
    }));
    if outcome.err.is_some() {
        [inert, begin] = [inert, begin].map(|guard| quote!(#private::FallibleGuard::new(#guard)));
        inspect.extend(quote!(#private::FallibleGuard::record_result(&mut #name, #borrowed);));
    }
    if function.has_attribute("track_caller") {
        let inspected =
            |value| quote!(match #output.of(#value) { #result => { #inspect #result } });
        returns::rewrite(&mut function.body, &inspected);
    }
    let run = run_body(function, &quote!(#output), &SpanVariable { name: &name, inert, begin });
    quote!(#declare_output #run #inspect #result)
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

/// Declares a variable that represents the function's return type. Returns the statements and the
/// variable's name. The type is inferred, since `impl Trait` cannot be written inside a body.
fn return_type(probe: &Probe) -> (TokenStream, Ident) {
    let (private, output) = (&probe.private, hidden("output"));
    let untaken_return = untaken_return(&output);
    (quote!(let #output = #private::ReturnType::unknown(); #untaken_return), output)
}
