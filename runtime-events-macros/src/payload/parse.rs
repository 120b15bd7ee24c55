//! Parses a struct or enum and its `#[payload(..)]` options.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DeriveInput, Generics, Ident, LitStr, Member, Path, Token, Type};

use crate::errors::Errors;
use crate::options::CratePath;
use crate::tokens::last_segment;

pub(super) struct Payload<'a> {
    pub(super) ident: &'a Ident,
    pub(super) name: LitStr,
    pub(super) generics: &'a Generics,
    /// The path of the library's `__private` module.
    pub(super) private: proc_macro2::TokenStream,
    pub(super) is_packed: bool,
    pub(super) body: Body<'a>,
}

pub(super) enum Body<'a> {
    Struct(Fields<'a>),
    Enum(Vec<Variant<'a>>),
    /// A union, for which an error has been reported.
    Unsupported,
}

pub(super) struct Variant<'a> {
    pub(super) ident: &'a Ident,
    pub(super) name: LitStr,
    pub(super) fields: Fields<'a>,
}

pub(super) struct Fields<'a> {
    pub(super) syntax: &'a syn::Fields,
    pub(super) list: Vec<Field<'a>>,
}

pub(super) struct Field<'a> {
    pub(super) member: Member,
    /// For an unnamed field, its position.
    pub(super) name: LitStr,
    pub(super) ty: &'a Type,
    pub(super) codec: Codec,
}

pub(super) enum Codec {
    /// The field type's own `EventPayload` impl.
    Own,
    With(Path),
    /// As text, through the library's codec of this name.
    Formatted(&'static str),
    /// As `Display` text, which is decoded through `FromStr`.
    FromStr,
    Serde,
    Skip,
}

impl<'a> Payload<'a> {
    /// The fields of the struct, or of each variant.
    pub(super) fn groups(&self) -> Vec<&Fields<'a>> {
        match &self.body {
            Body::Struct(fields) => vec![fields],
            Body::Enum(variants) => variants.iter().map(|variant| &variant.fields).collect(),
            Body::Unsupported => Vec::new(),
        }
    }
}

impl<'a> Fields<'a> {
    pub(super) fn recorded(&self) -> impl Iterator<Item = &Field<'a>> {
        self.list.iter().filter(|field| !matches!(field.codec, Codec::Skip))
    }
}

pub(super) fn payload<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Payload<'a> {
    let options = Options::parse(&input.attrs, &TYPE, errors);
    let body = match &input.data {
        Data::Struct(data) => Body::Struct(fields(&data.fields, errors)),
        Data::Enum(data) => Body::Enum(data.variants.iter().map(|v| variant(v, errors)).collect()),
        Data::Union(data) => {
            let message = "a union cannot be recorded, since its active field is unknown; use an enum, or implement \
                           `EventPayload` by hand";
            errors.at(data.union_token, message);
            Body::Unsupported
        }
    };
    let is_packed = input.attrs.iter().filter(|attr| attr.path().is_ident("repr")).any(|attr| {
        attr.meta.require_list().is_ok_and(|list| list.tokens.to_string().contains("packed"))
    });
    Payload {
        ident: &input.ident,
        name: options.rename.unwrap_or_else(|| name_of(&input.ident)),
        generics: &input.generics,
        private: options.krate.unwrap_or_default().private(),
        is_packed,
        body,
    }
}

fn variant<'a>(variant: &'a syn::Variant, errors: &mut Errors) -> Variant<'a> {
    let options = Options::parse(&variant.attrs, &VARIANT, errors);
    let name = options.rename.unwrap_or_else(|| name_of(&variant.ident));
    Variant { ident: &variant.ident, name, fields: fields(&variant.fields, errors) }
}

fn fields<'a>(syntax: &'a syn::Fields, errors: &mut Errors) -> Fields<'a> {
    let list = syntax.iter().zip(syntax.members()).map(|(field, member)| {
        let (place, name) = match &member {
            Member::Named(ident) => (&NAMED_FIELD, name_of(ident)),
            Member::Unnamed(at) => (&UNNAMED_FIELD, LitStr::new(&at.index.to_string(), at.span)),
        };
        let options = Options::parse(&field.attrs, place, errors);
        // Skip a field with an invalid option: its type may not be meant to implement the trait.
        let is_skipped = options.has_error || is_phantom(&field.ty);
        let codec = match options.codec {
            Some((Codec::Skip, key)) if options.rename.is_some() => {
                let message =
                    "a skipped field is not recorded, so it has no name; remove `skip` or `rename`";
                errors.at(key, message);
                Codec::Skip
            }
            _ if is_skipped => Codec::Skip,
            codec => codec.map_or(Codec::Own, |(codec, _)| codec),
        };
        Field { member, name: options.rename.unwrap_or(name), ty: &field.ty, codec }
    });
    Fields { syntax, list: list.collect() }
}

