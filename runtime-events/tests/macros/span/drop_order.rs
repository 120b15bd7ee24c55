//! Arguments, locals and temporaries drop in the same order with `#[span]` as without.

use std::cell::RefCell;

use async_trait::async_trait;
use runtime_events::span;

use crate::support::{block_on, pause, poll_once, trace};

thread_local! {
    static DROPS: RefCell<String> = const { RefCell::new(String::new()) };
}

struct Logged(char);

impl Drop for Logged {
    fn drop(&mut self) {
        DROPS.with_borrow_mut(|drops| drops.push(self.0));
    }
}

/// Returns the order of drops and the number of records written.
fn drops(run: impl FnOnce()) -> (String, usize) {
    let records = trace(run).len();
    (DROPS.take(), records)
}

macro_rules! method {
    ($(#[$attribute:meta])* $name:ident $($asyncness:ident)? { $($wait:tt)* }) => {
        $(#[$attribute])*
        #[allow(clippy::too_many_arguments)]
        $($asyncness)? fn $name(
            self,
            _unused: Logged,
            _: Logged,
            partly_used: (Logged, Logged),
            (_bound, _): (Logged, Logged),
            maybe_moved: Logged,
            _: Logged,
            moves: bool,
        ) -> Result<char, ()> {
            let _local = Logged('l');
            if moves {
                drop(maybe_moved);
            }
            $($wait)*
            Ok(Logged('t').0.min(partly_used.1.0))
        }
    };
}

impl Logged {
    method!(bare {});
    method!(
        #[span]
        plain {}
    );
    method!(
        #[span(err)]
        fallible {}
    );
    method!(bare_async async { pause().await; });
    method!(#[span] plain_async async { pause().await; });
    method!(#[span(err, fields(one = 1))] fields_async async { pause().await; });
}

macro_rules! call {
    ($method:ident, $moves:expr) => {{
        let [a, b, c, d, e, f, g, h, s] = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 's'].map(Logged);
        s.$method(a, b, (c, d), (e, f), g, h, $moves)
    }};
}

/// Polls the future `polls` times, then drops it.
fn drive(future: impl Future, polls: usize) {
    let mut future = Box::pin(future);
    (0..polls).for_each(|_| drop(poll_once(future.as_mut())));
}

#[test]
fn in_a_plain_function() {
    for moves in [false, true] {
        let (expected, _) = drops(|| _ = call!(bare, moves));
        assert_eq!(expected.len(), 11);
        assert_eq!(drops(|| _ = call!(plain, moves)), (expected.clone(), 2));
        assert_eq!(drops(|| _ = call!(fallible, moves)), (expected, 2));
    }
}

#[test]
fn in_a_future_that_is_unpolled_cancelled_or_finished() {
    for moves in [false, true] {
        for (polls, records) in [(0, 0), (1, 3), (2, 4)] {
            let expected = (drops(|| drive(call!(bare_async, moves), polls)).0, records);
            assert_eq!(drops(|| drive(call!(plain_async, moves), polls)), expected);
            assert_eq!(drops(|| drive(call!(fields_async, moves), polls)), expected);
        }
    }
}

#[test]
fn under_async_trait() {
    #[async_trait]
    trait Methods: Sized + Send {
        async fn bare(self, first: Logged, second: Logged) {
            pause().await;
            assert_ne!(first.0, second.0);
        }
        #[span(fields(last = second.0))]
        async fn timed(self, first: Logged, second: Logged) {
            pause().await;
            assert_ne!(first.0, second.0);
        }
    }
    impl Methods for Logged {}

    for (polls, records) in [(0, 0), (1, 3), (2, 4)] {
        let bare = || drive(Methods::bare(Logged('s'), Logged('a'), Logged('b')), polls);
        let timed = || drive(Logged('s').timed(Logged('a'), Logged('b')), polls);
        assert_eq!(drops(timed), (drops(bare).0, records));
    }
}

#[test]
fn a_function_that_returns_a_future_keeps_only_what_it_moved() {
    #[span]
    fn make(_dropped: Logged, kept: Logged) -> impl Future<Output = Logged> {
        std::future::ready(kept)
    }
    let future = make(Logged('d'), Logged('k'));
    assert_eq!(DROPS.take(), "d");
    assert_eq!(drops(|| drop(block_on(future))), ("k".into(), 2));
}

#[test]
fn arguments_that_are_used_in_place_keep_their_order() {
    macro_rules! function {
        ($name:ident $first:ident $second:ident $(#[$attribute:meta])?) => {
            $(#[$attribute])?
            async fn $name(skipped: &u8, $first: Logged, $second: Logged, third: Logged) -> u8 {
                pause().await;
                skipped + u8::from($first.0 == third.0 && $second.0 == 'b')
            }
        };
    }
    function!(bare first second);
    function!(timed first second #[span(fields(first.0, upper = second.0.is_uppercase()))]);
    for polls in 0..3 {
        let bare = drops(|| drive(bare(&0, Logged('a'), Logged('b'), Logged('c')), polls));
        let timed = drops(|| drive(timed(&0, Logged('a'), Logged('b'), Logged('c')), polls));
        assert_eq!(timed.0, bare.0);
    }
}
