//! The names, fields and filters of `tracing` spans and events.

use std::error::Error;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use runtime_events::sources::tracing::{Level, Tag, layer};
use runtime_events::testing::Captured;
use tracing::field::{Empty, display};
use tracing::{debug, debug_span, info, info_span, warn};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

use crate::format_once::FormatOnce;
use crate::support::{capture, lines, traced};

#[test]
fn values_keep_their_types() {
    let error = std::io::Error::other("full");
    let captured = traced(|| {
        let (error, bytes) = (&error as &dyn Error, &b"ab"[..]);
        info!(name: "typed", a = -1, b = 2u8, c = 0.5, d = true, e = "x", f = ?Some(1), "n={}", 3);
        info!(name: "wide", g = u128::MAX, h = i128::MIN, error, bytes);
    });
    assert_eq!(
        lines(&captured),
        [
            r#"custom typed {"level":"Info","message":"n=3","a":-1,"b":2,"c":0.5,"d":true,"e":"x","f":"Some(1)"}"#,
            &format!(
                r#"custom wide {{"level":"Info","message":"","g":{},"h":{},"error":"full","bytes":[97,98]}}"#,
                u128::MAX,
                i128::MIN
            ),
        ]
    );
}

#[test]
fn an_event_is_named_by_its_target_and_has_a_tag() {
    let captured = traced(|| warn!(target: "shop::cart", level = 3, message = "last"));
    let line = r#"custom shop::cart {"level":"Warn","message":"last","fields.level":3}"#;
    assert_eq!(lines(&captured), [line]);
    let tag = captured.records().next().unwrap().decode::<Tag>().unwrap();
    let Some(Tag::Event(event)) = tag else { panic!("{tag:?}") };
    assert_eq!((event.level, event.message), (Level::Warn, "last"));
}

#[test]
fn the_message_comes_first_wherever_and_however_often_the_event_has_it() {
    let captured = traced(|| {
        info!(name: "late", a = 1, message = ?[2], b = %3);
        info!(name: "number", message = 4, a = 1);
        info!(name: "missing", message = Empty, a = 1);
        info!(name: "twice", message = %"b", a = 1, "a");
    });
    let expected = [
        r#"custom late {"level":"Info","message":"[2]","a":1,"b":"3"}"#,
        r#"custom number {"level":"Info","message":"4","a":1}"#,
        r#"custom missing {"level":"Info","message":"","a":1}"#,
        r#"custom twice {"level":"Info","message":"ab","a":1}"#,
    ];
    assert_eq!(lines(&captured), expected);
}

#[derive(Debug)]
struct Chained(&'static str, Option<Box<Chained>>);

impl fmt::Display for Chained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Error for Chained {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.1.as_deref()?)
    }
}

