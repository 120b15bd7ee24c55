//! One span's options, and the expressions that begin it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Expr, Ident};

use super::fields::{self, Field};
use super::outcome::Outcome;
use crate::errors::Errors;
use crate::options::{Options, site_name};
use crate::tokens::{hidden, location};

#[derive(Clone)]
pub(super) struct Probe {
    pub(super) name: Option<Expr>,
    pub(super) fields: Vec<Field>,
    pub(super) outcome: Outcome,
    pub(super) future: Option<Ident>,
    is_disabled: bool,
    /// Whether a macro on an enclosing item may need to see `async fn`.
    pub(super) keeps_async_fn: bool,
    pub(super) private: TokenStream,
    /// The source location that is stored in the catalog.
    pub(super) location: Span,
}

impl Probe {
    pub(super) fn new(options: &Options, errors: &mut Errors) -> Self {
        Self {
            name: options.name.clone(),
            fields: fields::parse(options.arguments_of("fields").unwrap_or_default(), errors),
            outcome: Outcome::new(options, errors),
            future: options.keyword("future").cloned(),
            is_disabled: options.keyword("disabled").is_some(),
            keeps_async_fn: false,
            private: options.krate.private(),
            location: Span::call_site(),
        }
    }

    fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    /// An expression for the span's `SpanGuard`.
    pub(super) fn guard(&self) -> TokenStream {
        let Self { private, .. } = self;
        let site = hidden("site");
        let begin = if self.has_fields() {
            let fields = fields::expand(&self.fields, private);
            quote!(#private::begin_with_fields(#site, #fields))
        } else {
            quote!(#private::begin(#site.event()))
        };
        self.if_enabled(&begin, &quote!(#private::SpanGuard::inert()))
    }

    /// An expression for the `Timing` of a future. Fields are evaluated immediately.
    pub(super) fn timing(&self) -> TokenStream {
        let Self { private, .. } = self;
        if !self.has_fields() {
            let site = self.site();
            return quote!(#private::Timing::at_first_poll(#site));
        }
        let (site, fields) = (hidden("site"), fields::expand(&self.fields, private));
        let begin = quote!(#private::Timing::with_fields(#site, #fields));
        self.if_enabled(&begin, &quote!(#private::Timing::OFF))
    }

    /// For a generated async block: its `Timing`, and the statement that it must start with. That
    /// statement evaluates the fields at the first poll, from the block's captured arguments.
    pub(super) fn timing_from_inside(&self) -> (TokenStream, TokenStream) {
        let Self { private, .. } = self;
        if !self.has_fields() {
            return (self.timing(), TokenStream::new());
        }
        let (site, fields) = (hidden("site"), fields::expand(&self.fields, private));
        let begin = quote!(#private::begin_inside(#site, #fields););
        let began = self.if_enabled(&quote!(#begin true), &quote!(false));
        let flag = hidden("began");
        let prologue =
            quote!(if { let #flag = #began; #flag } { #private::yield_to_wrapper().await; });
        (quote!(#private::Timing::BEGINS_INSIDE), prologue)
    }

    pub(super) fn wrap(&self, timing: &TokenStream, future: &TokenStream) -> TokenStream {
        let Self { private, .. } = self;
        if let Some(record) = self.outcome.record(private) {
            let (result, target) = (self.outcome.result(), hidden("target"));
            let is_err = match self.outcome.err {
                Some(_) => quote!(#private::Fallible::is_err(#result)),
                None => quote!(false),
            };
            let inspect = quote!(|#result, #target| { #record #is_err });
            return quote!(#private::Timing::wrap_inspected(#timing, #future, #inspect));
        }
        let wrap = match &self.outcome.err {
            Some(err) => Ident::new("wrap_fallible", err.keyword.span()),
            None => Ident::new("wrap", Span::call_site()),
        };
        quote!(#private::Timing::#wrap(#timing, #future))
    }

    fn if_enabled(&self, on: &TokenStream, off: &TokenStream) -> TokenStream {
        let Self { private, .. } = self;
        let (site, declaration) = (hidden("site"), self.site());
        quote!({
            let #site = #declaration;
            if #private::HAS_PROBES && #site.enabled() { #on } else { #off }
        })
    }

    fn site(&self) -> TokenStream {
        let Self { private, .. } = self;
        let name = match &self.name {
            Some(name) => site_name(name, private),
            None => quote!({
                enum __SpanName {}
                #private::Name::Path(#private::type_name::<__SpanName>)
            }),
        };
        let location = location(self.location);
        let new =
            if self.has_fields() { quote!(Site::with_late_schema) } else { quote!(plain_span) };
        let disabled = self.is_disabled.then(|| quote!(.disabled()));
        quote!(#private::site!(#private::#new(#name, #location) #disabled))
    }
}
