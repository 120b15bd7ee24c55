//! The macros of `runtime-events`. Use them through that crate.

mod attributes;
mod entry;
mod errors;
mod event;
mod items;
mod options;
mod payload;
mod span;
mod tag_traits;
mod tokens;

use proc_macro::TokenStream;

/// Records each call of a function as a span.
///
/// ```
/// use runtime_events::span;
///
/// #[span] // named `my_crate::parse`; a method's name includes its type
/// fn parse(input: &str) -> usize { input.len() }
///
/// #[span("http.handle", fields(id, size = body.len()), err)]
/// async fn handle(id: u64, body: Vec<u8>) -> std::io::Result<()> { Ok(()) }
/// ```
///
/// | Argument | Meaning |
/// |---|---|
/// | `"name"` | The span's name, which must come first. The default is the function's path. |
/// | `fields(..)` | Values to record when the span begins: `id`, `size = body.len()`, `%peer` (`Display`), `?state` (`Debug`). They are evaluated only while the span is being recorded. |
/// | `err` | Marks the span as failed when the function returns an `Err`. |
/// | `err(Display)`, `err(Debug)` | Like `err`, and adds the error's text as the field `error`. |
/// | `ret`, `ret(Display)`, `ret(Debug)` | Adds the returned value, or its text, as the field `return`. With `err`, this is the value inside an `Ok`. |
/// | `tag = Name` | Declares the type `Name`, which consumers decode the fields as. A field that is not just an argument needs its type, as in `size: usize = body.len()`. |
/// | `disabled` | Off until a filter or `rte enable` asks for it. |
/// | `future` | Times the returned future. Needed when the return type is an alias of `Pin<Box<dyn Future>>`. |
/// | `skip` | Excludes one item from the `#[span]` on its impl block, trait or module. |
/// | `crate = path` | The path of `runtime_events`, if the crate is renamed or re-exported. |
///
/// On an impl block, a trait or an inline module, the attribute covers each function and method
/// that has a body, is not `const` and has no `#[span]` of its own, also in nested modules. `err`
/// then applies only to those that return a `Result`.
///
/// For an `async fn`, an `#[async_trait]` method, or a function that returns `impl Future`,
/// `Pin<Box<dyn Future>>` or `BoxFuture`, the span covers the future, across all its polls and
/// threads. To time only the call that creates the future, use [`scope!`] in the function's body.
#[proc_macro_attribute]
pub fn span(arguments: TokenStream, item: TokenStream) -> TokenStream {
    span::span(arguments.into(), item.into()).into()
}

/// Begins a span, which ends when the guard is dropped.
///
/// ```
/// # let paths = ["a.toml"];
/// let _phase = runtime_events::scope!("startup", fields(files = paths.len()));
/// ```
///
/// The arguments are a name, then `fields(..)`, `disabled` and `crate = path` as for
/// [`#[span]`](macro@span). The guard is not `Send`: to cover an `.await`, use [`spanned!`].
#[proc_macro]
pub fn scope(arguments: TokenStream) -> TokenStream {
    span::scope(arguments.into()).into()
}

/// Wraps any future in a span.
///
/// ```
/// # async fn fetch(url: &str) {}
/// # async fn example(url: &str) {
/// runtime_events::spanned!("http.fetch", fields(url), fetch(url)).await;
/// # }
/// ```
///
/// The name comes first and the future last, with any of `fields(..)`, `err`, `ret`, `disabled` and
/// `crate = path` between them, as for [`#[span]`](macro@span). Fields are evaluated immediately,
/// and the span begins at the first poll. If the fields take more than 30 bytes, they do not fit in
/// the wrapper: the span then begins immediately, which counts as one poll.
///
/// Returns a `Spanned<F>` or, with `err` or `ret`, a future whose type has no public name.
#[proc_macro]
pub fn spanned(arguments: TokenStream) -> TokenStream {
    span::spanned(arguments.into()).into()
}

/// Adds fields to the innermost span that this thread is recording, sync or async.
///
/// ```
/// #[runtime_events::span]
/// fn scan(text: &str) {
///     runtime_events::record!(rows = text.lines().count(), first = ?text.lines().next());
/// }
/// ```
///
/// Fields are written as in the `fields(..)` of [`#[span]`](macro@span), and replace earlier ones of
/// the same name. They are not evaluated outside a span. If the function's own span is disabled,
/// they go to the span around it. `crate = path` may be among the fields.
#[proc_macro]
pub fn record(arguments: TokenStream) -> TokenStream {
    span::record(arguments.into()).into()
}

/// Replaces `#[tokio::main]`: also starts recording, and instruments the runtime.
///
/// ```no_run
/// #[runtime_events::main(worker_threads = 2)]
/// async fn main() {}
/// ```
///
/// The options are those of `#[tokio::main]`: `flavor`, `worker_threads`, `start_paused`,
/// `unhandled_panic`, `name`, and `crate` for the path of tokio. `runtime_events = path` gives the
/// path of this crate, if it is renamed or re-exported.
///
/// Settings come from the environment. If recording cannot start, the program prints why to its
/// standard error, and goes on.
#[proc_macro_attribute]
pub fn main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    entry::main(arguments.into(), item.into()).into()
}

