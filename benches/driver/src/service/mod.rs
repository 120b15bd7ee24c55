//! The HTTP example's service as a process of its own: its variants, the load, and what is counted.

mod counts;
mod server;
mod shoppers;
mod variant;

pub use counts::{instructions, system_calls};
pub use server::{Server, on_core};
pub use shoppers::Shoppers;
pub use variant::{Clock, Program, Variant};

#[cfg(test)]
mod tests {
    const EXAMPLE: &str = include_str!("../../../../examples/http.rs");
    const SERVICE: &str = include_str!("../../../shop/service/src/lib.rs");
    const OURS: &str = include_str!("../../../shop/ours/src/main.rs");

    /// The text from `first` up to the next `end`.
    fn part<'a>(source: &'a str, first: &str, end: &str) -> &'a str {
        let rest = &source[source.find(first).unwrap_or_else(|| panic!("no `{first}`"))..];
        &rest[..rest.find(end).unwrap_or_else(|| panic!("no `{end}` after `{first}`"))]
    }

    #[test]
    fn the_service_is_the_examples() {
        for (copy, first, end) in [
            (SERVICE, "#[instrument(", "{"),
            (SERVICE, "{\n    QUERIES_RUNNING.fetch_add", "\n}"),
            (SERVICE, "builder.worker_threads", ";"),
            (OURS, "#[global_allocator]", ";"),
            (OURS, "tracing_subscriber::registry()", ";"),
            (OURS, "let runtime =", ";"),
            (OURS, ".layer(", "))"),
        ] {
            assert_eq!(part(copy, first, end), part(EXAMPLE, first, end));
        }
        assert_eq!(SERVICE.matches(".route(").count(), EXAMPLE.matches(".route(").count());
        assert_eq!(EXAMPLE.matches(".layer(").count(), 1);
    }
}
