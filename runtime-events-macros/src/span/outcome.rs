//! The options `err` and `ret`, which inspect what a function returns.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::fields::{self, Field};
use crate::errors::Errors;
use crate::options::Options;
use crate::tokens::hidden;

#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) err: Option<Inspection>,
    pub(super) ret: Option<Inspection>,
}

#[derive(Clone)]
pub(super) struct Inspection {
    pub(super) keyword: Ident,
    /// The library's type that records the value as text, if the option asks for text.
    wrapper: Option<&'static str>,
}

impl Inspection {
    fn parse(option: &str, options: &Options, errors: &mut Errors) -> Option<Self> {
        let format = options.arguments_of(option)?;
        let wrapper = match &*format.to_string() {
            "" => None,
            "Display" => Some("Displayed"),
            "Debug" => Some("Debugged"),
            _ => {
                let forms = format!("`{option}`, `{option}(Display)` or `{option}(Debug)`");
                errors.at(format, format!("unknown format; write {forms}"));
                None
            }
        };
        Some(Self { keyword: options.keyword(option)?.clone(), wrapper })
    }

    /// A statement that adds the text of the variable `value` to the span `target`.
    fn record_text(&self, name: &str, private: &TokenStream) -> Option<TokenStream> {
        let (value, span) = (self.variable(), self.span());
        let field = Field::text(name, self.wrapper?, quote_spanned!(span=> *#value));
        let (fields, target) = (fields::expand(&[field], private), hidden("target"));
        Some(fields::if_enabled(
            |site| quote!(#private::add_fields(#site, #target, #fields);),
            private,
        ))
    }

    /// Errors about the value's type point at the option.
    fn span(&self) -> Span {
        Span::mixed_site().located_at(self.keyword.span())
    }

    fn variable(&self) -> Ident {
        Ident::new("__value", self.span())
    }
}

impl Outcome {
    pub(super) fn new(options: &Options, errors: &mut Errors) -> Self {
        Self {
            err: Inspection::parse("err", options, errors),
            ret: Inspection::parse("ret", options, errors),
        }
    }

    /// One of the options, if any is given.
    pub(super) fn keyword(&self) -> Option<&Ident> {
        self.err.as_ref().or(self.ret.as_ref()).map(|option| &option.keyword)
    }

    /// The variable that holds a reference to the result. Errors about its type point at `err`.
    pub(super) fn result(&self) -> Ident {
        let span = self.keyword().map_or(Span::call_site(), Ident::span);
        Ident::new("__returned", Span::mixed_site().located_at(span))
    }

    /// The statement that adds [`Self::result`] to the span in the variable `target`, if any of it
    /// is recorded. With `err`, `ret` records the value inside an `Ok`.
    pub(super) fn record(&self, private: &TokenStream) -> Option<TokenStream> {
        let (result, target) = (self.result(), hidden("target"));
        let returned = self.ret.as_ref().map(|ret| {
            let value = ret.variable();
            let typed = |site| quote!(#private::add_returned(#site, #target, #value););
            let record = ret.record_text("return", private);
            (value.clone(), record.unwrap_or_else(|| fields::if_enabled(typed, private)))
        });
        let Some(err) = &self.err else {
            return returned.map(|(value, record)| quote!({ let #value = #result; #record }));
        };
        let failure = err.record_text("error", private).map(|record| (err.variable(), record));
        let arms = [(quote!(Ok), returned), (quote!(Err), failure)];
        let statements = arms.into_iter().filter_map(|(variant, arm)| {
            let (value, record) = arm?;
            let found = quote!(#private::Fallible::as_result(#result));
            Some(quote!(if let ::core::result::Result::#variant(#value) = #found { #record }))
        });
        Some(statements.collect::<TokenStream>()).filter(|all| !all.is_empty())
    }
}