fn name_of(ident: &Ident) -> LitStr {
    LitStr::new(&ident.unraw().to_string(), ident.span())
}

fn is_phantom(ty: &Type) -> bool {
    last_segment(ty).is_some_and(|last| last.ident == "PhantomData")
}

/// A place where `#[payload(..)]` can appear, and the options that are valid there.
struct Place {
    what: &'static str,
    options: &'static [&'static str],
}

const RENAME: &str = "rename = \"name\"";
const WITH: &str = "with = module";
const TYPE: Place = Place { what: "a type", options: &[RENAME, "crate = path"] };
const VARIANT: Place = Place { what: "a variant", options: &[RENAME] };
const NAMED_FIELD: Place = Place {
    what: "a field",
    options: &[RENAME, "skip", "display", "from_str", "debug", "serde", WITH],
};
const UNNAMED_FIELD: Place = Place {
    what: "an unnamed field",
    options: &["skip", "display", "from_str", "debug", "serde", WITH],
};

impl Place {
    fn usage(&self, key: &Path) -> Option<&'static str> {
        let is_for_key =
            |usage: &&str| usage.split(' ').next().is_some_and(|name| key.is_ident(name));
        self.options.iter().copied().find(is_for_key)
    }

    fn valid_options(&self) -> String {
        format!("{} takes `{}`", self.what, self.options.join("`, `"))
    }
}

#[derive(Default)]
struct Options {
    /// The codec, and the option that selected it.
    codec: Option<(Codec, Path)>,
    rename: Option<LitStr>,
    krate: Option<CratePath>,
    has_error: bool,
}

impl Options {
    fn parse(attrs: &[Attribute], place: &Place, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("payload")) {
            let parsed = attr.parse_nested_meta(|meta| {
                if errors.keep(options.set(&meta, place)).is_none() {
                    options.has_error = true;
                    while !meta.input.is_empty() && !meta.input.peek(Token![,]) {
                        meta.input.parse::<proc_macro2::TokenTree>()?;
                    }
                }
                Ok(())
            });
            if parsed.is_err() {
                options.has_error = true;
                let valid = place.valid_options();
                errors.at(&attr.meta, format!("expected options, as in `#[payload(..)]`; {valid}"));
            }
        }
        options
    }

    fn set(&mut self, meta: &ParseNestedMeta<'_>, place: &Place) -> syn::Result<()> {
        let key = &meta.path;
        let error = |message: String| syn::Error::new_spanned(key, message);
        let usage = place
            .usage(key)
            .ok_or_else(|| error(format!("unknown option; {}", place.valid_options())))?;
        let malformed = |_| error(format!("malformed option; write `{usage}`"));
        let twice = "this option is given twice; remove one";
        let mut set_codec = |codec| {
            let (_, earlier) = self.codec.replace((codec, key.clone()))?;
            let is_given = |name| earlier.is_ident(name) || key.is_ident(name);
            Some(if is_given("display") && is_given("from_str") {
                "`from_str` already records the field's `Display` text; remove `display`"
            } else {
                "a field takes only one of `skip`, `display`, `from_str`, `debug`, `serde` and \
                 `with`; remove one"
            })
        };
        let conflict = match usage {
            "skip" => set_codec(Codec::Skip),
            "display" => set_codec(Codec::Formatted("DisplayedField")),
            "debug" => set_codec(Codec::Formatted("DebuggedField")),
            "from_str" => set_codec(Codec::FromStr),
            "serde" if cfg!(feature = "serde") => set_codec(Codec::Serde),
            "serde" => Some(
                "this option needs a feature; add `features = [\"serde\"]` to runtime-events in \
                 Cargo.toml",
            ),
            WITH => set_codec(Codec::With(meta.value().and_then(module).map_err(malformed)?)),
            RENAME => {
                let name = meta.value().and_then(|value| value.parse()).map_err(malformed)?;
                self.rename.replace(name).map(|_| twice)
            }
            _ => self.krate.replace(meta.value().map_err(malformed)?.parse()?).map(|_| twice),
        };
        if !meta.input.is_empty() && !meta.input.peek(Token![,]) {
            return Err(malformed(meta.input.error("")));
        }
        conflict.map_or(Ok(()), |message| Err(error(message.into())))
    }
}

/// Parses a path, either bare or quoted as in serde.
fn module(input: syn::parse::ParseStream<'_>) -> syn::Result<Path> {
    if input.peek(LitStr) { input.parse::<LitStr>()?.parse() } else { input.parse() }
}
