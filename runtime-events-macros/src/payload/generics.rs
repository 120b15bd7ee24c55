//! Works out `type Of<'a>`, the impl's bounds, and which fields may borrow from a record.
//!
//! Every lifetime becomes the record's. A type parameter `T` becomes `T::Of<'a>`, so that
//! `Wrapper<&str>` borrows. Where that cannot be spelt, as with a field of type `T::Item`, the
//! parameters stay as they are, and the fields that use them decode without borrowing.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Ident, Lifetime, PathArguments, PathSegment, Type};

use super::parse::{Codec, Field, Payload};
use crate::tokens::{flatten, is_punct};

/// Containers that put bounds on their first parameter, which a struct need not repeat.
const DEMANDING: [&str; 5] = ["HashMap", "HashSet", "BTreeMap", "BTreeSet", "Cow"];

pub(super) struct Mapping<'a> {
    payload: &'a Payload<'a>,
    /// The record's lifetime.
    pub(super) lifetime: Lifetime,
    /// The type parameters that become `T::Of<'a>`, and those that stay.
    mapped: Vec<&'a Ident>,
    kept: Vec<&'a Ident>,
}

impl<'a> Mapping<'a> {
    pub(super) fn new(payload: &'a Payload<'a>) -> Self {
        let (own, other) = fields_by_codec(payload);
        let declared = declared_bounds(payload);
        let params = payload.generics.type_params().map(|param| &param.ident);
        let (mut mapped, mut kept): (Vec<_>, Vec<_>) =
            params.partition(|param| own.iter().any(|field| mentions(field.ty, param)));
        let must_stay = |param: &Ident| {
            let uses = own.iter().filter(|field| mentions(field.ty, param));
            let bounds: Vec<_> = declared.iter().filter(|bound| mentions(bound, param)).collect();
            other.iter().any(|field| mentions(field.ty, param))
                || bounds.iter().any(|bound| is_rigid(bound, param))
                || uses.clone().any(|field| is_rigid(field.ty, param))
                || (bounds.is_empty() && uses.clone().any(|field| is_demanded(field.ty, param)))
        };
        if mapped.iter().any(|param| must_stay(param)) {
            kept.append(&mut mapped);
        }
        Self { payload, lifetime: Lifetime::new("'__record", Span::call_site()), mapped, kept }
    }

