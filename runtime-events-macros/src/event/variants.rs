//! Finds the variants of an `#[events]` module's `Tag`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Generics, Ident, Item, ItemMod, Lifetime, Token};

use super::EVENT;
use crate::attributes::{cfgs, named};
use crate::errors::Errors;
use crate::options::Options;
use crate::span::{SpanTag, declare_tags};

#[derive(Clone)]
pub(super) struct Variant {
    pub(super) ident: Ident,
    /// The event's path, from the module.
    path: TokenStream,
    pub(super) lifetimes: usize,
    /// The attributes that compile the variant out together with its event.
    pub(super) cfgs: Vec<TokenStream>,
    /// `None` if the event's declaration is out of sight.
    pub(super) is_span: Option<bool>,
    /// The attributes of an event that the module declares with `#[event]`.
    pub(super) attributes: Option<Vec<Attribute>>,
}

impl Variant {
    fn new(name: &Ident, lifetimes: usize, cfgs: Vec<TokenStream>, is_span: Option<bool>) -> Self {
        let mut ident = name.clone();
        // With the macro's hygiene, an unused variant is not reported as the user's dead code.
        ident.set_span(ident.span().resolved_at(Span::call_site()));
        Self { path: ident.to_token_stream(), ident, lifetimes, cfgs, is_span, attributes: None }
    }

    /// The event's type, with `lifetime` substituted for each of its lifetimes.
    pub(super) fn event(&self, lifetime: &TokenStream) -> TokenStream {
        let (path, lifetimes) = (&self.path, vec![lifetime; self.lifetimes]);
        quote!(#path<#(#lifetimes),*>)
    }
}

pub(super) type Declared<'a> = (&'a Ident, &'a [Attribute], &'a Generics);

pub(super) fn declared_type(item: &Item) -> Option<Declared<'_>> {
    match item {
        Item::Struct(item) => Some((&item.ident, &item.attrs, &item.generics)),
        Item::Enum(item) => Some((&item.ident, &item.attrs, &item.generics)),
        Item::Type(item) => Some((&item.ident, &[], &item.generics)),
        Item::Trait(item) => Some((&item.ident, &[], &item.generics)),
        _ => None,
    }
}

/// The events that a module declares itself.
pub(super) fn declared(items: &[Item], tags: &[SpanTag]) -> Vec<Variant> {
    let of_tag =
        |tag: &SpanTag| Variant::new(&tag.ident, tag.borrows.into(), tag.cfgs.clone(), Some(true));
    items
        .iter()
        .filter_map(declared_type)
        .flat_map(of_type)
        .chain(tags.iter().map(of_tag))
        .collect()
}

