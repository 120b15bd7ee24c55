//! `#[span]` on an inline module.

use runtime_events::span;

use crate::support::{block_on, in_span, trace};

macro_rules! wrapped {
    ($visibility:vis, $($item:item)*) => {
        #[span]
        mod wrapped {
            $visibility struct Unit;
            $visibility mod inner {
                pub fn run() {}
            }
            $($item)*
        }
    };
}

wrapped! {
    pub,
    pub fn free() {}
    impl Unit {
        pub fn method() {}
    }
}

#[span(err)]
mod scanners {
    //! Inner attributes stay in place.
    #![allow(clippy::unnecessary_wraps)]

    use async_trait::async_trait;
    use runtime_events::span;

    pub struct Buffer<const N: usize>;
    pub static HOOK: fn() -> u8 = constant;

    pub const fn constant() -> u8 {
        1
    }

    pub fn lines(text: &str) -> Result<u8, std::num::ParseIntError> {
        text.parse()
    }

    #[span("renamed")]
    pub fn named() {}

    #[cfg_attr(any(), span(skip))]
    pub async fn later() {}

    impl Buffer<{ 1 + 1 }> {
        pub fn fill(&self) {}
    }

    #[async_trait]
    pub trait Source {
        async fn read(&self) {}
    }

    impl Source for u8 {}

    pub mod words {
        pub fn count() {}
    }

    #[span(skip)]
    pub mod hot {
        pub fn step() {}
    }
}

#[test]
fn every_function_and_method_has_a_span() {
    use scanners::Source;

    assert_eq!(in_span("scanners::lines", || scanners::lines("1")), Ok(1));
    assert_eq!(trace(|| _ = scanners::lines("x"))[1], "end scanners::lines failed");
    in_span("scanners::later", || block_on(scanners::later()));
    in_span("scanners::Buffer::fill", || scanners::Buffer::<2>.fill());
    in_span("scanners::Source::read", || block_on(1.read()));
    in_span("scanners::words::count", scanners::words::count);
}

#[test]
fn items_with_a_span_of_their_own_and_const_functions_are_left_alone() {
    in_span("renamed", scanners::named);
    assert_eq!(trace(scanners::hot::step), [""; 0]);
    assert_eq!(trace(|| assert_eq!((scanners::HOOK)(), 1)), [""; 0]);
}

#[test]
fn items_that_a_macro_passes_in_are_covered() {
    in_span("wrapped::free", wrapped::free);
    in_span("wrapped::Unit::method", wrapped::Unit::method);
    in_span("wrapped::inner::run", wrapped::inner::run);
}
