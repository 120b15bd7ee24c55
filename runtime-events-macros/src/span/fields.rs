//! Parses and expands `fields(id, size = body.len(), %peer, ?state)`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Index, LitStr, Token};

use crate::errors::Errors;
use crate::options::until_comma;
use crate::tokens::outermost;

const USAGE: &str = "write a field as `name`, `name = value`, `%name` (Display) or `?name` (Debug)";

#[derive(Clone)]
pub(super) struct Field {
    name: String,
    /// The library's type that records the value as text, if the field has a `%` or a `?`.
    wrapper: Option<&'static str>,
    value: TokenStream,
}

pub(super) fn parse(list: TokenStream, errors: &mut Errors) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    let parser = |input: ParseStream<'_>| {
        while !input.is_empty() {
            let ahead = input.fork();
            let label = if parse_name(&ahead).is_ok() && is_assignment(&ahead) {
                Some((parse_name(input)?, input.parse::<Token![=]>()?))
            } else {
                None
            };
            let wrapper = parse_wrapper(input)?;
            let value = until_comma(input)?;
            match Field::new(label, wrapper, value, input) {
                Ok((field, label)) if fields.iter().any(|earlier| earlier.name == field.name) => {
                    let problem = format!("there are two fields named `{}`", field.name);
                    errors.at(label, format!("{problem}; rename one, as in `other = ..`"));
                }
                Ok((field, _)) => fields.push(field),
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
    fn new(
        label: Option<(Label, Token![=])>,
        wrapper: Option<&'static str>,
        value: TokenStream,
        input: ParseStream<'_>,
    ) -> syn::Result<(Self, TokenStream)> {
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
        Ok((Self { name, wrapper, value }, spelling))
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
    let values = fields.iter().rev().fold(quote!(()), |rest, Field { wrapper, value, .. }| {
        // The macro's hygiene hides the parentheses from lints; type errors keep the user's line.
        let span = value.span().resolved_at(Span::call_site());
        // Errors point behind the outer reference, but only if that has the same span.
        let borrowed = quote_spanned!(span=> &*&(#value));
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
