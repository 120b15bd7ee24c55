//! Generated code adds no warning to a strict crate. `cargo clippy --tests` checks Clippy's lints.

#![forbid(unsafe_code)]
#![deny(warnings, unused, unused_qualifications, unused_results, rust_2018_idioms, trivial_casts)]
#![deny(clippy::pedantic, clippy::nursery, clippy::allow_attributes, clippy::unreachable)]

use std::future::ready;

use runtime_events::{events, scope, span, spanned};

use crate::support::{block_on, trace};

#[events]
mod declared {
    use runtime_events::event;

    #[event("unit")]
    pub struct Unit;
    #[event("phase", span)]
    pub struct Phase(pub u8);
    #[event("never.emitted")]
    struct Private;
}

#[span]
fn empty() {}

#[span]
fn one_line(number: u8) -> u8 {
    number
}

#[span(fields(number), err)]
fn starts_with_an_item(number: u8, _unused: u8) -> Result<u8, ()> {
    const LIMIT: u8 = 3;
    number.checked_sub(LIMIT).ok_or(())
}

#[span(fields(?first))]
async fn patterns(_unused: u8, (first, _): (u8, u8), mut last: u8, _also_unused: u8) -> u8 {
    const STEP: u8 = 1;
    last += spanned!("wrapped", ready(STEP)).await;
    first + last
}

#[span]
fn returned(number: u8) -> impl Future<Output = u8> {
    ready(number)
}

#[expect(dead_code)]
#[span]
async fn uninhabited() -> std::convert::Infallible {
    std::future::pending().await
}

#[expect(dead_code)]
#[span(err)]
#[track_caller]
fn always_leaves_early() -> Result<(), ()> {
    return Err(());
}

#[expect(dead_code)]
#[span]
async fn expectations(
    #[expect(unused_variables)] unused: u8,
    #[cfg_attr(test, expect(unused_variables))] (first, second): (u8, u8),
    #[expect(unused_mut)] mut last: u8,
) -> u8 {
    ready(first + last).await
}

/// Checks that the function still counts as unused, since an unfulfilled expectation is a warning.
#[expect(dead_code)]
#[span]
fn unused() {}

#[test]
fn compiles_and_records() {
    let lines = trace(|| {
        let _scope = scope!("scope");
        let _phase = declared::Phase(1).enter();
        declared::Unit.emit();
        empty();
        assert_eq!(starts_with_an_item(one_line(4), 0), Ok(1));
        assert_eq!(block_on(patterns(0, (1, 0), block_on(returned(2)), 0)), 4);
    });
    assert_eq!(lines.len(), 1 + 2 * 8);
}
