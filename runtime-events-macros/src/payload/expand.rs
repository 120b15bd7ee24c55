//! Generates the `EventPayload` impl.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use super::generics::Mapping;
use super::parse::{Body, Codec, Field, Fields, Payload, Variant};
use crate::tokens::hidden;

pub(super) fn payload(payload: &Payload<'_>) -> TokenStream {
    let expander = Expander { payload, mapping: Mapping::new(payload) };
    let Payload { ident, name, private, .. } = payload;
    let (mapping, lifetime) = (&expander.mapping, &expander.mapping.lifetime);
    let [out, input] = ["out", "input"].map(hidden);
    let (description, encode, decode) = match &payload.body {
        Body::Struct(fields) => expander.structure(fields),
        Body::Enum(variants) => expander.enumeration(variants),
        Body::Unsupported => (quote!(opaque(#name)), quote!(), quote!(::core::unreachable!())),
    };
    let mut generics = payload.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.clear());
    let (impl_generics, type_generics, _) = generics.split_for_impl();
    let (decoded, bounds) = (mapping.decoded_type(), mapping.bounds());
    quote! {
        #[automatically_derived]
        impl #impl_generics #private::EventPayload for #ident #type_generics where #(#bounds,)* {
            type Of<#lifetime> = #decoded;
            const TYPE: #private::Type = #private::Type::#description.__of::<Self>();

            #[inline]
            fn encode(&self, #out: &mut #private::Encoder<'_>) {
                #encode
            }

            #[inline]
            fn decode<#lifetime>(
                #input: &mut #private::Decoder<#lifetime, '_>,
            ) -> ::core::result::Result<
                <Self as #private::EventPayload>::Of<#lifetime>,
                #private::DecodeError,
            > {
                #decode
            }
        }
    }
}

struct Expander<'a> {
    payload: &'a Payload<'a>,
    mapping: Mapping<'a>,
}

/// The constructor of `TYPE`, and the bodies of `encode` and `decode`.
type Parts = (TokenStream, TokenStream, TokenStream);

