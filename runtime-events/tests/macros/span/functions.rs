//! `#[span]` on every shape of function.

use std::fmt::{Debug, Display};
use std::panic::{Location, catch_unwind};
use std::pin::{Pin, pin};

use runtime_events::{scope, span};

use crate::support::{block_on, capture, in_span, trace};

#[span]
fn parse(input: &str) -> usize {
    input.len()
}

struct Stack<T>(Vec<T>);

impl<T> Stack<T> {
    #[span]
    fn top(&mut self) -> Option<&mut T> {
        self.0.last_mut()
    }

    #[span]
    fn pinned(self: Pin<&mut Self>) -> usize {
        self.0.len()
    }

    #[span]
    async fn pinned_async(self: Pin<&mut Self>) -> usize {
        self.0.len()
    }
}

trait Shape {
    #[span]
    fn sides(&self) -> u32 {
        3
    }

    fn area(&self) -> u32;
}

impl<T> Shape for Stack<T> {
    #[span]
    fn area(&self) -> u32 {
        6
    }
}

#[span]
fn r#match<T: Display, const N: usize>(r#type: [T; N]) -> String {
    r#type[N - 1].to_string()
}

#[test]
fn default_names_are_paths_without_generics() {
    let mut stack = Stack(vec![1]);
    assert_eq!(in_span("parse", || parse("abc")), 3);
    assert_eq!(in_span("Stack::top", || stack.top().copied()), Some(1));
    assert_eq!(in_span("Shape::sides", || stack.sides()), 3);
    assert_eq!(in_span("Stack::area", || stack.area()), 6);
    assert_eq!(in_span("match", || r#match([1, 2])), "2");
    assert_eq!(in_span("match", || r#match(["a"])), "a");

    let whole = capture(|| _ = parse(""));
    assert_eq!(whole.names()[0], "macros::span::functions::parse");
}

#[test]
fn a_default_name_omits_enclosing_closures() {
    let run = || {
        #[span]
        fn inner() {}
        inner();
    };
    in_span("a_default_name_omits_enclosing_closures::inner", run);
}

#[test]
fn pinned_receivers() {
    let mut stack = pin!(Stack(vec![1, 2]));
    assert_eq!(in_span("Stack::pinned", || stack.as_mut().pinned()), 2);
    assert_eq!(in_span("Stack::pinned_async", || block_on(stack.as_mut().pinned_async())), 2);
}

#[test]
fn unsafe_and_extern_functions() {
    #[span("read")]
    unsafe fn read(pointer: *const u8) -> u8 {
        // SAFETY: the caller passes a valid pointer.
        unsafe { *pointer }
    }
    #[span("double")]
    extern "C" fn double(number: i32) -> i32 {
        number * 2
    }
    // SAFETY: the pointer comes from a reference.
    assert_eq!(in_span("read", || unsafe { read(&7) }), 7);
    assert_eq!(in_span("double", || double(4)), 8);
}

#[test]
fn a_function_that_never_returns_ends_by_unwinding() {
    #[span("sync")]
    fn give_up() -> ! {
        panic!("on purpose")
    }
    #[span("async")]
    async fn give_up_later() -> ! {
        panic!("on purpose")
    }
    let spans_of = |run: fn()| {
        let mut lines = trace(|| assert!(catch_unwind(run).is_err()));
        lines.retain(|line| !line.contains("rust.panic"));
        lines
    };
    assert_eq!(spans_of(|| give_up()), ["begin sync", "end sync panicked"]);
    assert_eq!(spans_of(|| block_on(give_up_later())), ["begin async", "end async panicked"]);
}

/// Declares a function three times, each expanded differently: plain, with `err`, and `async`.
macro_rules! in_every_form {
    (fn $(<$lifetime:lifetime>)? ($($arguments:tt)*) -> $ty:ty { $($body:tt)* }) => {
        #[span("span")]
        fn plain $(<$lifetime>)? ($($arguments)*) -> Result<$ty, ()> { $($body)* }
        #[span("span", err)]
        fn fallible $(<$lifetime>)? ($($arguments)*) -> Result<$ty, ()> { $($body)* }
        #[span("span")]
        async fn asynchronous $(<$lifetime>)? ($($arguments)*) -> Result<$ty, ()> { $($body)* }
    };
}

/// Calls the three functions, applies `$map` to each result, and compares it with `$expected`.
macro_rules! assert_every_form {
    (($($argument:expr),*), |$result:pat_param| $map:expr, $expected:expr) => {
        assert_eq!(in_span("span", || plain($($argument),*).map(|$result| $map)), Ok($expected));
        assert_eq!(in_span("span", || fallible($($argument),*).map(|$result| $map)), Ok($expected));
        let run = || block_on(asynchronous($($argument),*)).map(|$result| $map);
        assert_eq!(in_span("span", run), Ok($expected));
    };
}

#[test]
fn impl_trait_nested_in_the_return_type() {
    in_every_form!(fn(count: u32) -> Option<impl Iterator<Item = impl Debug>> { Ok(Some(0..count)) });
    assert_every_form!(
        (2),
        |items| format!("{:?}", Vec::from_iter(items.unwrap())),
        "[0, 1]".into()
    );
}

#[test]
fn results_coerce_to_trait_objects() {
    in_every_form!(fn(early: bool) -> Box<dyn Display> {
        if early {
            return Ok(Box::new("early"));
        }
        Ok(Box::new(7))
    });
    assert_every_form!((true), |shown| shown.to_string(), "early".into());
    assert_every_form!((false), |shown| shown.to_string(), "7".into());

    #[span("bare")]
    async fn bare(early: bool) -> Box<dyn Display> {
        if early { Box::new("early") } else { Box::new(7) }
    }
    assert_eq!(in_span("bare", || block_on(bare(false)).to_string()), "7");
}

#[test]
fn returns_a_borrow_of_a_mutable_argument() {
    in_every_form!(fn<'a>(items: &'a mut [u8]) -> &'a mut u8 { items.first_mut().ok_or(()) });
    assert_every_form!((&mut [4, 5]), |first| std::mem::take(first), 4);
}

#[test]
fn mutable_and_pattern_arguments() {
    struct Point {
        x: u8,
    }
    in_every_form!(fn(mut sum: u8, _: u8, (a, mut b): (u8, u8), &c: &u8, Point { x }: Point, mut r#in: u8) -> u8 {
        b += 1;
        r#in += 1;
        sum += a + b + c + x + r#in;
        Ok(sum)
    });
    assert_every_form!((1, 100, (2, 3), &4, Point { x: 5 }, 6), |sum| sum, 23);
}

#[test]
fn arguments_under_cfg() {
    in_every_form!(fn(#[cfg(any())] absent: u8, (present,): (u8,), #[cfg(any())] _: u8) -> u8 { Ok(present) });
    assert_every_form!(((1,)), |present| present, 1);
}

#[test]
#[deny(unused_variables)]
fn inner_attributes_still_apply() {
    in_every_form!(fn() -> u8 {
        //! Inner documentation.
        #![allow(unused_variables)]
        let unused = 1;
        Ok(2)
    });
    assert_every_form!((), |two| two, 2);
}

#[test]
fn track_caller_sees_the_caller() {
    #[span("plain")]
    #[track_caller]
    fn plain() -> u32 {
        Location::caller().line()
    }
    #[track_caller]
    #[span("fallible", err)]
    fn fallible() -> Result<u32, ()> {
        Ok(Location::caller().line())
    }
    assert_eq!(in_span("plain", || plain() + 1), line!() + 1);
    assert_eq!(in_span("fallible", || fallible().ok()), Some(line!()));
}

#[test]
fn scopes_nest_and_end_with_their_block() {
    let lines = trace(|| {
        let _outer = scope!("outer");
        {
            let _inner = scope!("inner", fields(depth = 2_u8));
        }
        parse("");
    });
    let inner = r#"begin inner {"depth":2}"#;
    assert_eq!(lines, ["begin outer", inner, "end inner", "begin parse", "end parse", "end outer"]);
}
