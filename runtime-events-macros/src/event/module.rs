//! `#[events]`: one `Tag` enum for the events of a module.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Ident, Item, ItemMod};

use super::derives;
use super::variants::{Variant, declared, declared_type, include};
use crate::errors::Errors;
use crate::options::{Grammar, Options, split};
use crate::span::declare_tags;
use crate::tag_traits::{Case, standard_traits};
use crate::tokens::{allow_deprecated, braces, regroup, split_item};

const EVENTS: Grammar =
    Grammar { form: "#[events({})]", takes_name: false, options: &["include(..)"] };
/// `Tag` derives each of these that all its events derive.
const SHARED_DERIVES: [(&str, &str); 5] =
    [("clone", "Clone"), ("marker", "Copy"), ("fmt", "Debug"), ("cmp", "PartialEq"), ("cmp", "Eq")];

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
    let (mut inside, tags) = declare_tags(content.stream(), &mut errors);
    let types = items.iter().filter_map(declared_type).map(|(ident, ..)| ident);
    if let Some(ident) =
        types.chain(tags.iter().map(|tag| &tag.ident)).find(|ident| *ident == "Tag")
    {
        errors.at(ident, "`#[events]` declares `Tag` in this module; give this type another name");
        return quote!(#errors #item);
    }
    let mut variants = declared(&items, &tags);
    include(
        options.arguments_of("include").unwrap_or_default(),
        &items,
        &mut variants,
        &mut errors,
    );
    inside.extend(expand(&variants, &options.krate.private(), allow_deprecated(content.stream())));
    let content = regroup(&content, inside);
    quote!(#errors #(#head)* #content)
}

/// The type that a variant holds, with the lifetime `'a`.
fn payload(variant: &Variant, private: &TokenStream) -> TokenStream {
    let event = variant.event(&quote!('a));
    match variant.is_span {
        Some(true) => quote!(#private::Span<#event>),
        Some(false) => event,
        None if variant.lifetimes > 0 => quote!(<#event as #private::Tag>::Of<'a>),
        None => quote!(<#event as #private::Tag>::Of<'static>),
    }
}

/// The derives that all the events share, or `None` if the derives of any are out of sight.
fn shared_derives(variants: &[Variant]) -> Option<TokenStream> {
    let all: Vec<_> =
        variants.iter().map(|variant| variant.attributes.as_ref()).collect::<Option<_>>()?;
    let shared = SHARED_DERIVES.into_iter().filter_map(|(module, name)| {
        let conditions = all.iter().map(|attributes| derives(attributes, name));
        let conditions: Vec<_> = conditions.collect::<Option<_>>()?;
        let [module, name] = [module, name].map(|word| Ident::new(word, Span::call_site()));
        Some(quote!(#[cfg_attr(all(#(#conditions),*), derive(::core::#module::#name))]))
    });
    Some(shared.collect())
}

fn expand(variants: &[Variant], private: &TokenStream, allow: Option<TokenStream>) -> TokenStream {
    let borrows = variants.iter().any(|variant| variant.lifetimes > 0);
    let tag = |lifetime| if borrows { quote!(Tag<#lifetime>) } else { quote!(Tag) };
    let (declared, elided, decoded) = (tag(quote!('a)), tag(quote!('_)), tag(quote!('__record)));

    let declarations = variants.iter().map(|variant| {
        let (Variant { ident, cfgs, .. }, payload) = (variant, payload(variant, private));
        let doc = format!("A record of `{ident}`.");
        quote!(#(#cfgs)* #[doc = #doc] #ident(#payload),)
    });
    // Keeps the lifetime in use when `cfg` removes every event that borrows.
    let always_borrows =
        variants.iter().any(|variant| variant.lifetimes > 0 && variant.cfgs.is_empty());
    let phantom = (borrows && !always_borrows)
        .then(|| quote!(#[doc(hidden)] __Never(::core::convert::Infallible, ::core::marker::PhantomData<&'a ()>),));
    let shared_derives = shared_derives(variants);
    let shared_traits = shared_derives.is_none().then(|| {
        let case = |variant: &Variant| Case {
            ident: variant.ident.clone(),
            cfgs: variant.cfgs.clone(),
            fields: vec![(0.into(), payload(variant, private))],
        };
        let cases = Vec::from_iter(variants.iter().map(case));
        let traits = standard_traits(&Ident::new("Tag", Span::call_site()), borrows, true, &cases);
        quote!(#allow #traits)
    });
    let attempts = variants.iter().map(|variant @ Variant { ident, cfgs, .. }| {
        let event = variant.event(&quote!('static));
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
        #shared_derives
        #[non_exhaustive]
        #allow
        pub enum #declared {
            #(#declarations)*
            #phantom
        }

        #shared_traits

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