/// Declares a struct or an enum as an event, and derives `EventPayload` for it.
///
/// ```
/// use runtime_events::event;
///
/// #[event("cache.miss")] // unit
/// struct Miss;
/// #[event("queue.depth")] // int: one unnamed integer of up to 64 bits
/// struct Depth(u32);
/// #[event("http.done")] // custom
/// struct Done<'a> { status: u16, path: &'a str }
/// #[event("db.query", span)] // span, with or without fields
/// struct Query<'a> { table: &'a str }
///
/// Miss.emit();
/// Depth(3).emit();
/// if Done::enabled() {
///     Done { status: 200, path: &format!("/users/{}", 7) }.emit();
/// }
/// let _query = Query { table: "users" }.enter();
/// ```
///
/// The name must be 1 to 127 bytes long, with no NUL. The type may have lifetimes, but no type or
/// const parameters. The macro implements `Tag` for the type and adds these methods:
///
/// | Method | On | Effect |
/// |---|---|---|
/// | `enabled() -> bool` | all | Returns whether the event is being recorded. |
/// | `emit(&self)` | all but spans | Writes one record. |
/// | `enter(&self) -> SpanGuard` | spans | Begins the span on this thread. |
/// | `wrap(&self, F) -> Spanned<F>` | spans | Wraps a future in the span. |
///
/// | Option | Meaning |
/// |---|---|
/// | `span` | The event times a region of code. |
/// | `id` | The value identifies something, so tools count it, but never sum or plot it. |
/// | `unit = "bytes"` | The unit of the value, which tools show beside it. |
/// | `disabled` | Off until a filter or `rte enable` asks for it. |
/// | `crate = path` | The path of `runtime_events`, if the crate is renamed or re-exported. |
///
/// Tools also show the first paragraph of the type's doc comment, so that text is in the program.
#[proc_macro_attribute]
pub fn event(arguments: TokenStream, item: TokenStream) -> TokenStream {
    event::event(arguments.into(), item.into()).into()
}

/// Adds a `Tag` enum to an inline module, with a variant for each [`#[event]`](macro@event) in it.
///
/// ```
/// use runtime_events::{Record, Span, events};
///
/// #[events]
/// mod http {
///     use runtime_events::event;
///
///     #[event("http.status")]
///     pub struct Status(pub u16);
///     #[event("http.route", span)]
///     pub struct Route<'a> { pub path: &'a str }
/// }
///
/// fn show(record: &Record<'_>) {
///     match record.decode::<http::Tag>() {
///         Ok(Some(http::Tag::Status(http::Status(code)))) => println!("{code}"),
///         Ok(Some(http::Tag::Route(Span::Begin(route)))) => println!("{}", route.path),
///         _ => {}
///     }
/// }
/// ```
///
/// A function or method with `#[span(tag = Name)]` gets a variant too.
///
/// The macro sees only what is written in the module itself. `include(..)` adds the events that
/// come from a macro, from an attribute under another name, or from another module:
///
/// | Entry | Adds |
/// |---|---|
/// | `Retry`, `crate::db::Query<'_>` | That event. Write its lifetimes, if it has any. |
/// | `db::Retry as DbRetry` | That event, as a variant of another name. |
/// | `db` | Every event of a nested inline module, and of the modules in it. |
/// | `crate::net::Tag` | The variant `Net`, which holds the `Tag` of another module. |
///
/// Each variant inherits its event's `cfg` and `cfg_attr` conditions. `Tag` is `#[non_exhaustive]`
/// and has a lifetime if any event has one. It has each of `Clone`, `Copy`, `Debug`, `PartialEq`
/// and `Eq` that all the events derive. The only other option is `crate = path`.
#[proc_macro_attribute]
pub fn events(arguments: TokenStream, item: TokenStream) -> TokenStream {
    event::events(arguments.into(), item.into()).into()
}

/// Implements `EventPayload` for a struct or enum, so that records can carry it.
///
/// Every field must implement the trait too. Generics, lifetimes, nesting and recursion all work.
/// `#[event]` implies this derive, and takes the same options:
///
/// | Option | On | Meaning |
/// |---|---|---|
/// | `#[payload(skip)]` | field | Not recorded; decoded as its `Default`. `PhantomData` is always skipped. |
/// | `#[payload(rename = "name")]` | type, variant, named field | The name in the schema. |
/// | `#[payload(display)]`, `#[payload(debug)]` | field | Recorded as its `Display` or `Debug` text, with no allocation. |
/// | `#[payload(from_str)]` | field | Recorded as with `display`, and decoded through `FromStr`. |
/// | `#[payload(serde)]` | field | Recorded through `Serialize`, and decoded through `Deserialize` if there is one. Needs the feature `serde`. |
/// | `#[payload(with = module)]` | field | Uses the module's `TYPE`, `encode` and `decode`, which mirror the trait's items. |
/// | `#[payload(crate = path)]` | type | The path of `runtime_events`, if the crate is renamed or re-exported. |
#[proc_macro_derive(EventPayload, attributes(payload))]
pub fn derive_event_payload(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    payload::derive(&input).into()
}
