//! Parses and expands `fields(id, size = body.len(), %peer, ?state)`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Index, LitStr, Token, Type};

use crate::errors::Errors;
use crate::options::until_comma;
use crate::tokens::{hidden, location, outermost};

const USAGE: &str = "write a field as `name`, `name = value`, `%name` (Display) or `?name` (Debug)";

#[derive(Clone)]
pub(super) struct Field {
    pub(super) name: String,
    /// The tokens that spell the name.
    pub(super) label: TokenStream,
    /// The type in `name: Type = value`.
    pub(super) ty: Option<Type>,
    /// The library's type that records the value as text, if the field has a `%` or a `?`.
    pub(super) wrapper: Option<&'static str>,
    pub(super) value: TokenStream,
}

pub(super) fn parse(list: TokenStream, errors: &mut Errors) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    let parser = |input: ParseStream<'_>| {
        while !input.is_empty() {
            let ahead = input.fork();
            let is_named = parse_name(&ahead).is_ok();
            let has_type = is_named && ahead.peek(Token![:]) && !ahead.peek(Token![::]);
            let name = (has_type || is_named && is_assignment(&ahead))
                .then(|| parse_name(input))
                .transpose()?;
            let ty = has_type
                .then(|| input.parse::<Token![:]>().and_then(|_| input.parse()))
                .transpose()?;
            let (label, wrapper, value) = match name {
                Some((_, variable)) if !is_assignment(input) => {
                    (None, None, variable.into_iter().chain(until_comma(input)?).collect())
                }
                Some(name) => {
                    (Some((name, input.parse()?)), parse_wrapper(input)?, until_comma(input)?)
                }
                None => (None, parse_wrapper(input)?, until_comma(input)?),
            };
            match Field::new(label, wrapper, value, input) {
                Ok(field) if fields.iter().any(|earlier| earlier.name == field.name) => {
                    let problem = format!("there are two fields named `{}`", field.name);
                    errors.at(field.label, format!("{problem}; rename one, as in `other = ..`"));
                }
                Ok(_) if wrapper.is_some() && ty.is_some() => {
                    errors.at(ty, "a field with `%` or `?` is always text; remove this type");
                }
                Ok(field) => fields.push(Field { ty, ..field }),
                Err(error) => errors.push(error),
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(())
    };
    let parsed = parser.parse2(list);
    errors.keep(parsed);
    fields
}

/// A field's name, and the tokens that spell it.
type Label = (String, TokenStream);

impl Field {
    pub(super) fn text(name: &str, wrapper: &'static str, value: TokenStream) -> Self {
        let label = TokenStream::new();
        Self { name: name.into(), label, ty: None, wrapper: Some(wrapper), value }
    }

    /// Whether the value is a variable or one of its fields, and so is only borrowed.
    pub(super) fn is_place(&self) -> bool {
        parse_path.parse2(self.value.clone()).is_ok() && !self.value.to_string().contains("await")
    }

    fn new(
        label: Option<(Label, Token![=])>,
        wrapper: Option<&'static str>,
        value: TokenStream,
        input: ParseStream<'_>,
    ) -> syn::Result<Self> {
        let malformed = |tokens: TokenStream| {
            if tokens.is_empty() {
                input.error(USAGE)
            } else {
                syn::Error::new_spanned(tokens, USAGE)
            }
        };
        let (name, spelling) = match label {
            Some(((_, spelling), equals)) if value.is_empty() => {
                return Err(malformed(quote!(#spelling #equals)));
            }
            Some((label, _)) => label,
            None => parse_path.parse2(value.clone()).map_err(|_| malformed(value.clone()))?,
        };
        syn::parse2::<Expr>(value.clone()).map_err(|_| malformed(value.clone()))?;
        let value = outermost(value).into_iter().collect();
        Ok(Self { name, label: spelling, ty: None, wrapper, value })
    }
}

fn is_assignment(input: ParseStream<'_>) -> bool {
    input.peek(Token![=]) && !input.peek(Token![==])
}

fn parse_name(input: ParseStream<'_>) -> syn::Result<Label> {
    match input.parse::<Option<LitStr>>()? {
        Some(text) => Ok((text.value(), text.into_token_stream())),
        None => parse_path(input),
    }
}

/// `id`, `request.id` or `self.0`.
fn parse_path(input: ParseStream<'_>) -> syn::Result<Label> {
    let first = Ident::parse_any(input)?;
    let (mut name, mut spelling) = (first.unraw().to_string(), first.into_token_stream());
    while let Some(dot) = input.parse::<Option<Token![.]>>()? {
        let member = match Ident::parse_any(input) {
            Ok(ident) => ident.unraw().into_token_stream(),
            Err(_) => input.parse::<Index>()?.into_token_stream(),
        };
        name = format!("{name}.{member}");
        spelling.extend(quote!(#dot #member));
    }
    Ok((name, spelling))
}

fn parse_wrapper(input: ParseStream<'_>) -> syn::Result<Option<&'static str>> {
    Ok(if input.parse::<Option<Token![%]>>()?.is_some() {
        Some("Displayed")
    } else if input.parse::<Option<Token![?]>>()?.is_some() {
        Some("Debugged")
    } else {
        None
    })
}

/// Expands to two arguments: a value whose type holds the field names, and the borrowed values.
pub(super) fn expand(fields: &[Field], private: &TokenStream) -> TokenStream {
    let names = fields.iter().map(|field| &field.name);
    let values = fields.iter().rev().fold(quote!(()), |rest, Field { ty, wrapper, value, .. }| {
        // The macro's hygiene hides the parentheses from lints; type errors keep the user's line.
        let span = value.span().resolved_at(Span::call_site());
        // Errors point behind the outer reference, but only if that has the same span.
        let mut borrowed = quote_spanned!(span=> &*&(#value));
        if let Some(ty) = ty {
            // Without its own reference, `&str` also accepts a `String`.
            let target = if let Type::Reference(reference) = ty { &*reference.elem } else { ty };
            borrowed = quote!(::core::convert::identity::<&#target>(#borrowed));
        }
        let field = match wrapper.map(|wrapper| Ident::new(wrapper, span)) {
            Some(wrapper) => quote_spanned!(span=> #private::#wrapper(#borrowed)),
            None => borrowed,
        };
        quote!((#field, #rest))
    });
    quote! {
        {
            struct __FieldNames;
            impl #private::FieldNames for __FieldNames {
                const NAMES: &'static [&'static ::core::primitive::str] = &[#(#names),*];
            }
            __FieldNames
        },
        #values
    }
}

/// A statement that declares a site for late fields, and runs `statement` if that is enabled.
pub(super) fn if_enabled(
    statement: impl FnOnce(Ident) -> TokenStream,
    private: &TokenStream,
) -> TokenStream {
    let (site, location) = (hidden("site"), location(Span::call_site()));
    let statement = statement(site.clone());
    quote!({
        let #site = #private::site!(#private::late_fields_site(#location));
        if #private::HAS_PROBES && #site.enabled() { #statement }
    })
}