    /// The type of `Of`.
    pub(super) fn decoded_type(&self) -> TokenStream {
        let ident = self.payload.ident;
        let arguments = self.payload.generics.params.iter().map(|param| match param {
            GenericParam::Lifetime(_) => self.lifetime.to_token_stream(),
            GenericParam::Type(param) => self.decoded(&param.ident),
            GenericParam::Const(param) => param.ident.to_token_stream(),
        });
        quote!(#ident<#(#arguments),*>)
    }

    /// The impl's `where` predicates.
    pub(super) fn bounds(&self) -> Vec<TokenStream> {
        let (private, lifetime) = (self.payload.krate.private(), &self.lifetime);
        let written =
            self.payload.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let mut bounds: Vec<_> = written.map(ToTokens::to_token_stream).collect();
        bounds.extend(self.mapped.iter().map(|param| quote!(#param: #private::EventPayload)));
        bounds.extend(self.kept.iter().map(|param| quote!(#param: 'static)));
        for bound in declared_bounds(self.payload) {
            if self.mapped.iter().any(|param| mentions(&bound, param)) {
                let bound = self.decoded(bound);
                bounds.push(quote!(for<#lifetime> #bound));
            }
        }
        for Field { ty, .. } in fields_by_codec(self.payload).0 {
            if self.uses_kept(ty) {
                let owned = self
                    .substitute(ty.to_token_stream(), &Lifetime::new("'static", Span::call_site()));
                bounds.push(quote!(#ty: #private::EventPayload<Of<'static> = #owned>));
            }
        }
        bounds
    }

    /// Whether a field of this type is tied to the record's lifetime once it is decoded.
    pub(super) fn borrows(&self, ty: &Type) -> bool {
        let generics = self.payload.generics;
        let is_generic = generics.lifetimes().any(|param| mentions(ty, &param.lifetime.ident))
            || self.mapped.iter().any(|param| mentions(ty, param))
            || (mentions(ty, "Self") && !generics.params.is_empty());
        is_generic && !mentions(ty, "static") && !self.uses_kept(ty)
    }

    /// A bound on a field that holds the type itself would be circular, and is not needed.
    fn uses_kept(&self, ty: &Type) -> bool {
        let tokens = flatten(ty.to_token_stream());
        let is_recursive = tokens.iter().enumerate().any(|(at, token)| {
            let is_in_path = at > 0 && is_punct(&tokens[at - 1], ':');
            !is_in_path && matches!(token, TokenTree::Ident(ident) if ident == self.payload.ident || ident == "Self")
        });
        !is_recursive && self.kept.iter().any(|param| mentions(ty, param))
    }

    /// `tokens` as they are for the decoded type.
    pub(super) fn decoded(&self, tokens: impl ToTokens) -> TokenStream {
        self.substitute(tokens.into_token_stream(), &self.lifetime)
    }

    fn substitute(&self, tokens: TokenStream, lifetime: &Lifetime) -> TokenStream {
        let (private, generics) = (self.payload.krate.private(), self.payload.generics);
        let mut follows_tick = false;
        let substituted = tokens.into_iter().map(|token| {
            let is_lifetime = std::mem::replace(&mut follows_tick, is_punct(&token, '\''));
            match token {
                TokenTree::Group(group) => {
                    Group::new(group.delimiter(), self.substitute(group.stream(), lifetime))
                        .into_token_stream()
                }
                TokenTree::Ident(ident) if is_lifetime => {
                    let is_own = generics.lifetimes().any(|param| param.lifetime.ident == ident);
                    if is_own { &lifetime.ident } else { &ident }.to_token_stream()
                }
                TokenTree::Ident(ident) if self.mapped.contains(&&ident) => {
                    quote!(<#ident as #private::EventPayload>::Of<#lifetime>)
                }
                other => other.into(),
            }
        });
        substituted.collect()
    }
}

/// The fields that go through their own `EventPayload`, and the rest.
fn fields_by_codec<'a>(payload: &'a Payload<'a>) -> (Vec<&'a Field<'a>>, Vec<&'a Field<'a>>) {
    let fields = payload.groups().into_iter().flat_map(|fields| &fields.list);
    fields.partition(|field| matches!(field.codec, Codec::Own))
}

/// The type's bounds as predicates, wherever they were written.
fn declared_bounds(payload: &Payload<'_>) -> Vec<TokenStream> {
    let inline = payload.generics.type_params().filter(|param| !param.bounds.is_empty());
    let inline = inline.map(|syn::TypeParam { ident, bounds, .. }| quote!(#ident: #bounds));
    let clause = payload.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    inline.chain(clause.map(ToTokens::to_token_stream)).collect()
}

fn mentions(tokens: impl ToTokens, name: impl ToString) -> bool {
    let name = name.to_string();
    flatten(tokens.into_token_stream())
        .iter()
        .any(|token| matches!(token, TokenTree::Ident(ident) if *ident == name))
}

/// Whether `tokens` would not hold, or not parse, with `param::Of<'a>` in place of `param`.
fn is_rigid(tokens: impl ToTokens, param: &Ident) -> bool {
    let words: Vec<_> =
        flatten(tokens.into_token_stream()).iter().map(ToString::to_string).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let is_projection =
        |run: &[&str]| matches!(run, [first, ":", ":"] | [first, "as", _] if param == first);
    words.iter().any(|word| matches!(*word, "static" | "?" | "for"))
        || words.windows(3).any(is_projection)
}

fn is_demanded(ty: &Type, param: &Ident) -> bool {
    struct Search<'a>(&'a Ident, bool);

    impl VisitMut for Search<'_> {
        fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
            if let PathArguments::AngleBracketed(arguments) = &segment.arguments {
                let first =
                    arguments.args.iter().find(|arg| matches!(arg, syn::GenericArgument::Type(_)));
                self.1 |=
                    DEMANDING.iter().any(|name| segment.ident == name) && mentions(first, self.0);
            }
            visit_mut::visit_path_segment_mut(self, segment);
        }
    }

    let mut search = Search(param, false);
    search.visit_type_mut(&mut ty.clone());
    search.1
}
