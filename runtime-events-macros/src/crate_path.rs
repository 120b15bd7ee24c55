//! The `crate = path` option, for users who rename or re-export `runtime-events`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{LitStr, Path};

/// The path through which generated code refers to the library.
#[derive(Clone, Default)]
pub(crate) struct CratePath(Option<Path>);

impl CratePath {
    /// The one module that generated code may use.
    pub(crate) fn private(&self) -> TokenStream {
        quote!(#self::__private)
    }
}

/// Parses what follows `crate =`: a path, either bare or quoted as in serde.
impl Parse for CratePath {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let span = input.span();
        let path = if input.peek(LitStr) {
            input.parse::<LitStr>()?.parse_with(Path::parse_mod_style)
        } else {
            Path::parse_mod_style(input)
        };
        let message = "`crate` takes the path of runtime-events; write `crate = my_facade::events`";
        path.map(|path| Self(Some(path))).map_err(|_| syn::Error::new(span, message))
    }
}

impl ToTokens for CratePath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match &self.0 {
            Some(path) => path.to_tokens(tokens),
            None => tokens.extend(quote!(::runtime_events)),
        }
    }
}
