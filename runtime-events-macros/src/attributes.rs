//! Finds attributes inside an item, where the compiler has not yet applied `cfg` and `cfg_attr`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Meta, Path, Token};

use crate::options::{split, until_comma};

/// An attribute, and the predicates of the `cfg_attr`s around it.
pub(crate) struct Conditional {
    pub(crate) meta: Meta,
    conditions: Vec<TokenStream>,
}

impl Conditional {
    /// The predicate under which the attribute applies, or `None` if it always does.
    pub(crate) fn condition(&self) -> Option<TokenStream> {
        let conditions = &self.conditions;
        (!conditions.is_empty()).then(|| quote!(all(#(#conditions),*)))
    }

    /// The arguments in the attribute's parentheses.
    pub(crate) fn arguments(&self) -> Vec<TokenStream> {
        split(self.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default())
    }

    fn flattened(self) -> Vec<Self> {
        let parts = |input: ParseStream<'_>| {
            let condition = until_comma(input)?;
            input.parse::<Option<Token![,]>>()?;
            Ok((condition, Punctuated::<Meta, Token![,]>::parse_terminated(input)?))
        };
        let list = self.meta.require_list().ok().filter(|list| list.path.is_ident("cfg_attr"));
        let Some(Ok((condition, inside))) = list.map(|list| list.parse_args_with(parts)) else {
            return vec![self];
        };
        let conditions = [self.conditions, vec![condition]].concat();
        let inside = inside.into_iter().map(|meta| Self { meta, conditions: conditions.clone() });
        inside.flat_map(Self::flattened).collect()
    }
}

impl ToTokens for Conditional {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let meta = &self.meta;
        tokens.extend(match self.condition() {
            Some(condition) => quote!(#[cfg_attr(#condition, #meta)]),
            None => quote!(#[#meta]),
        });
    }
}

/// The attributes, with those inside a `cfg_attr` in its place.
pub(crate) fn all(attributes: &[Attribute]) -> impl Iterator<Item = Conditional> {
    let top_level = |attribute: &Attribute| Conditional {
        meta: attribute.meta.clone(),
        conditions: Vec::new(),
    };
    attributes.iter().map(top_level).flat_map(Conditional::flattened)
}

/// The attributes whose path ends in `name`, so that `#[runtime_events::span]` counts too.
pub(crate) fn named(attributes: &[Attribute], name: &str) -> Vec<Conditional> {
    all(attributes).filter(|attribute| ends_in(attribute.meta.path(), name)).collect()
}

pub(crate) fn ends_in(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// The `cfg`s among `attributes`, so that generated code is compiled only when the user's is.
pub(crate) fn cfgs(attributes: &[Attribute]) -> Vec<TokenStream> {
    named(attributes, "cfg").iter().map(ToTokens::to_token_stream).collect()
}
