//! An async span is one instance across polls and threads.

use std::cell::Cell;
use std::future::ready;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use runtime_events::{Spanned, event, span, spanned};

use crate::support::{block_on, capture, pause, poll_once, require_send, trace};

#[span("outer", fields(pauses))]
async fn outer(pauses: u8) {
    for _ in 0..pauses {
        inner().await;
    }
}

#[span("inner")]
async fn inner() {
    pause().await;
}

#[test]
fn each_poll_nests_properly() {
    let begin = r#"begin outer {"pauses":1}"#;
    assert_eq!(
        trace(|| block_on(outer(1))),
        [
            begin,
            "begin inner",
            "suspend inner",
            "suspend outer",
            "resume outer",
            "resume inner",
            "end inner",
            "end outer"
        ]
    );
}

#[test]
fn the_end_has_wall_time_busy_time_and_polls() {
    let captured = capture(|| block_on(outer(3)));
    let records: Vec<_> = captured.records().filter(|record| record.name() == "outer").collect();
    let (begin, end) = (records[0], records[records.len() - 1]);
    assert_eq!(end.polls(), Some(4));
    assert_eq!(end.duration_ns(), Some(end.time_ns() - begin.time_ns()));
    let in_polls = records.chunks(2).map(|poll| poll[1].time_ns() - poll[0].time_ns()).sum();
    assert_eq!(end.busy_ns(), Some(in_polls));
}

#[test]
fn the_instance_follows_the_future_to_another_thread() {
    let instances = |run: &mut dyn FnMut()| {
        Vec::from_iter(capture(run).records().map(|record| record.instance().unwrap()))
    };
    let mut future = Box::pin(inner());
    let here = instances(&mut || assert!(poll_once(future.as_mut()).is_pending()));
    let there =
        std::thread::spawn(move || instances(&mut || block_on(future.as_mut()))).join().unwrap();
    assert_eq!([here.as_slice(), there.as_slice()], [[here[0]; 2]; 2]);
    assert_ne!(instances(&mut || block_on(inner()))[0], here[0]);
}

#[test]
fn dropping_a_future_cancels_its_spans_innermost_first() {
    let lines = trace(|| assert!(poll_once(pin!(outer(1))).is_pending()));
    assert_eq!(lines[4..], ["end inner cancelled", "end outer cancelled"]);
    assert_eq!(trace(|| drop(outer(1))), [""; 0]);
}

#[test]
fn a_panic_ends_the_span_once() {
    let lines = trace(|| {
        let mut future = pin!(spanned!("doomed", async {
            pause().await;
            std::panic::resume_unwind(Box::new(()));
        }));
        assert!(catch_unwind(AssertUnwindSafe(|| block_on(future.as_mut()))).is_err());
    });
    assert_eq!(lines, ["begin doomed", "suspend doomed", "resume doomed", "end doomed panicked"]);
}

#[test]
fn any_future_can_be_wrapped_by_hand() {
    #[event("tick", span)]
    struct Tick;
    #[event("query", span)]
    struct Query<'a> {
        table: &'a str,
    }
    let lines = trace(|| {
        let unpolled: Spanned<_> = Tick.wrap(ready(()));
        drop(unpolled);
        assert_eq!(block_on(Tick.wrap(ready(1))), 1);
        assert_eq!(block_on(spanned!("plain", ready(2))), 2);
    });
    assert_eq!(lines, ["begin tick", "end tick", "begin plain", "end plain"]);

    let expected = [r#"begin query {"table":"users"}"#, "end query"];
    let outlives_its_fields = || Query { table: &String::from("users") }.wrap(ready(()));
    assert_eq!(trace(|| block_on(outlives_its_fields())), expected);
    let table = String::from("users");
    assert_eq!(
        trace(|| block_on(spanned!("query", fields(table), async move { drop(table) }))),
        expected
    );
}

#[test]
fn small_fields_are_deferred_until_the_first_poll() {
    let wrap = |text: &str| spanned!("s", fields(text), ready(()));
    for len in 0..40 {
        let text: String = ('a'..='z').cycle().take(len).collect();
        let begin = format!(r#"begin s {{"text":"{text}"}}"#);
        let (polled, unpolled) = (trace(|| block_on(wrap(&text))), trace(|| drop(wrap(&text))));
        if len <= 28 {
            assert_eq!(polled, [&begin, "end s"]);
            assert_eq!(unpolled, [""; 0]);
        } else {
            assert_eq!(polled, [&begin, "suspend s", "resume s", "end s"]);
            assert_eq!(unpolled, [&begin, "suspend s", "end s cancelled"]);
        }
    }
    assert_eq!(size_of::<Spanned<()>>(), 6 * size_of::<u64>());
}

#[test]
fn futures_stay_send_with_arguments_that_are_not_sync() {
    #[span("s", fields(?cell, shared = %std::rc::Rc::new(1)))]
    async fn count(cell: Cell<u8>) -> u8 {
        pause().await;
        cell.get()
    }
    assert_eq!(trace(|| assert_eq!(block_on(require_send(count(Cell::new(3)))), 3)).len(), 4);
}

#[test]
fn each_nested_span_adds_only_a_few_words_to_a_future() {
    macro_rules! levels {
        ($module:ident $(, #[$attribute:meta])?) => {
            levels!(@ $module [$(#[$attribute])?] one -> leaf, two -> one, three -> two, four -> three, five -> four);
        };
        (@ $module:ident $attributes:tt $($name:ident -> $callee:ident),*) => {
            mod $module {
                async fn leaf(buffer: [u8; 1024]) -> Result<u8, ()> {
                    crate::support::pause().await;
                    Ok(buffer[0])
                }
                $(levels!(@@ $attributes $name $callee);)*
            }
        };
        (@@ [$(#[$attribute:meta])?] $name:ident $callee:ident) => {
            $(#[$attribute])?
            pub async fn $name(buffer: [u8; 1024]) -> Result<u8, ()> {
                Ok($callee([0; 1024]).await? + buffer[1])
            }
        };
    }
    levels!(bare);
    levels!(plain, #[runtime_events::span]);
    levels!(full, #[runtime_events::span(err, fields(one = 1))]);

    const WORDS_PER_LEVEL: usize = 10;
    let limit = size_of_val(&bare::five([0; 1024])) + 5 * WORDS_PER_LEVEL * size_of::<u64>();
    for size in [size_of_val(&plain::five([0; 1024])), size_of_val(&full::five([0; 1024]))] {
        assert!(size <= limit, "{size} bytes, against {limit}");
    }
    assert_eq!(trace(|| _ = block_on(full::five([0; 1024]))).len(), 5 * 4);

    let by_hand = spanned!(
        "1",
        spanned!("2", spanned!("3", spanned!("4", spanned!("5", bare::five([0; 1024])))))
    );
    assert!(size_of_val(&by_hand) <= limit);
}

#[test]
fn an_argument_that_a_field_reads_is_not_stored_again() {
    #[span(fields(first = buffer[0]))]
    async fn timed(buffer: [u8; 4096]) -> u8 {
        pause().await;
        buffer[1]
    }
    async fn bare(buffer: [u8; 4096]) -> u8 {
        pause().await;
        buffer[1]
    }
    assert!(size_of_val(&timed([0; 4096])) < size_of_val(&bare([0; 4096])) + 128);
}