#[test]
fn an_error_keeps_its_sources() {
    let texts = ["disk full", "cannot write", "cannot save"];
    let error = texts.into_iter().fold(None, |source, text| Some(Box::new(Chained(text, source))));
    let error: &dyn Error = &*error.unwrap();
    let captured = traced(|| warn!(name: "gave up", error, tries = 2));
    let fields = r#""error":"cannot save","error.sources":"cannot write: disk full","tries":2"#;
    assert_eq!(
        lines(&captured),
        [format!(r#"custom gave up {{"level":"Warn","message":"",{fields}}}"#)]
    );
}

fn failed(captured: &Captured) -> Vec<&str> {
    captured.records().filter(|record| record.failed()).map(|record| record.name()).collect()
}

#[test]
fn instrument_err_marks_its_own_span_and_no_other() {
    #[tracing::instrument(err)]
    fn save(result: Result<(), u8>) -> Result<(), u8> {
        result
    }
    #[tracing::instrument(err(Debug, level = "warn"))]
    async fn load() -> Result<(), ()> {
        tokio::task::yield_now().await;
        Err(())
    }
    #[tracing::instrument(level = "debug", err)]
    fn hidden() -> Result<(), u8> {
        Err(1)
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let layer = layer().with_max_level(tracing::Level::INFO);
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    let captured = capture(|| {
        let _caller = info_span!("caller").entered();
        tracing::error!(error = "only logged");
        (save(Ok(())), save(Err(1)), runtime.block_on(load()), hidden())
    });
    assert_eq!(failed(&captured), ["save", "load"]);
}

#[test]
fn the_last_otel_status_code_decides_whether_a_span_failed() {
    let captured = traced(|| {
        drop(info_span!("at once", otel.status_code = "ERROR"));
        info_span!("later", otel.status_code = Empty).record("otel.status_code", display("Error"));
        info_span!("recovered", otel.status_code = "error").record("otel.status_code", "OK");
        drop(info_span!("unset", otel.status_code = Empty));
    });
    assert_eq!(failed(&captured), ["at once", "later"]);
}

#[test]
fn a_bridged_log_message_is_named_by_its_target() {
    let bridge = |target: &str| {
        let mut record = log::Record::builder();
        tracing_log::format_trace(&record.target(target).args(format_args!("hi")).build()).unwrap();
    };
    let captured = traced(|| ["storage", "chatty", "storage"].map(bridge));
    assert_eq!(captured.names(), ["storage", "chatty", "storage"]);
}

#[test]
fn one_callsite_may_have_several_schemas() {
    let values: [&dyn tracing::Value; 4] = [&1, &"one", &None::<u8>, &2];
    let captured = traced(|| values.map(|value| drop(info_span!("varied", value))));
    let mut begins = lines(&captured);
    begins.retain(|line| line.starts_with("begin"));
    let fields = [r#" {"value":1}"#, r#" {"value":"one"}"#, "", r#" {"value":2}"#];
    assert_eq!(begins, fields.map(|fields| format!("begin varied{fields}")));
}

#[test]
fn fields_recorded_later_belong_to_the_same_instance() {
    let request = || {
        let span = info_span!("late", rows = Empty, status = Empty);
        span.record("rows", 3).in_scope(|| span.record("status", "ok"));
    };
    // On the second run, the begin record is still deferred when the first field is recorded.
    for captured in [traced(request), traced(request)] {
        let expected = [
            "begin late",
            "suspend late",
            r#"custom tracing.fields {"rows":3}"#,
            "resume late",
            r#"custom tracing.fields {"status":"ok"}"#,
            "suspend late",
            "end late",
        ];
        assert_eq!(lines(&captured), expected);
        let records: Vec<_> = captured.records().collect();
        let instance = records[0].instance().unwrap();
        assert!(records.iter().all(|record| record.instance() == Some(instance)));
        assert_eq!(records[2].decode::<Tag>().unwrap(), Some(Tag::Fields));
    }
}

#[test]
fn long_names_and_values_are_shortened() {
    const NAME: &str = match std::str::from_utf8(&[b'n'; 200]) {
        Ok(name) => name,
        Err(_) => panic!(),
    };
    let captured = traced(|| info_span!(NAME, text = "x".repeat(9000), after = 1));
    let begin = captured.records().next().unwrap();
    assert!(begin.name() == &NAME[..127] && begin.truncated());
    assert_eq!(begin.value().unwrap().get("after").unwrap().as_i128(), Some(1));
}

#[test]
fn long_values_are_formatted_once_and_see_no_error() {
    let long = || FormatOnce::new("word ", 10_000);
    let captured = traced(|| {
        info!(long = %long(), short = %FormatOnce::new("end", 1), "{}", long());
        info_span!("once", long = %long(), short = %FormatOnce::new("end", 1))
    });
    for record in captured.records().take(2) {
        let value = record.value().unwrap();
        let text = |name| value.get(name).unwrap().as_str().unwrap();
        assert!(record.truncated() && text("long").len() > 1900 && text("short") == "end");
    }
    assert_eq!(captured.records().nth(1).unwrap().name(), "once");
}

#[test]
fn values_are_formatted_once_whichever_field_overflows() {
    let (short, long) = (|text| FormatOnce::new(text, 1), "x".repeat(5_000));
    let captured = traced(|| {
        info!(first = %short("one"), long = long, last = %short("two"));
        info!(first = %short("one"), long = %FormatOnce::new("x", 5_000), last = %short("two"));
    });
    assert_eq!(captured.records().count(), 2);
    for record in captured.records() {
        let value = record.value().unwrap();
        let text = |name| value.get(name).unwrap().as_str().unwrap();
        assert_eq!((text("first"), text("last")), ("one", "two"));
        assert!(record.truncated() && text("long").len() > 3_900 && long.starts_with(text("long")));
    }
}

#[test]
fn a_value_may_create_spans_while_it_is_formatted() {
    struct Noisy;
    impl fmt::Debug for Noisy {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            info_span!("formatting").in_scope(|| f.write_str("noisy"))
        }
    }
    let lines = lines(&traced(|| info_span!("formatted", value = ?Noisy)));
    assert!(lines.contains(&r#"begin formatted {"value":"noisy"}"#.into()), "{lines:?}");
}

#[test]
fn the_level_filter_hides_nothing_from_other_layers() {
    static SEEN: AtomicU32 = AtomicU32::new(0);
    struct Counter;
    impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Counter {
        fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
            SEEN.fetch_add(1, Relaxed);
        }
    }
    let layer = layer().with_max_level(tracing::Level::INFO);
    let _default =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(layer).with(Counter));
    let captured = capture(|| {
        let _span = debug_span!("fine").entered();
        debug!(name: "fine", "left out");
        info!(name: "coarse", "kept");
    });
    assert_eq!((captured.names(), SEEN.load(Relaxed)), (vec!["coarse"], 2));
}
