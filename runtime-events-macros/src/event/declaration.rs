//! `#[event]`: a type's site, its probes and its tag.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput, GenericParam, LitStr};

use super::{EVENT, derives, with_lifetimes};
use crate::errors::Errors;
use crate::options::{Name, Options, split};
use crate::tokens::{allow_deprecated, location};

pub(crate) fn event(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(split(arguments), &EVENT, &mut errors);
    let input = match syn::parse2::<DeriveInput>(item.clone()) {
        Ok(input) if !matches!(input.data, Data::Union(_)) => input,
        _ => {
            let message =
                "`#[event]` goes on a struct or an enum; to time a function, write `#[span]`";
            errors.push(syn::Error::new(Span::call_site(), message));
            return quote!(#errors #item);
        }
    };
    if options.name.is_none() && !options.has_bad_name {
        let message = "the event needs a name; write `#[event(\"cache.miss\")]`";
        errors.push(syn::Error::new(Span::call_site(), message));
    }
    let mut is_generic = false;
    for parameter in &input.generics.params {
        if !matches!(parameter, GenericParam::Lifetime(_)) {
            is_generic = true;
            errors.at(parameter, "an event has one schema, so it takes no parameters but lifetimes; declare an event for each type that you record");
        }
    }

    // After a mistake the type still gets its methods, so that its users compile.
    let name =
        options.name.clone().unwrap_or_else(|| Name::Literal(LitStr::new("?", Span::call_site())));
    let impls = expand(&input, &name, &options, is_generic);
    // As a real derive it sees the fields after `cfg` has been applied.
    let krate = &options.krate;
    let derive = derives(&input.attrs, "EventPayload")
        .is_none()
        .then(|| quote!(#[derive(#krate::EventPayload)] #[payload(crate = #krate)]));
    let allow = allow_deprecated(item.clone());
    quote!(#errors #derive #item #allow #impls)
}

fn expand(input: &DeriveInput, name: &Name, options: &Options, is_generic: bool) -> TokenStream {
    let DeriveInput { ident, generics, .. } = input;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let private = options.krate.private();
    let is_span = options.word("span").is_some();

    let (payload, decoded) = if is_generic {
        (quote!(()), quote!(()))
    } else {
        (
            with_lifetimes(ident, generics, &quote!('static)),
            with_lifetimes(ident, generics, &quote!('__record)),
        )
    };
    let (new_site, decode, tag) = if is_span {
        (quote!(span_site), quote!(decode_span), quote!(#private::Span<#decoded>))
    } else {
        (quote!(event_site), quote!(decode_event), decoded)
    };
    let (site_name, location) = (name.expand(&private), location(ident.span()));
    let value = if is_generic { quote!(&()) } else { quote!(self) };
    let probes =
        if is_span { span_probes(&private, &value) } else { event_probes(&private, &value) };
    quote! {
        const _: () = {
            #[inline(always)]
            fn __site() -> &'static #private::Site {
                #private::site!(#private::#new_site::<#payload>(#site_name, #location))
            }

            impl #impl_generics #ident #type_generics #where_clause {
                /// Whether this event is being recorded now. Ask before building a costly payload.
                #[inline(always)]
                #[must_use]
                pub fn enabled() -> ::core::primitive::bool {
                    __site().enabled()
                }

                #probes
            }

            #[automatically_derived]
            impl #impl_generics #private::Tag for #ident #type_generics #where_clause {
                type Of<'__record> = #tag;

                #[inline(always)]
                fn decode<'__record>(__record: &#private::Record<'__record>) -> #private::Decoded<#tag> {
                    static __KEY: #private::TagKey = #private::TagKey::new(#name);
                    #private::#decode::<#payload>(__record, &__KEY, const { #private::name_hash(#name) })
                }
            }
        };
    }
}

// Each kind also has the other's method, under a bound that never holds and whose message gives the fix.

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

        /// Makes the span cover `future`, on whichever threads poll it. It begins at the first
        /// poll, or now if its fields take over 30 bytes.
        #[inline]
        pub fn wrap<__Future: ::core::future::Future>(&self, future: __Future) -> #private::Spanned<__Future> {
            #private::Timing::of_event(__site(), #value).wrap(future)
        }

        #[doc(hidden)]
        pub fn emit(&self) where for<'__never> Self: #private::DeclaredWithoutSpan {}
    }
}
