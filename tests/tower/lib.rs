//! Makes rustdoc compile the examples in the page about the tower layers.

#[cfg(doctest)]
#[doc = include_str!("../../docs/library/http.md")]
struct Http;
