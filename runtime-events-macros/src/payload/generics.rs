//! Works out `type Of<'a>`, the impl's bounds, and which fields may borrow from a record.
//!
//! Every lifetime becomes the record's. A type parameter `T` is *mapped* to `T::Of<'a>`, so that
//! `Wrapper<&str>` borrows. Where that is impossible, as with a field of type `T::Item`, all
//! parameters are *kept* unchanged, and the fields that use them decode without borrowing.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, GenericParam, Ident, Lifetime, PathArguments, PathSegment, Type,
    WherePredicate,
};

use super::parse::{Codec, Field, Payload};
use crate::tokens::{flatten, is_punct, is_word};

/// The bounds that a map or set field needs on its parameters, which its struct need not declare.
struct KeyedCollection {
    key: Type,
    key_bounds: TokenStream,
    hasher: Option<Type>,
}

pub(super) struct Mapping<'a> {
    payload: &'a Payload<'a>,
    /// The record's lifetime.
    pub(super) lifetime: Lifetime,
    /// The type parameters that become `T::Of<'a>`. The others are in `kept`.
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
        let must_keep = |param: &Ident| {
            let uses = own.iter().filter(|field| mentions(field.ty, param));
            let mut bounds = declared.iter().filter(|bound| mentions(bound, param));
            other.iter().any(|field| mentions(field.ty, param))
                || bounds.any(|bound| prevents_mapping(bound, param))
                || uses.clone().any(|field| prevents_mapping(field.ty, param))
                || uses
                    .flat_map(|field| maps_and_sets(field.ty))
                    .any(|map| mentions(map.hasher, param))
                || is_in_payload_bound(payload, param)
        };
        if mapped.iter().any(|param| must_keep(param)) {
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

    /// The impl's `where` predicates, with all the bounds of its type parameters.
    pub(super) fn bounds(&self) -> Vec<TokenStream> {
        let (private, lifetime) = (&self.payload.private, &self.lifetime);
        let declared = declared_bounds(self.payload).into_iter();
        let mut bounds: Vec<_> = declared.map(|bound| self.generalised(bound)).collect();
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
                    .substitute(ty.to_token_stream(), &|_| Ident::new("static", Span::call_site()));
                bounds.push(
                    self.generalised(quote!(#ty: #private::EventPayload<Of<'static> = #owned>)),
                );
            }
            for KeyedCollection { key, key_bounds, .. } in maps_and_sets(ty) {
                if self.mapped.iter().any(|param| mentions(&key, param)) {
                    let key = self.decoded(key);
                    bounds.push(quote!(for<#lifetime> #key: #key_bounds));
                }
            }
        }
        bounds
    }

    /// A bound on a kept parameter must also hold for the record's lifetime. This makes it hold for
    /// all lifetimes, because given a bound on the type's own lifetime the compiler tries no other.
    fn generalised(&self, bound: TokenStream) -> TokenStream {
        let own = self.payload.generics.lifetimes().map(|param| &param.lifetime.ident);
        let own: Vec<_> = own.filter(|lifetime| mentions(&bound, lifetime)).collect();
        let uses_kept = self.kept.iter().any(|param| mentions(&bound, param));
        let uses_mapped = self.mapped.iter().any(|param| mentions(&bound, param));
        if own.is_empty() || !uses_kept || uses_mapped || mentions(&bound, "for") {
            return bound;
        }
        let any = |lifetime: &Ident| format_ident!("__any_{lifetime}");
        let binder = own.iter().map(|own| Lifetime::new(&format!("'{}", any(own)), own.span()));
        let bound = self.substitute(bound, &any);
        quote!(for<#(#binder),*> #bound)
    }

    /// Whether a field of this type is tied to the record's lifetime once it is decoded.
    pub(super) fn borrows(&self, ty: &Type) -> bool {
        let generics = self.payload.generics;
        let is_generic = generics.lifetimes().any(|param| mentions(ty, &param.lifetime.ident))
            || self.mapped.iter().any(|param| mentions(ty, param))
            || (mentions(ty, "Self") && !generics.params.is_empty());
        is_generic && !mentions(ty, "static") && !self.uses_kept(ty)
    }

    /// False for a recursive field: a bound on it would be circular, and is not needed.
    fn uses_kept(&self, ty: &Type) -> bool {
        let tokens = flatten(ty.to_token_stream());
        let is_recursive = tokens.iter().enumerate().any(|(at, token)| {
            let is_in_path = at > 0 && is_punct(&tokens[at - 1], ':');
            !is_in_path && matches!(token, TokenTree::Ident(ident) if ident == self.payload.ident || ident == "Self")
        });
        !is_recursive && self.kept.iter().any(|param| mentions(ty, param))
    }

    /// Rewrites `tokens` in terms of the decoded type's lifetime and parameters.
    pub(super) fn decoded(&self, tokens: impl ToTokens) -> TokenStream {
        self.substitute(tokens.into_token_stream(), &|_| self.lifetime.ident.clone())
    }

    /// Renames the type's lifetimes in `tokens`, and replaces each mapped `T` with `T::Of`.
    fn substitute(&self, tokens: TokenStream, rename: &dyn Fn(&Ident) -> Ident) -> TokenStream {
        let (private, generics) = (&self.payload.private, self.payload.generics);
        let mut follows_tick = false;
        let substituted = tokens.into_iter().map(|token| {
            let is_lifetime = std::mem::replace(&mut follows_tick, is_punct(&token, '\''));
            match token {
                TokenTree::Group(group) => {
                    Group::new(group.delimiter(), self.substitute(group.stream(), rename))
                        .into_token_stream()
                }
                TokenTree::Ident(ident) if is_lifetime => {
                    let is_own = generics.lifetimes().any(|param| param.lifetime.ident == ident);
                    if is_own { rename(&ident) } else { ident }.into_token_stream()
                }
                TokenTree::Ident(ident) if self.mapped.contains(&&ident) => {
                    let lifetime =
                        Lifetime::new(&format!("'{}", rename(&ident)), Span::call_site());
                    quote!(<#ident as #private::EventPayload>::Of<#lifetime>)
                }
                other => other.into(),
            }
        });
        substituted.collect()
    }
}

/// Splits the fields into those encoded by their own `EventPayload` impl, and the rest.
fn fields_by_codec<'a>(payload: &'a Payload<'a>) -> (Vec<&'a Field<'a>>, Vec<&'a Field<'a>>) {
    let fields = payload.groups().into_iter().flat_map(|fields| &fields.list);
    fields.partition(|field| matches!(field.codec, Codec::Own))
}

/// The type's inline and `where` bounds, all as predicates.
fn declared_bounds(payload: &Payload<'_>) -> Vec<TokenStream> {
    let inline = payload.generics.type_params().filter(|param| !param.bounds.is_empty());
    let inline = inline.map(|syn::TypeParam { ident, bounds, .. }| quote!(#ident: #bounds));
    let clause = payload.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    inline.chain(clause.map(ToTokens::to_token_stream)).collect()
}

fn mentions(tokens: impl ToTokens, name: impl ToString) -> bool {
    let name = name.to_string();
    flatten(tokens.into_token_stream()).iter().any(|token| is_word(token, &name))
}

/// Whether the type or bound in `tokens` could break if `param::Of<'a>` replaced `param`.
fn prevents_mapping(tokens: impl ToTokens, param: &Ident) -> bool {
    let words: Vec<_> =
        flatten(tokens.into_token_stream()).iter().map(ToString::to_string).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let is_projection =
        |run: &[&str]| matches!(run, [first, ":", ":"] | [first, "as", _] if param == first);
    words.iter().any(|word| matches!(*word, "static" | "?" | "for"))
        || words.windows(3).any(is_projection)
}

/// Whether a bound such as `Vec<param>: EventPayload` is declared. The compiler prefers such a
/// bound to the impl, and so cannot work out what the type decodes to.
fn is_in_payload_bound(payload: &Payload<'_>, param: &Ident) -> bool {
    let mut predicates = payload.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    predicates.any(|predicate| {
        let WherePredicate::Type(bound) = predicate else { return false };
        let is_compound = flatten(bound.bounded_ty.to_token_stream()).len() > 1;
        is_compound && mentions(&bound.bounded_ty, param) && mentions(&bound.bounds, "EventPayload")
    })
}

fn maps_and_sets(ty: &Type) -> Vec<KeyedCollection> {
    struct Search(Vec<KeyedCollection>);

    impl VisitMut for Search {
        fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
            self.0.extend(KeyedCollection::of(segment));
            visit_mut::visit_path_segment_mut(self, segment);
        }

        // Constants in a type need no bounds, and visiting them slows the build of this crate.
        fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
    }

    let mut search = Search(Vec::new());
    search.visit_type_mut(&mut ty.clone());
    search.0
}

impl KeyedCollection {
    fn of(segment: &PathSegment) -> Option<Self> {
        let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
        let argument = |position| match arguments.args.iter().nth(position) {
            Some(GenericArgument::Type(ty)) => Some(ty.clone()),
            _ => None,
        };
        let hashable = quote!(::core::hash::Hash + ::core::cmp::Eq);
        let (key_bounds, hasher) = match &*segment.ident.to_string() {
            "HashMap" => (hashable, argument(2)),
            "HashSet" => (hashable, argument(1)),
            "BTreeMap" | "BTreeSet" => (quote!(::core::cmp::Ord), None),
            _ => return None,
        };
        Some(Self { key: argument(0)?, key_bounds, hasher })
    }
}