/// One variant for each `#[event]` that a `cfg_attr` may select. `#[event]` reports any errors.
fn of_type((ident, attributes, generics): Declared<'_>) -> Vec<Variant> {
    if generics.lifetimes().count() < generics.params.len() {
        return Vec::new();
    }
    let variants = named(attributes, "event").into_iter().map(|event| {
        let options = Options::parse(event.arguments(), &EVENT, &mut Errors::default());
        let mut cfgs = cfgs(attributes);
        cfgs.extend(event.condition().map(|condition| quote!(#[cfg(#condition)])));
        let is_span = Some(options.keyword("span").is_some());
        let variant = Variant::new(ident, generics.params.len(), cfgs, is_span);
        Variant { attributes: Some(attributes.to_vec()), ..variant }
    });
    variants.collect()
}

/// The events of an inline module, and of the modules inside it.
fn nested(module: &ItemMod) -> Vec<Variant> {
    let items = module.content.as_ref().map_or(&[][..], |(_, items)| items);
    let (_, tags) = declare_tags(quote!(#(#items)*), &mut Errors::default());
    let inner = modules(items).flat_map(nested);
    let from_outside = |variant: Variant| {
        let (name, path) = (&module.ident, &variant.path);
        let cfgs = [cfgs(&module.attrs), variant.cfgs.clone()].concat();
        Variant { path: quote!(#name::#path), cfgs, attributes: None, ..variant }
    };
    declared(items, &tags).into_iter().chain(inner).map(from_outside).collect()
}

fn modules(items: &[Item]) -> impl Iterator<Item = &ItemMod> {
    items.iter().filter_map(|item| if let Item::Mod(module) = item { Some(module) } else { None })
}

/// One entry of `include(..)`.
struct Entry {
    attributes: Vec<Attribute>,
    path: TokenStream,
    names: Vec<Ident>,
    is_glob: bool,
    lifetimes: usize,
    alias: Option<Ident>,
}

impl Parse for Entry {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let attributes = Attribute::parse_outer(input)?;
        let root: Option<Token![::]> = input.parse()?;
        let (mut names, mut is_glob) = (vec![Ident::parse_any(input)?], false);
        while !is_glob && input.parse::<Option<Token![::]>>()?.is_some() {
            is_glob = input.parse::<Option<Token![*]>>()?.is_some();
            names.extend((!is_glob).then(|| Ident::parse_any(input)).transpose()?);
        }
        let mut lifetimes = 0;
        if input.parse::<Option<Token![<]>>()?.is_some() {
            lifetimes = Punctuated::<Lifetime, Token![,]>::parse_separated_nonempty(input)?.len();
            input.parse::<Token![>]>()?;
        }
        let alias = input.parse::<Option<Token![as]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { attributes, path: quote!(#root #(#names)::*), names, is_glob, lifetimes, alias })
    }
}

impl Entry {
    fn last(&self) -> &Ident {
        &self.names[self.names.len() - 1]
    }

    /// The inline modules that the entry names: several, if `cfg` selects among them.
    fn modules<'a>(&self, items: &'a [Item]) -> Vec<&'a ItemMod> {
        let mut names = self.names.iter().filter(|name| *name != "self");
        let first = names.next().filter(|_| names.next().is_none());
        modules(items).filter(|module| Some(&module.ident) == first).collect()
    }

    /// Another module's `Tag` is named after that module.
    fn variant(&self) -> Variant {
        let name = match (&self.alias, &self.names[..]) {
            (Some(alias), _) => alias.clone(),
            (None, [.., module, last]) if last == "Tag" => camel_case(module),
            _ => self.last().clone(),
        };
        let variant = Variant::new(&name, self.lifetimes, cfgs(&self.attributes), None);
        Variant { path: self.path.clone(), ..variant }
    }
}

fn spelled(path: &TokenStream) -> String {
    path.to_string().replace(' ', "")
}

fn camel_case(module: &Ident) -> Ident {
    let name = module.unraw().to_string();
    let words = name.split('_').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters)
    });
    syn::parse_str(&String::from_iter(words)).unwrap_or_else(|_| format_ident!("Module{name}"))
}

/// Adds the events that `include(..)` names to `variants`.
pub(super) fn include(
    list: TokenStream,
    items: &[Item],
    variants: &mut Vec<Variant>,
    errors: &mut Errors,
) {
    let usage = "write each entry as `Event`, `path::Event<'_>`, `path::Event as Name` or `module`";
    let entries = Punctuated::<Entry, Token![,]>::parse_terminated.parse2(list);
    let entries = errors.keep(entries.map_err(|error| syn::Error::new(error.span(), usage)));
    let entries = Vec::from_iter(entries.into_iter().flatten());
    let is_listed = |variant: &Variant| {
        entries.iter().any(|entry| spelled(&entry.path) == spelled(&variant.path))
    };
    for entry in &entries {
        let (modules, path) = (entry.modules(items), spelled(&entry.path));
        let mut found = Vec::from_iter(modules.iter().flat_map(|module| nested(module)));
        let looks_like_module = entry.last().unraw().to_string().starts_with(char::is_lowercase);
        if modules.is_empty() && (entry.is_glob || looks_like_module && entry.alias.is_none()) {
            errors.at(&entry.path, format!("`{path}` is not an inline module directly inside this one; put `#[events]` on it, and include `{path}::Tag`"));
        } else if modules.is_empty() {
            found.push(entry.variant());
        } else if found.is_empty() {
            errors.at(&entry.path, format!("no `#[event]` or `tag` is written in `{path}`; include its events by path, as in `{path}::Event`"));
        } else {
            // An event that is also listed by its path has the name that it is given there.
            found.retain(|variant| !is_listed(variant));
        }
        for variant in found {
            let is_taken = |other: &Variant| {
                other.ident == variant.ident && (other.cfgs.is_empty() || variant.cfgs.is_empty())
            };
            if variants.iter().any(is_taken) {
                let (name, path) = (&variant.ident, spelled(&variant.path));
                errors.at(&entry.path, format!("`Tag` already has a variant `{name}`; give this event another name, with `{path} as Other{name}`"));
            } else {
                variants.push(variant);
            }
        }
    }
}
