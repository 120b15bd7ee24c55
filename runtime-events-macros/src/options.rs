//! The comma-separated arguments that all the macros take: a name first, then options.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Ident, Lit, LitStr, Path, Token};

use crate::errors::Errors;

/// The limit of the ring file's name table.
const MAX_NAME_BYTES: usize = 127;

/// The library's path in generated code. Users who rename or re-export it set `crate = path`.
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

/// Turns [`Options::name`] into a constant expression of the library's type `Name`.
pub(crate) fn site_name(name: &Expr, private: &TokenStream) -> TokenStream {
    let text = name_text(name, private);
    quote!(#private::Name::Literal(#text))
}

/// Turns [`Options::name`] into a constant `&str` that is a valid name.
pub(crate) fn name_text(name: &Expr, private: &TokenStream) -> TokenStream {
    match name {
        // The text of a call such as `concat!(..)` is unknown until the compiler expands it.
        Expr::Macro(call) => quote_spanned!(call.span()=> #private::checked_name(#call)),
        literal => literal.to_token_stream(),
    }
}

/// What one macro accepts.
pub(crate) struct Grammar {
    /// How the macro is written, with `{}` for its arguments.
    pub(crate) form: &'static str,
    pub(crate) takes_name: bool,
    /// The options, spelled as in error messages: `err`, `fields(..)` or `tag = Name`.
    /// `crate = path` is always accepted too.
    pub(crate) options: &'static [&'static str],
}

#[derive(Default)]
pub(crate) struct Options {
    /// A string literal or a macro call.
    pub(crate) name: Option<Expr>,
    /// Whether an error about the name has already been reported.
    pub(crate) has_name_error: bool,
    pub(crate) krate: CratePath,
    given: Vec<Given>,
}

struct Given {
    keyword: Ident,
    usage: &'static str,
    /// The tokens in the option's parentheses, or after its `=`.
    tokens: TokenStream,
}

impl Options {
    pub(crate) fn parse(
        arguments: Vec<TokenStream>,
        grammar: &Grammar,
        errors: &mut Errors,
    ) -> Self {
        let mut options = Self::default();
        for (index, argument) in arguments.into_iter().enumerate() {
            let keyword = (|input: ParseStream<'_>| Ok((Ident::parse_any(input)?, input.parse()?)))
                .parse2(argument.clone());
            match keyword {
                Ok((keyword, rest))
                    if keyword == "crate" || grammar.usage(&keyword, &rest).is_some() =>
                {
                    options.add(keyword, rest, grammar, errors);
                }
                _ => options.add_name(argument, index == 0, grammar, errors),
            }
        }
        options
    }

    pub(crate) fn keyword(&self, option: &str) -> Option<&Ident> {
        self.find(option).map(|given| &given.keyword)
    }

    /// The tokens in the parentheses of `option(..)`, or after the `=` of `option = value`.
    pub(crate) fn arguments_of(&self, option: &str) -> Option<TokenStream> {
        self.find(option).map(|given| given.tokens.clone())
    }

    /// The value of `option = value`. Reports the option's usage if the value is not a `T`.
    pub(crate) fn value_of<T: Parse>(&self, option: &str, errors: &mut Errors) -> Option<T> {
        let Given { usage, tokens, .. } = self.find(option)?;
        let value = syn::parse2(tokens.clone());
        errors.keep(value.map_err(|_| syn::Error::new_spanned(tokens, advice(usage))))
    }

    fn find(&self, option: &str) -> Option<&Given> {
        self.given.iter().find(|given| given.keyword == option)
    }

    fn add(&mut self, keyword: Ident, rest: TokenStream, grammar: &Grammar, errors: &mut Errors) {
        if self.keyword(&keyword.to_string()).is_some() {
            return errors.at(&keyword, format!("`{keyword}` is given twice; keep one"));
        }
        let usage = grammar.usage(&keyword, &rest).unwrap_or("crate = path");
        let malformed = || syn::Error::new_spanned(quote!(#keyword #rest), advice(usage));
        let parser = |input: ParseStream<'_>| {
            if keyword == "crate" {
                input.parse::<Token![=]>().map_err(|_| malformed())?;
                self.krate = input.parse()?;
            } else if usage.contains(" = ") {
                input.parse::<Token![=]>().map_err(|_| malformed())?;
                return if input.is_empty() { Err(malformed()) } else { input.parse() };
            } else if usage.ends_with(')') {
                return match input.parse() {
                    Ok(TokenTree::Group(list))
                        if list.delimiter() == Delimiter::Parenthesis && input.is_empty() =>
                    {
                        Ok(list.stream())
                    }
                    _ => Err(malformed()),
                };
            }
            if input.is_empty() { Ok(TokenStream::new()) } else { Err(malformed()) }
        };
        if let Some(tokens) = errors.keep(parser.parse2(rest.clone())) {
            self.given.push(Given { keyword, usage, tokens });
        }
    }

    fn add_name(
        &mut self,
        argument: TokenStream,
        is_first: bool,
        grammar: &Grammar,
        errors: &mut Errors,
    ) {
        let name = syn::parse2(argument.clone())
            .map(|text: LitStr| syn::parse_quote!(#text))
            .or_else(|_| syn::parse2(argument.clone()).map(Expr::Macro));
        match name {
            Ok(name) if grammar.takes_name && is_first => {
                self.has_name_error = errors.keep(validate(&name)).is_none();
                self.name = Some(name).filter(|_| !self.has_name_error);
            }
            Ok(_) if grammar.takes_name => {
                self.has_name_error = true;
                let fix = grammar.show(format!("{argument}, .."));
                errors
                    .at(&argument, format!("only the first argument can be a name; write `{fix}`"));
            }
            _ => {
                self.has_name_error |= is_first;
                errors.at(&argument, grammar.explain_unknown(&argument, is_first));
            }
        }
    }
}

fn advice(usage: &str) -> String {
    format!("write this option as `{usage}`")
}

fn validate(name: &Expr) -> syn::Result<()> {
    let Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) = name else { return Ok(()) };
    let text = literal.value();
    let message = if text.is_empty() {
        "the name is empty; write one such as \"db.query\"".to_owned()
    } else if text.len() > MAX_NAME_BYTES {
        format!("the name has {} bytes; shorten it to at most {MAX_NAME_BYTES}", text.len())
    } else if text.contains('\0') {
        "the name contains a NUL character; remove it".to_owned()
    } else {
        return Ok(());
    };
    Err(syn::Error::new_spanned(literal, message))
}

impl Grammar {
    pub(crate) fn show(&self, arguments: impl AsRef<str>) -> String {
        self.form.replace("{}", arguments.as_ref())
    }

    /// An option that may stand alone or take arguments is listed twice, in that order.
    fn usage(&self, keyword: &Ident, rest: &TokenStream) -> Option<&'static str> {
        let keyword = keyword.to_string();
        let is_match = |usage: &&str| usage.split(['(', ' ']).next() == Some(keyword.as_str());
        let mut forms = self.options.iter().copied().filter(is_match);
        if rest.is_empty() { forms.next() } else { forms.next_back() }
    }

    fn explain_unknown(&self, argument: &TokenStream, is_first: bool) -> String {
        let valid: String = self.options.iter().map(|usage| format!("`{usage}`, ")).collect();
        let valid = match valid.strip_suffix(", ") {
            Some(others) => format!("the options are {others} and `crate = path`"),
            None => "the only option is `crate = path`".to_owned(),
        };
        let text = argument.to_string().replace(' ', "");
        let is_bare_name = text.chars().all(|c| c.is_alphanumeric() || "_.-:".contains(c));
        match text.strip_prefix("name=") {
            Some(name) if self.takes_name => {
                format!("the name is given without `name =`; write `{}`", self.show(name))
            }
            _ if self.takes_name && is_first && is_bare_name => {
                let fix = self.show(format!("{text:?}"));
                format!("a name must be a string literal, as in `{fix}`; {valid}")
            }
            _ => format!("unknown option; {valid}"),
        }
    }
}

/// Splits at the commas, but not at those inside an expression such as `f::<A, B>()`.
pub(crate) fn split(arguments: TokenStream) -> Vec<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let mut parts = Vec::new();
        while !input.is_empty() {
            parts.extend(Some(until_comma(input)?).filter(|part| !part.is_empty()));
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(parts)
    };
    parser.parse2(arguments.clone()).unwrap_or_else(|_| vec![arguments])
}

/// Takes the tokens up to the next comma, ignoring any commas inside a leading expression.
pub(crate) fn until_comma(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let ahead = input.fork();
    let end = if ahead.parse::<Expr>().is_ok() { ahead.cursor() } else { input.cursor() };
    let mut tokens = TokenStream::new();
    while !input.is_empty() && (input.cursor() < end || !input.peek(Token![,])) {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    Ok(tokens)
}
