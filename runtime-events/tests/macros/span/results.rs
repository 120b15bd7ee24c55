//! The `err` option.

use std::future::ready;
use std::num::ParseIntError;

use runtime_events::{span, spanned};

use crate::support::{block_on, trace};

macro_rules! early_return {
    ($result:expr) => {
        return $result
    };
}

fn has_failed<T>(run: impl FnOnce() -> Result<T, ParseIntError>) -> bool {
    let mut is_err = false;
    let lines = trace(|| is_err = run().is_err());
    assert_eq!(lines, ["begin s", if is_err { "end s failed" } else { "end s" }]);
    is_err
}

#[test]
fn every_kind_of_return_is_checked_for_err() {
    macro_rules! declare {
        ($($keywords:ident)*) => {
            #[span("s", err)]
            $($keywords)* (exit: &str, text: &str) -> Result<u8, ParseIntError> {
                match exit {
                    "question mark" => Ok(text.parse::<u8>()? + 1),
                    "return" => return text.parse(),
                    "macro" => early_return!(text.parse()),
                    _ => text.parse(),
                }
            }
        };
    }
    declare!(fn sync);
    declare!(async fn asynchronous);

    for exit in ["question mark", "return", "macro", "last expression"] {
        for (text, fails) in [("1", false), ("x", true)] {
            assert_eq!(has_failed(|| sync(exit, text)), fails);
            assert_eq!(has_failed(|| block_on(asynchronous(exit, text))), fails);
        }
    }
}

#[test]
fn track_caller_functions_and_wrapped_futures_are_checked_for_err() {
    #[span("s", err)]
    #[track_caller]
    fn tracked(text: &str) -> Result<u8, ParseIntError> {
        Ok(text.parse::<u8>()? + 1)
    }
    #[span("s", err)]
    fn returned(text: &str) -> impl Future<Output = Result<u8, ParseIntError>> {
        ready(text.parse())
    }
    for (text, fails) in [("1", false), ("x", true)] {
        assert_eq!(has_failed(|| tracked(text)), fails);
        assert_eq!(has_failed(|| block_on(returned(text))), fails);
        assert_eq!(has_failed(|| block_on(spanned!("s", err, ready(text.parse::<u8>())))), fails);
    }
}

#[test]
fn without_the_option_an_err_is_not_flagged() {
    #[span("s")]
    fn fail() -> Result<(), ()> {
        Err(())
    }
    assert_eq!(trace(|| _ = fail()), ["begin s", "end s"]);
}

#[test]
fn a_panic_is_not_an_err() {
    #[span("s", err)]
    fn explode() -> Result<(), ()> {
        panic!("on purpose")
    }
    assert_eq!(trace(|| _ = std::panic::catch_unwind(explode)).last().unwrap(), "end s panicked");
}

#[test]
#[expect(clippy::needless_return, reason = "the returns are what is tested")]
fn track_caller_keeps_its_location_and_each_return_is_checked() {
    #[span("s", err)]
    #[track_caller]
    fn line_of_call(text: &str) -> Result<u32, ParseIntError> {
        fn helper(text: &str) -> bool {
            return text.is_empty();
        }
        let is_empty = |text| return helper(text);
        if is_empty(text) {
            return Ok(std::panic::Location::caller().line());
        }
        return match text {
            "nested" => return Ok(0),
            _ => text.parse(),
        };
    }
    assert_eq!(line_of_call(""), Ok(line!()));
    for (text, fails) in [("", false), ("nested", false), ("1", false), ("x", true)] {
        assert_eq!(has_failed(|| line_of_call(text)), fails);
    }
}

#[test]
fn an_err_is_flagged_while_the_thread_unwinds() {
    #[span("s", err)]
    fn fail() -> Result<(), ()> {
        Err(())
    }
    struct CleansUp;
    impl Drop for CleansUp {
        fn drop(&mut self) {
            _ = fail();
        }
    }
    let unwind = || {
        let _cleans_up = CleansUp;
        std::panic::resume_unwind(Box::new(()))
    };
    assert_eq!(
        trace(|| _ = std::panic::catch_unwind::<_, ()>(unwind)),
        ["begin s", "end s failed"]
    );
}
