//! The macros of `runtime-events`. Use them through that crate.

mod crate_path;
mod errors;
mod payload;

/// Implements `EventPayload` for a struct or enum, so that records can carry it.
///
/// Every field must implement the trait too. Generics, lifetimes, nesting and recursion all work.
/// `#[event]` implies this derive, and takes the same options:
///
/// | Option | On | Meaning |
/// |---|---|---|
/// | `#[payload(skip)]` | field | Not recorded; decoded as its `Default`. `PhantomData` is always skipped. |
/// | `#[payload(rename = "name")]` | type, variant, named field | The name in the schema. |
/// | `#[payload(with = module)]` | field | Uses the module's `TYPE`, `encode` and `decode`, shaped like the trait's. |
/// | `#[payload(crate = path)]` | type | Where `runtime_events` is, if it is renamed or re-exported. |
#[proc_macro_derive(EventPayload, attributes(payload))]
pub fn derive_event_payload(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    payload::derive(&input, &crate_path::CratePath::default()).into()
}