impl Expander<'_> {
    fn structure(&self, fields: &Fields<'_>) -> Parts {
        let Payload { ident, name, is_packed, .. } = self.payload;
        let description = self.describe(fields);
        let encode = fields.recorded().map(|field| {
            let member = &field.member;
            // The braces copy the field out, since a reference to it may be unaligned.
            let value = if *is_packed { quote!(&{ self.#member }) } else { quote!(&self.#member) };
            self.encode(field, value)
        });
        let decoded = self.construct(quote!(#ident), fields, None);
        (
            quote!(__struct(#name, #description)),
            encode.collect(),
            quote!(::core::result::Result::Ok(#decoded)),
        )
    }

    fn enumeration(&self, variants: &[Variant<'_>]) -> Parts {
        let Payload { ident, name, .. } = self.payload;
        let [out, input] = ["out", "input"].map(hidden);
        let count = variants.len();
        let (mut descriptions, mut encode_arms, mut decode_arms) = (vec![], vec![], vec![]);
        for (index, Variant { ident: variant, name, fields }) in variants.iter().enumerate() {
            let index = Literal::usize_unsuffixed(index);
            let description = self.describe(fields);
            descriptions.push(quote!((#name, #description)));

            let members = fields.recorded().map(|field| &field.member);
            let bindings: Vec<_> =
                (0..fields.recorded().count()).map(|at| hidden(&format!("field{at}"))).collect();
            let bound = fields.recorded().zip(&bindings);
            let encode = bound.map(|(field, binding)| self.encode(field, quote!(#binding)));
            encode_arms.push(quote! {
                #ident::#variant { #(#members: ref #bindings,)* .. } => {
                    #out.__variant(#index, #count);
                    #(#encode)*
                }
            });

            let decoded = self.construct(quote!(#ident::#variant), fields, Some(name));
            decode_arms.push(quote!(#index => ::core::result::Result::Ok(#decoded),));
        }
        (
            quote!(__enum(#name, &[#(#descriptions),*])),
            quote!(match *self { #(#encode_arms)* }),
            quote!(match #input.__variant(#count)? { #(#decode_arms)* _ => ::core::unreachable!() }),
        )
    }

    /// Names an item of the field's codec, and calls it if there are `arguments`. The expression is
    /// located at the field's type (or `with` module), so a missing impl is reported there, once.
    fn codec(&self, field: &Field<'_>, item: &str, arguments: Option<TokenStream>) -> TokenStream {
        let (private, ty) = (&self.payload.private, field.ty);
        let (start, end) = first_and_last_span(ty);
        let library = |codec| {
            let codec = Ident::new(codec, Span::call_site());
            (quote_spanned!(start=> <#private::#codec>), end)
        };
        let (owner, end) = match &field.codec {
            Codec::Formatted(codec) => library(codec),
            Codec::FromStr => library("DisplayedField"),
            Codec::Serde => library("SerdeField"),
            Codec::With(module) => (quote!(#module), first_and_last_span(module).1),
            _ => (quote_spanned!(start=> <#ty as #private::EventPayload>), end),
        };
        let item = Ident::new(item, end);
        let call = arguments.map(|arguments| quote_spanned!(end=> (#arguments)));
        quote!(#owner::#item #call)
    }

    fn describe(&self, fields: &Fields<'_>) -> TokenStream {
        let private = &self.payload.private;
        let names = fields.recorded().map(|field| &field.name);
        let types = fields.recorded().map(|field| self.codec(field, "TYPE", None));
        match fields.syntax {
            syn::Fields::Unit => quote!(#private::Fields::Unit),
            syn::Fields::Unnamed(_) => quote!(#private::Fields::Unnamed(&[#(#types),*])),
            syn::Fields::Named(_) => quote!(#private::Fields::Named(&[#((#names, #types)),*])),
        }
    }

    fn encode(&self, field: &Field<'_>, value: TokenStream) -> TokenStream {
        let out = hidden("out");
        // A missing `Display`, `Debug` or `Serialize` is reported at the argument, so locate that at
        // the type.
        let argument = Ident::new("__value", first_and_last_span(field.ty).1);
        let call = self.codec(field, "encode", Some(quote!(#argument, #out)));
        quote!(let #argument = #value; #call;)
    }

    /// An expression for the `Result` of decoding a field. Where the library has a function and a
    /// trait's fallback of one name, the field's type chooses between them.
    fn decode(&self, field: &Field<'_>) -> TokenStream {
        let (private, ty) = (&self.payload.private, self.mapping.decoded(field.ty));
        let [input, error] = ["input", "error"].map(hidden);
        let result = match field.codec {
            Codec::Skip => quote!({
                use #private::NoDefault as _;
                #private::Skipped::<#ty>::value()
            }),
            Codec::FromStr => {
                let explain = quote!(|#error| #private::ParseError(#error).message());
                // Located at the field's type, so that a missing `FromStr` is reported there.
                let (parse, (_, end)) =
                    (self.codec(field, "parse", None), first_and_last_span(field.ty));
                let call = quote_spanned!(end=> #parse::<#ty>(#input, #explain));
                quote!({
                    use #private::NoMessage as _;
                    #call
                })
            }
            Codec::Serde => quote!({
                use #private::NoDeserialize as _;
                #private::Deserialized::<#ty>::decode(#input)
            }),
            _ => self.codec(field, "decode", Some(quote!(#input))),
        };
        if matches!(field.codec, Codec::Own | Codec::Serde) && !self.mapping.borrows(field.ty) {
            return quote!(#input.__owned(|#input| #result));
        }
        result
    }

    /// An expression that decodes the fields, in order, into the struct or variant at `path`.
    fn construct(
        &self,
        path: TokenStream,
        fields: &Fields<'_>,
        variant: Option<&syn::LitStr>,
    ) -> TokenStream {
        let private = &self.payload.private;
        let is_newtype =
            matches!(fields.syntax, syn::Fields::Unnamed(_)) && fields.recorded().count() == 1;
        let members = fields.list.iter().map(|field| &field.member);
        let values = fields.list.iter().map(|field| {
            let result = self.decode(field);
            let names = variant.into_iter().chain((!is_newtype).then_some(&field.name));
            quote!(#private::in_field(#result, &[#(#names),*])?)
        });
        quote!(#path { #(#members: #values),* })
    }
}

fn first_and_last_span(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
    let start = spans.next().unwrap_or_else(Span::call_site);
    (start, spans.last().unwrap_or(start))
}
