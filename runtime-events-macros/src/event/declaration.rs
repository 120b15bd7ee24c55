//! `#[event]`: generates a type's site, its recording methods and its `Tag` impl.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Expr, GenericParam, parse_quote};

use super::meaning::Meaning;
use super::{EVENT, derives, with_lifetimes};
use crate::errors::Errors;
use crate::options::{Options, split};
use crate::tag_traits::tag_impl;
use crate::tokens::{allow_deprecated, location};

pub(crate) fn event(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(split(arguments), &EVENT, &mut errors);
    let input = match syn::parse2::<DeriveInput>(item.clone()) {
        Ok(input) if !matches!(input.data, Data::Union(_)) => input,
        _ => {
            errors.at_call_site(
                "`#[event]` goes on a struct or an enum; to time a function, write `#[span]`",
            );
            return quote!(#errors #item);
        }
    };
    if options.name.is_none() && !options.has_name_error {
        errors.at_call_site("the event needs a name; write `#[event(\"cache.miss\")]`");
    }
    let mut is_generic = false;
    for parameter in &input.generics.params {
        if !matches!(parameter, GenericParam::Lifetime(_)) {
            is_generic = true;
            errors.at(parameter, "an event has a single schema, so it cannot have type or const parameters; declare a separate event for each type that you record");
        }
    }

    // After an error the type still gets its methods, so that code which uses it compiles.
    let name = options.name.clone().unwrap_or_else(|| parse_quote!("?"));
    let meaning = Meaning::new(&options, &input.attrs, &mut errors);
    let impls = expand(&input, &name, &options, &meaning, is_generic);
    // A real derive, unlike this attribute, sees the fields after `cfg` has been applied.
    let krate = &options.krate;
    let derive = derives(&input.attrs, "EventPayload")
        .is_none()
        .then(|| quote!(#[derive(#krate::EventPayload)] #[payload(crate = #krate)]));
    let allow = allow_deprecated(item.clone());
    quote!(#errors #derive #item #allow #impls)
}

fn expand(
    input: &DeriveInput,
    name: &Expr,
    options: &Options,
    meaning: &Meaning<'_>,
    is_generic: bool,
) -> TokenStream {
    let DeriveInput { ident, generics, .. } = input;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let private = options.krate.private();
    let is_span = options.keyword("span").is_some();

    let type_with =
        |lifetime| if is_generic { quote!(()) } else { with_lifetimes(ident, generics, &lifetime) };
    let (payload, decoded) = (type_with(quote!('static)), type_with(quote!('__record)));
    let new_site = if is_span { quote!(span_site) } else { quote!(event_site) };
    let header = quote!(impl #impl_generics #private::Tag for #ident #type_generics #where_clause);
    let tag = tag_impl(&header, name, [&payload, &decoded], is_span, &private);
    let (site_name, location) = (meaning.site_name(name, &private), location(ident.span()));
    let site_options = meaning.site_options();
    let value = if is_generic { quote!(&()) } else { quote!(self) };
    let probes =
        if is_span { span_probes(&private, &value) } else { event_probes(&private, &value) };
    quote! {
        const _: () = {
            #[inline(always)]
            fn __site() -> &'static #private::Site {
                #private::site!(#private::#new_site::<#payload>(#site_name, #location) #site_options)
            }

            impl #impl_generics #ident #type_generics #where_clause {
                /// Whether this event is being recorded. Check it before building a costly payload.
                #[inline(always)]
                #[must_use]
                pub fn enabled() -> ::core::primitive::bool {
                    __site().enabled()
                }

                #probes
            }

            #tag
        };
    }
}

// Events also get `enter`, and spans `emit`, under an impossible bound whose error gives the fix.

fn event_probes(private: &TokenStream, value: &TokenStream) -> TokenStream {
    quote! {
        /// Writes one record to this thread's ring, if the event is being recorded.
        #[inline(always)]
        pub fn emit(&self) {
            #private::emit(__site(), #value);
        }

        #[doc(hidden)]
        pub fn enter(&self) -> #private::SpanGuard where for<'__never> Self: #private::DeclaredAsSpan {
            #private::SpanGuard::inert()
        }
    }
}

fn span_probes(private: &TokenStream, value: &TokenStream) -> TokenStream {
    quote! {
        /// Begins the span on this thread. It ends when the guard is dropped.
        #[inline(always)]
        pub fn enter(&self) -> #private::SpanGuard {
            #private::enter(__site(), #value)
        }

        /// Wraps `future` in the span, on whichever threads poll it. The span begins at the first
        /// poll, or immediately if its fields take more than 30 bytes.
        #[inline]
        pub fn wrap<__Future: ::core::future::Future>(&self, future: __Future) -> #private::Spanned<__Future> {
            #private::Timing::of_event(__site(), #value).wrap(future)
        }

        #[doc(hidden)]
        pub fn emit(&self) where for<'__never> Self: #private::DeclaredWithoutSpan {}
    }
}
