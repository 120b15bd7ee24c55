//! `#[events]`: one `Tag` enum for the events of a module.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Attribute, Generics, Ident, Item, ItemMod};

use super::{EVENT, derives, with_lifetimes};
use crate::attributes::{cfgs, named};
use crate::errors::Errors;
use crate::options::{Grammar, Options, split};
use crate::tokens::{allow_deprecated, braces, regroup, split_item};

const EVENTS: Grammar = Grammar { form: "#[events({})]", takes_name: false, options: &[] };
/// `Tag` derives each of these that all its events derive.
const SHARED_DERIVES: [(&str, &str); 5] =
    [("clone", "Clone"), ("marker", "Copy"), ("fmt", "Debug"), ("cmp", "PartialEq"), ("cmp", "Eq")];

struct Variant<'a> {
    ident: Ident,
    attributes: &'a [Attribute],
    /// The attributes that compile the variant out together with its event.
    cfgs: Vec<TokenStream>,
    generics: &'a Generics,
    is_span: bool,
}

pub(crate) fn events(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(split(arguments), &EVENTS, &mut errors);
    let (head, last) = split_item(item.clone());
    let (Ok(ItemMod { content: Some((_, items)), .. }), Some(content)) =
        (syn::parse2(item.clone()), last.as_ref().and_then(braces))
    else {
        // Leave syntax errors for the compiler to report.
        if syn::parse2::<Item>(item.clone()).is_ok() {
            errors.at_call_site("`#[events]` goes on an inline module; write `#[events] mod http { .. }`, and `#[event(\"name\")]` on each type in it");
        }
        return quote!(#errors #item);
    };
    let types: Vec<_> = items.iter().filter_map(declared_type).collect();
    if let Some((ident, ..)) = types.iter().find(|(ident, ..)| *ident == "Tag") {
        errors.at(ident, "`#[events]` declares `Tag` in this module; give this type another name");
        return quote!(#errors #item);
    }
    let variants: Vec<_> = types.into_iter().flat_map(Variant::all_of).collect();
    let mut inside = content.stream();
    inside.extend(expand(&variants, &options.krate.private(), allow_deprecated(content.stream())));
    let content = regroup(&content, inside);
    quote!(#errors #(#head)* #content)
}

type Declared<'a> = (&'a Ident, &'a [Attribute], &'a Generics);

fn declared_type(item: &Item) -> Option<Declared<'_>> {
    match item {
        Item::Struct(item) => Some((&item.ident, &item.attrs, &item.generics)),
        Item::Enum(item) => Some((&item.ident, &item.attrs, &item.generics)),
        Item::Type(item) => Some((&item.ident, &[], &item.generics)),
        Item::Trait(item) => Some((&item.ident, &[], &item.generics)),
        _ => None,
    }
}

impl<'a> Variant<'a> {
    /// One variant for each `#[event]` that a `cfg_attr` may select. `#[event]` reports any errors.
    fn all_of((ident, attributes, generics): Declared<'a>) -> Vec<Self> {
        if generics.lifetimes().count() < generics.params.len() {
            return Vec::new();
        }
        let mut ident = ident.clone();
        // With the macro's hygiene, an unused variant is not reported as the user's dead code.
        ident.set_span(ident.span().resolved_at(Span::call_site()));
        let variants = named(attributes, "event").into_iter().map(|event| {
            let arguments = event.meta.require_list().map(|list| list.tokens.clone());
            let arguments = split(arguments.unwrap_or_default());
            let options = Options::parse(arguments, &EVENT, &mut Errors::default());
            let mut cfgs = cfgs(attributes);
            cfgs.extend(event.condition().map(|condition| quote!(#[cfg(#condition)])));
            let is_span = options.keyword("span").is_some();
            Self { ident: ident.clone(), attributes, cfgs, generics, is_span }
        });
        variants.collect()
    }

    fn borrows(&self) -> bool {
        !self.generics.params.is_empty()
    }
}

fn expand(
    variants: &[Variant<'_>],
    private: &TokenStream,
    allow: Option<TokenStream>,
) -> TokenStream {
    let borrows = variants.iter().any(Variant::borrows);
    let tag = |lifetime| if borrows { quote!(Tag<#lifetime>) } else { quote!(Tag) };
    let (declared, elided, decoded) = (tag(quote!('a)), tag(quote!('_)), tag(quote!('__record)));

    let declarations = variants.iter().map(|variant| {
        let Variant { ident, cfgs, generics, is_span, .. } = variant;
        let event = with_lifetimes(ident, generics, &quote!('a));
        let payload = if *is_span { quote!(#private::Span<#event>) } else { event };
        let doc = format!("A record of `{ident}`.");
        quote!(#(#cfgs)* #[doc = #doc] #ident(#payload),)
    });
    // Keeps the lifetime in use when `cfg` removes every event that borrows.
    let always_borrows =
        variants.iter().any(|variant| variant.borrows() && variant.cfgs.is_empty());
    let phantom = (borrows && !always_borrows)
        .then(|| quote!(#[doc(hidden)] __Never(::core::convert::Infallible, ::core::marker::PhantomData<&'a ()>),));
    let shared_derives = SHARED_DERIVES.into_iter().filter_map(|(module, name)| {
        let conditions = variants.iter().map(|variant| derives(variant.attributes, name));
        let conditions: Vec<_> = conditions.collect::<Option<_>>()?;
        let [module, name] = [module, name].map(|word| Ident::new(word, Span::call_site()));
        Some(quote!(#[cfg_attr(all(#(#conditions),*), derive(::core::#module::#name))]))
    });
    let attempts = variants.iter().map(|Variant { ident, cfgs, generics, .. }| {
        let event = with_lifetimes(ident, generics, &quote!('static));
        quote! {
            #(#cfgs)*
            if let ::core::option::Option::Some(__event) = __search.attempt::<#event>(__record) {
                return ::core::result::Result::Ok(::core::option::Option::Some(Tag::#ident(__event)));
            }
        }
    });
    quote! {
        /// A record of any event in this module, as decoded by `Record::decode` and
        /// `Callbacks::on`.
        #(#shared_derives)*
        #[non_exhaustive]
        #allow
        pub enum #declared {
            #(#declarations)*
            #phantom
        }

        #[automatically_derived]
        #allow
        impl #private::Tag for #elided {
            type Of<'__record> = #decoded;

            #[inline]
            fn decode<'__record>(__record: &#private::Record<'__record>) -> #private::Decoded<#decoded> {
                let mut __search = <#private::TagSearch as ::core::default::Default>::default();
                #(#attempts)*
                __search.give_up()
            }
        }
    }
}
