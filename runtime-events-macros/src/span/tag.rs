//! `tag = Name`: a type that consumers decode a span's fields as. The probe itself is unchanged.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, FnArg, Ident, Lifetime, Pat, Signature, Type, parse_quote};

use super::SPAN;
use super::fields::Field;
use super::probe::Probe;
use crate::attributes::{all, cfgs, ends_in};
use crate::errors::Errors;
use crate::items::{Block, Function, Member, members};
use crate::options::Options;
use crate::tag_traits::{Case, standard_traits, tag_impl};
use crate::tokens::{is_word, last_segment, outermost};

/// The type that a function's `tag` declares.
pub(crate) struct SpanTag {
    pub(crate) ident: Ident,
    pub(crate) borrows: bool,
    pub(crate) cfgs: Vec<TokenStream>,
    /// The span's name, which has to be a constant.
    pub(super) name: Expr,
    /// The type, and then its impls.
    pub(super) items: TokenStream,
}

/// Where a tag is declared.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) visibility: TokenStream,
    /// The type or trait that the function belongs to.
    pub(super) owner: Option<Ident>,
    pub(super) cfgs: Vec<TokenStream>,
}

impl SpanTag {
    pub(super) fn new<'a>(
        signature: &Signature,
        options: &Options,
        probe: &'a Probe,
        Place { visibility, owner, cfgs }: Place,
        errors: &mut Errors,
    ) -> Option<Self> {
        let mut ident: Ident = options.value_of("tag", errors)?;
        // With the macro's hygiene, a type that only consumers use is not reported as dead code.
        ident.set_span(ident.span().resolved_at(Span::call_site()));
        let function =
            owner.iter().chain([&signature.ident]).map(|name| format!("::{}", name.unraw()));
        let function: String = function.collect();
        let default_name = || parse_quote!(::core::concat!(::core::module_path!(), #function));
        let name = probe.name.clone().unwrap_or_else(default_name);

        let mut decoded = Decoded { signature, borrows: false, is_concrete: true };
        let mut taken = HashSet::new();
        let typed = |field: &'a Field| {
            let ident = identifier(&field.name);
            if !taken.insert(ident.clone()) {
                errors.at(
                    &field.label,
                    format!("the tag already has a field `{ident}`; rename one of the two"),
                );
                return None;
            }
            Some((field, errors.keep(decoded.type_of(field))?))
        };
        let typed: Vec<(&Field, Type)> = probe.fields.iter().filter_map(typed).collect();
        let members = typed.iter().map(|(field, ty)| {
            let (name, ident) = (&field.name, identifier(&field.name));
            let doc = format!("The field `{name}`.");
            quote!(#[doc = #doc] #[payload(rename = #name)] pub #ident: #ty,)
        });
        let body = if typed.is_empty() { quote!(;) } else { quote!({ #(#members)* }) };
        let (krate, private, borrows) = (&options.krate, &probe.private, decoded.borrows);
        let with = |lifetime| if borrows { quote!(#ident<#lifetime>) } else { quote!(#ident) };
        let (declared, payload) = (with(quote!('a)), with(quote!('static)));
        let generics = borrows.then(|| quote!(<'a>));
        let fields = typed.iter().map(|(field, ty)| (identifier(&field.name).into(), quote!(#ty)));
        let case = Case { ident: ident.clone(), cfgs: Vec::new(), fields: fields.collect() };
        let traits = standard_traits(&ident, borrows, false, &[case]);
        let header = quote!(impl #generics #private::Tag for #declared);
        let tag = tag_impl(&header, &name, [&payload, &with(quote!('__record))], true, private);
        let doc = format!("The fields of the span around `{}`.", &function[2..]);
        let items = quote! {
            #(#cfgs)*
            #[doc = #doc]
            #[derive(#krate::EventPayload)]
            #[payload(crate = #krate)]
            #visibility struct #declared #body

            #(#cfgs)*
            const _: () = { #traits #tag };
        };
        Some(Self { ident, borrows, cfgs, name, items })
    }
}

/// A field's name as an identifier: `http.method` becomes `http_method`.
fn identifier(name: &str) -> Ident {
    let word = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let spellings = [name.to_owned(), word.clone(), format!("r#{word}")];
    let parsed = spellings.iter().find_map(|spelling| syn::parse_str::<Ident>(spelling).ok());
    parsed.unwrap_or_else(|| format_ident!("field_{word}"))
}

/// Turns the type of a recorded value into one that can be decoded.
struct Decoded<'a> {
    signature: &'a Signature,
    borrows: bool,
    is_concrete: bool,
}

impl Decoded<'_> {
    fn type_of(&mut self, field: &Field) -> syn::Result<Type> {
        let Field { label, value, .. } = field;
        let text = field.wrapper.map(|_| parse_quote!(&::core::primitive::str));
        let Some(recorded) = text.or(field.ty.clone()).or_else(|| self.argument_type(value)) else {
            let fix = format!("{}: Type = {value}", label.to_string().replace(' ', ""));
            let message = format!("`tag` cannot see the type of this value; write `{fix}`");
            return Err(syn::Error::new_spanned(label, message));
        };
        let mut ty = parse_quote!(&#recorded);
        self.visit_type_mut(&mut ty);
        if std::mem::replace(&mut self.is_concrete, true) {
            return Ok(ty);
        }
        let message = "a tag's field cannot have a type that depends on `Self` or on generics; \
                       write `name: Type = value`, or record its text with `%` or `?`";
        Err(syn::Error::new_spanned(label, message))
    }

    fn argument_type(&self, value: &TokenStream) -> Option<Type> {
        let name: Ident = syn::parse2(value.clone()).ok()?;
        self.signature.inputs.iter().find_map(|argument| match argument {
            FnArg::Typed(typed) if matches!(&*typed.pat, Pat::Ident(bound) if bound.ident == name) => {
                Some((*typed.ty).clone())
            }
            _ => None,
        })
    }
}

/// Whether the last segment of `ty` is one of `names`, with no arguments.
fn is_named(ty: &Type, names: &[&str]) -> bool {
    last_segment(ty)
        .is_some_and(|last| last.arguments.is_none() && names.iter().any(|name| last.ident == name))
}

impl VisitMut for Decoded<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Group(group) => *ty = (*group.elem).clone(),
            // Only text and bytes can be borrowed from a record.
            Type::Reference(reference) => match &*reference.elem {
                Type::Slice(slice) if !is_named(&slice.elem, &["u8"]) => {
                    let item = &slice.elem;
                    *ty = parse_quote!(::std::vec::Vec<#item>);
                }
                target
                    if is_named(target, &["str", "Path", "OsStr"])
                        || matches!(target, Type::Slice(_)) =>
                {
                    (self.borrows, *ty) = (true, parse_quote!(&'a #target));
                    return;
                }
                Type::Group(group) => *reference.elem = (*group.elem).clone(),
                target => *ty = target.clone(),
            },
            Type::ImplTrait(_) | Type::TraitObject(_) | Type::Infer(_) => {
                self.is_concrete = false;
                return;
            }
            _ => return visit_mut::visit_type_mut(self, ty),
        }
        self.visit_type_mut(ty);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        (self.borrows, *lifetime) = (true, parse_quote!('a));
    }

    fn visit_ident_mut(&mut self, ident: &mut Ident) {
        let generics = &self.signature.generics;
        let types = generics.type_params().map(|param| &param.ident);
        let mut params = types.chain(generics.const_params().map(|param| &param.ident));
        self.is_concrete &= ident != "Self" && params.all(|param| param != ident);
    }
}

/// For `#[events]`: declares the tags of a module's functions and methods as public types of the
/// module. Returns its new content, in which no `#[span]` has a `tag` any more.
pub(crate) fn declare_tags(
    content: TokenStream,
    errors: &mut Errors,
) -> (TokenStream, Vec<SpanTag>) {
    let (mut tags, place) =
        (Vec::new(), Place { visibility: quote!(pub), owner: None, cfgs: Vec::new() });
    let mut new = take_tags(members(content.clone()), &place, &mut tags, errors);
    if tags.is_empty() {
        return (content, tags);
    }
    new.extend(tags.iter().map(|tag| tag.items.clone()));
    (new, tags)
}

fn take_tags(
    members: Vec<Member>,
    place: &Place,
    tags: &mut Vec<SpanTag>,
    errors: &mut Errors,
) -> TokenStream {
    let inside = |attributes: &[Attribute]| Place {
        cfgs: [place.cfgs.clone(), cfgs(attributes)].concat(),
        ..place.clone()
    };
    let rewrite = |member| match member {
        Member::Function(mut function) => {
            let place = inside(&function.attributes);
            tags.extend(take_tag(&mut function, &place, errors));
            function.into_token_stream()
        }
        Member::Block(block @ Block { is_module: false, .. }) => {
            let place = Place { owner: block.name.clone(), ..inside(&block.attributes) };
            block.with_content(take_tags(block.members(), &place, tags, errors))
        }
        other => other.into_token_stream(),
    };
    members.into_iter().map(rewrite).collect()
}

/// One tag for each `#[span]` that a `cfg_attr` may select. `#[span]` reports all other errors.
fn take_tag(function: &mut Function, place: &Place, errors: &mut Errors) -> Vec<SpanTag> {
    let (mut tags, mut attributes) = (Vec::new(), TokenStream::new());
    for mut attribute in all(&function.attributes) {
        if ends_in(attribute.meta.path(), "span") {
            let (mut arguments, reported_later) = (attribute.arguments(), &mut Errors::default());
            let options = Options::parse(arguments.clone(), &SPAN, reported_later);
            let (probe, mut place) = (Probe::new(&options, reported_later), place.clone());
            place.cfgs.extend(attribute.condition().map(|condition| quote!(#[cfg(#condition)])));
            // With no `tag` to take, the attribute stays, and reports a malformed one itself.
            let is_valid = options.value_of::<Ident>("tag", reported_later).is_some();
            let tag = is_valid
                .then(|| SpanTag::new(&function.signature, &options, &probe, place, errors));
            if let Some(tag) = tag.flatten() {
                arguments.retain(|argument| !is_word(&outermost(argument.clone())[0], "tag"));
                let name = (probe.name.is_none() && !options.has_name_error).then_some(&tag.name);
                let (path, name) = (attribute.meta.path(), name.into_iter());
                attribute.meta = parse_quote!(#path(#(#name,)* #(#arguments),*));
                tags.push(tag);
            }
        }
        attribute.to_tokens(&mut attributes);
    }
    if let (false, Ok(attributes)) = (tags.is_empty(), Attribute::parse_outer.parse2(attributes)) {
        function.attributes = attributes;
    }
    tags
}
