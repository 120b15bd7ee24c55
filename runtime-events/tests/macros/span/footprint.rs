//! What a span adds to a future, to a stack frame and to the compiler's recursion depth.

use std::hint::black_box;

use runtime_events::span;

use crate::support::{block_on, pause, require_send, trace};

type Large = [u8; 4096];

/// Declares async functions that each await the one before.
macro_rules! chain {
    ($id:ident $options:tt $last:ident) => {};
    ($id:ident $options:tt $callee:ident $name:ident $($rest:ident)*) => {
        #[span $options]
        async fn $name($id: u32) -> Result<u32, u8> {
            Ok($callee($id).await? + 1)
        }
        chain!($id $options $name $($rest)*);
    };
}

fn leaf(id: u32) -> std::future::Ready<Result<u32, u8>> {
    std::future::ready(Ok(id))
}

#[test]
fn thirty_nested_async_functions_compile() {
    chain!(id () leaf a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12 a13 a14 a15
        a16 a17 a18 a19 a20 a21 a22 a23 a24 a25 a26 a27 a28 a29 a30);
    chain!(id (fields(id), err(Display)) leaf b1 b2 b3 b4 b5 b6 b7 b8 b9 b10 b11 b12 b13 b14 b15
        b16 b17 b18 b19 b20 b21 b22 b23 b24 b25 b26 b27 b28 b29 b30);
    assert_eq!(trace(|| assert_eq!(block_on(require_send(a30(0))), Ok(30))).len(), 30 * 2);
    assert_eq!(trace(|| assert_eq!(block_on(require_send(b30(0))), Ok(30))).len(), 30 * 2);
}

#[test]
fn a_large_argument_is_stored_no_more_often_than_without_a_span() {
    macro_rules! sizes {
        ($(#[$attribute:meta])?) => { sizes!(@ buffer $(#[$attribute])?) };
        (field) => { sizes!(@ buffer #[span(fields(first = buffer[0]), ret, err)]) };
        (@ $buffer:ident $(#[$attribute:meta])?) => {{
            $(#[$attribute])?
            async fn consumed($buffer: Large) -> Result<u8, ()> {
                let first = black_box($buffer)[0];
                pause().await;
                Ok(first)
            }
            $(#[$attribute])?
            async fn kept($buffer: Large) -> Result<u8, ()> {
                pause().await;
                Ok($buffer[0])
            }
            [size_of_val(&consumed([0; 4096])), size_of_val(&kept([0; 4096]))]
        }};
    }
    for timed in [sizes!(#[span]), sizes!(field)] {
        for (timed, bare) in timed.into_iter().zip(sizes!()) {
            assert!(timed <= bare + 64, "{timed} bytes, against {bare}");
        }
    }
}

#[test]
fn a_field_that_changes_one_argument_stores_no_other_again() {
    #[span(fields(next = ids.next()))]
    async fn timed(buffer: Large, mut ids: std::ops::Range<u8>) {
        black_box(buffer);
        pause().await;
    }
    let size = size_of_val(&timed([0; 4096], 0..2));
    assert!(size <= size_of::<Large>() + 80, "{size} bytes");
}

#[test]
fn a_frame_grows_by_a_fixed_amount() {
    /// The size of the frame of a function that takes and returns a large value.
    macro_rules! frame {
        ($levels:ident $(#[$attribute:meta])?) => {{
            $(#[$attribute])?
            fn recurse($levels: u8, large: Large, addresses: &mut Vec<usize>) -> Result<Large, ()> {
                addresses.push(std::ptr::from_ref(black_box(&$levels)).addr());
                let inner = if $levels > 0 { recurse($levels - 1, large, addresses) } else { Ok(large) };
                black_box(inner)
            }
            let mut addresses = Vec::new();
            trace(|| assert!(recurse(2, [0; 4096], &mut addresses).is_ok()));
            addresses[1].abs_diff(addresses[2])
        }};
    }
    let bare = frame!(levels);
    for timed in [frame!(levels #[span]), frame!(levels #[span(fields(levels, text = ?levels))])] {
        assert!(timed <= bare + 128, "{timed} bytes, against {bare}");
    }
    // The body runs in a closure, which copies the arguments and the result.
    let timed = frame!(levels #[span(err)]);
    assert!(timed <= bare + 3 * size_of::<Large>() + 512, "{timed} bytes, against {bare}");
}

#[test]
fn the_frames_of_a_poll_grow_by_a_fixed_amount() {
    macro_rules! frames {
        ($(#[$attribute:meta])?) => {{
            $(#[$attribute])?
            async fn recurse(levels: u8, large: Large, addresses: &mut Vec<usize>) -> Result<u8, ()> {
                addresses.push(std::ptr::from_ref(black_box(&{ levels })).addr());
                if levels > 0 { Box::pin(recurse(levels - 1, large, addresses)).await } else { Ok(large[0]) }
            }
            let mut addresses = Vec::new();
            trace(|| assert!(block_on(recurse(2, [0; 4096], &mut addresses)).is_ok()));
            addresses[1].abs_diff(addresses[2])
        }};
    }
    let bare = frames!();
    for timed in [frames!(#[span]), frames!(#[span(fields(one = 1), err)])] {
        assert!(timed <= bare + 768, "{timed} bytes, against {bare}");
    }
}

#[test]
fn signatures_that_only_an_async_fn_may_have_still_compile() {
    #[span("s")]
    async fn count(words: impl Iterator<Item = &str>) -> usize {
        words.count()
    }
    #[span("s")]
    async fn countdown(from: u8) -> u8 {
        if from == 0 { 0 } else { Box::pin(countdown(from - 1)).await + 1 }
    }
    #[span("s", fields(a, next = rest.next()))]
    async fn parts((a, _): (u8, u8), mut rest: std::ops::Range<u8>) -> Box<dyn std::fmt::Debug> {
        if a == 0 {
            return Box::new(a);
        }
        Box::new(rest)
    }
    assert_eq!(trace(|| assert_eq!(block_on(count("a b".split(' '))), 2)).len(), 2);
    assert_eq!(trace(|| assert_eq!(block_on(countdown(2)), 2)).len(), 6);
    let lines = trace(|| assert_eq!(format!("{:?}", block_on(parts((1, 2), 3..5))), "4..5"));
    assert_eq!(lines, [r#"begin s {"a":1,"next":3}"#, "end s"]);
}

#[test]
fn a_field_may_consume_an_argument() {
    #[span("s", fields(first = first.unwrap_or_default(), second = second.await, third))]
    async fn take(first: Option<String>, second: impl Future<Output = u8>, third: String) {}
    let lines = trace(|| block_on(take(None, async { 2 }, "c".into())));
    assert_eq!(lines, [r#"begin s {"first":"","second":2,"third":"c"}"#, "end s"]);
}

#[test]
fn two_spans_on_one_function_both_wait_for_its_first_poll() {
    #[span("a")]
    #[span("b", fields(text))]
    async fn twice(text: &str) {
        black_box(text);
    }
    let long = "x".repeat(40);
    assert_eq!(trace(|| drop(twice(&long))), [""; 0]);
    assert_eq!(trace(|| block_on(twice(&long))).len(), 4);
}
