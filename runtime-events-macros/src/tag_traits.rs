//! The trait impls of the types that records are decoded as.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, Ident, Member};

/// Implements `Tag`. `header` is the impl's text before its braces, `payload` the type with static
/// lifetimes, and `decoded` the type with the lifetime `'__record`.
pub(crate) fn tag_impl(
    header: &TokenStream,
    name: &Expr,
    [payload, decoded]: [&TokenStream; 2],
    is_span: bool,
    private: &TokenStream,
) -> TokenStream {
    let (decode, tag) = match is_span {
        true => (quote!(decode_span), quote!(#private::Span<#decoded>)),
        false => (quote!(decode_event), decoded.clone()),
    };
    quote! {
        #[automatically_derived]
        #header {
            type Of<'__record> = #tag;

            #[inline(always)]
            fn decode<'__record>(__record: &#private::Record<'__record>) -> #private::Decoded<#tag> {
                static __KEY: #private::TagKey = #private::TagKey::new(#name);
                #private::#decode::<#payload>(__record, &__KEY, const { #private::name_hash(#name) })
            }
        }
    }
}

/// A struct, or one variant of an enum. The types of its fields may use the lifetime `'a`.
pub(crate) struct Case {
    pub(crate) ident: Ident,
    pub(crate) cfgs: Vec<TokenStream>,
    pub(crate) fields: Vec<(Member, TokenStream)>,
}

/// Implements each of `Clone`, `Copy`, `Debug`, `PartialEq` and `Eq` that all the fields implement.
/// A derive would not compile if one did not, and a macro cannot see which do.
pub(crate) fn standard_traits(
    name: &Ident,
    borrows: bool,
    is_enum: bool,
    cases: &[Case],
) -> TokenStream {
    // A bound cannot have a `cfg`, so each names an alias, which shadows a default if it is compiled.
    let fields = cases.iter().flat_map(|case| case.fields.iter().map(|(_, ty)| (&case.cfgs, ty)));
    let (mut aliases, mut definitions) = (Vec::new(), TokenStream::new());
    for (index, (cfgs, ty)) in fields.enumerate() {
        let alias = format_ident!("__Field{index}");
        definitions.extend(quote!(#(#cfgs)* type #alias<'a> = #ty;));
        aliases.push(alias);
    }
    let this = if borrows { quote!(#name<'a>) } else { quote!(#name) };
    // `for` makes the compiler accept a bound that is known to be false.
    let implement = |path: TokenStream, items: TokenStream| {
        quote! {
            #[automatically_derived]
            impl<'a> #path for #this where #(for<'__any> #aliases<'a>: #path,)* { #items }
        }
    };
    let [mut clone, mut debug, mut equal] = [(); 3].map(|()| TokenStream::new());
    for Case { ident, cfgs, fields } in cases {
        let members: Vec<_> = fields.iter().map(|(member, _)| member).collect();
        let variables = |prefix: &str| {
            Vec::from_iter(
                (0..fields.len())
                    .map(|at| format_ident!("__{prefix}{at}", span = Span::mixed_site())),
            )
        };
        let (own, other) = (variables("own"), variables("other"));
        let path = if is_enum { quote!(Self::#ident) } else { quote!(Self) };
        let [this, that] = [&own, &other].map(|names| quote!(#path { #(#members: ref #names),* }));
        let label = ident.unraw().to_string();
        let labels = members.iter().map(|member| quote!(#member).to_string().replace("r#", ""));
        let shown = match is_enum {
            true => quote!(debug_tuple(#label) #(.field(#own))*),
            false => quote!(debug_struct(#label) #(.field(#labels, #own))*),
        };
        clone.extend(
            quote!(#(#cfgs)* #this => #path { #(#members: ::core::clone::Clone::clone(#own)),* },),
        );
        debug.extend(quote!(#(#cfgs)* #this => __out.#shown.finish(),));
        equal.extend(quote!(#(#cfgs)* (&#this, &#that) => true #(&& *#own == *#other)*,));
    }
    let impls = [
        implement(
            quote!(::core::clone::Clone),
            quote!(fn clone(&self) -> Self { match *self { #clone _ => ::core::unreachable!() } }),
        ),
        implement(quote!(::core::marker::Copy), TokenStream::new()),
        implement(
            quote!(::core::fmt::Debug),
            quote! {
                fn fmt(&self, __out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    match *self { #debug _ => ::core::unreachable!() }
                }
            },
        ),
        implement(
            quote!(::core::cmp::PartialEq),
            quote!(fn eq(&self, __that: &Self) -> ::core::primitive::bool { match (self, __that) { #equal _ => false } }),
        ),
        implement(quote!(::core::cmp::Eq), TokenStream::new()),
    ];
    quote! {
        const _: () = {
            #(type #aliases<'a> = ();)*
            const _: () = { #definitions #(#impls)* };
        };
    }
}
