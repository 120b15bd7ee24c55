//! The new body of a function under `#[span]`.

use proc_macro2::{Group, TokenStream};
use quote::quote;
use syn::{Ident, Type};

use super::arguments;
use super::function::Function;
use super::probe::Probe;
use super::returned_future::{Returned, is_from_async_trait, wrap_in_place};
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
            let (name, guard) = (hidden("_guard"), probe.guard());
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
    let captures = arguments::capture(&mut function.signature);
    let (timing, opening) = probe.timing_from_inside();
    let block = function.block_after(&hint);
    let future = probe.wrap(&timing, &quote!(async move { #captures #opening #block }));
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
    match returned {
        Returned::Opaque => {
            let future = wrap(result_of_body(function, &quote!(#private::ReturnType::unknown())));
            quote!(#declare_timing #future)
        }
        Returned::Boxed => {
            let future = wrap(result_of_body(function, &quote!(#output)));
            quote!(#declare_output #declare_timing #private::Box::pin(#future))
        }
    }
}

fn fallible_body(function: &mut Function, probe: &Probe, err: &Ident) -> TokenStream {
    let Probe { private, .. } = probe;
    let (declare_output, output) = return_type(probe);
    let (name, guard) = (hidden("guard"), probe.guard());
    let result = result_of_body(function, &quote!(#output));
    let judge = Ident::new("judge", err.span());
    quote! {
        #declare_output
        let mut #name = #private::FallibleGuard::new(#guard);
        #name.#judge(#result)
    }
}

/// An expression that runs the body and catches its `return`s. A closure would hide the caller
/// from `#[track_caller]`, so there the body runs in place and may leave early.
fn result_of_body(function: &mut Function, output: &TokenStream) -> TokenStream {
    let block = function.block_after(&nothing());
    if function.has_attribute("track_caller") {
        // With the other branch, a body that always leaves early makes nothing unreachable.
        let value = hidden("value");
        return quote!(#output.of(if let ::core::option::Option::Some(#value) = #output.none() { #value } else #block));
    }
    let captures = arguments::capture(&mut function.signature);
    quote!(#output.call(move || { #captures #block }))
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
