//! `#[span]` on an impl block or a trait.

use async_trait::async_trait;
use runtime_events::span;

use crate::support::{block_on, in_span, trace};

struct Cache(u8);

#[span(err)]
impl Cache {
    #![allow(clippy::unused_self)]

    const EMPTY: Self = if true { Self(0) } else { Self(1) };

    const fn constant() -> fn() -> u8 {
        || 1
    }

    /// Documented.
    pub(crate) fn get(&self) -> u8 {
        self.0
    }

    async fn load(&self) -> std::io::Result<u8> {
        Err(std::io::ErrorKind::NotFound.into())
    }

    #[span("own")]
    fn named(&self) {}

    #[span(skip)]
    fn hot(&self) {}
}

#[test]
fn instruments_every_method_that_is_not_const_or_skipped() {
    let cache = Cache::EMPTY;
    assert_eq!(in_span("Cache::get", || cache.get()), 0);
    assert_eq!(
        trace(|| _ = block_on(cache.load())),
        ["begin Cache::load", "end Cache::load failed"]
    );
    in_span("own", || cache.named());
    assert_eq!(trace(|| cache.hot()), [""; 0]);
    assert_eq!(trace(|| _ = Cache::constant()), [""; 0]);
}

#[span]
#[async_trait]
trait Source {
    type Item;

    async fn next(&self) -> Self::Item;

    fn name(&self) -> &'static str {
        "source"
    }
}

#[span]
#[async_trait]
impl Source for Cache {
    type Item = u8;

    async fn next(&self) -> u8 {
        self.0
    }
}

#[async_trait]
#[span]
impl Source for u8 {
    type Item = u8;

    async fn next(&self) -> u8 {
        *self
    }
}

#[test]
fn works_before_or_after_async_trait() {
    assert_eq!(in_span("Source::name", || Cache(1).name()), "source");
    assert_eq!(in_span("Cache::next", || block_on(Cache(1).next())), 1);
    assert_eq!(in_span("u8::next", || block_on(2.next())), 2);
}

struct Optional;

#[span]
impl Optional {
    #[cfg_attr(test, span("own"))]
    fn named() {}

    #[cfg_attr(test, span(skip))]
    fn skipped() {}

    #[cfg_attr(any(), span(skip))]
    #[cfg_attr(not(test), span("own"))]
    fn covered() {}
}

#[test]
fn a_span_under_cfg_attr_overrides_the_block_only_if_the_condition_holds() {
    in_span("own", Optional::named);
    assert_eq!(trace(Optional::skipped), [""; 0]);
    in_span("Optional::covered", Optional::covered);
}
