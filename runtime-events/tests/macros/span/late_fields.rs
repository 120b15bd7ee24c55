//! `record!`, `ret` and the text of errors.

use std::fmt;
use std::num::ParseIntError;
use std::pin::pin;

use async_trait::async_trait;
use runtime_events::{record, scope, span, spanned};

use crate::support::{block_on, capture, pause, poll_once, trace};

#[test]
fn a_record_belongs_to_the_innermost_span() {
    #[span("outer")]
    async fn outer(peer: &str) {
        pause().await;
        {
            let _inner = scope!("inner");
            record!(rows = 41_u32);
        }
        record!(%peer, http.status = 200_u16);
    }
    let captured = capture(|| block_on(outer("db")));
    let instance = captured.records().next().unwrap().instance();
    let fields = captured.records().filter(|record| record.name() == "span.fields");
    let fields =
        fields.map(|record| (record.instance(), record.value().unwrap().json().to_string()));
    assert_eq!(
        Vec::from_iter(fields),
        [(None, r#"{"rows":41}"#.into()), (instance, r#"{"peer":"db","http.status":200}"#.into())]
    );
}

#[test]
fn outside_any_span_nothing_is_evaluated() {
    fn never() -> u8 {
        panic!("the field was evaluated")
    }
    let lines = trace(|| {
        drop(scope!("over"));
        record!(rows = never());
    });
    assert_eq!(lines, ["begin over", "end over"]);
}

fn lines(name: &str, fields: &str, flag: &str) -> [String; 3] {
    [format!("begin {name}"), format!("custom span.fields {fields}"), format!("end {name}{flag}")]
}

#[test]
fn ret_records_the_returned_value() {
    #[span("typed", ret)]
    fn typed(text: &str) -> Option<&str> {
        Some(text.strip_prefix('a')?.trim())
    }
    #[span("debug", ret(Debug))]
    fn debug(text: &str) -> Result<u8, ParseIntError> {
        text.parse()
    }
    #[span("opaque", ret(Display))]
    fn opaque() -> impl fmt::Display {
        1.5
    }
    assert_eq!(trace(|| _ = typed("ab")), lines("typed", r#"{"return":"b"}"#, ""));
    assert_eq!(trace(|| _ = typed("b")), lines("typed", r#"{"return":null}"#, ""));
    assert_eq!(trace(|| _ = debug("7")), lines("debug", r#"{"return":"Ok(7)"}"#, ""));
    assert_eq!(trace(|| _ = opaque()), lines("opaque", r#"{"return":"1.5"}"#, ""));
}

#[test]
fn with_err_the_value_and_the_error_are_recorded_apart() {
    type Parsed = Result<u8, ParseIntError>;
    #[span("s", ret, err(Display))]
    fn plain(text: &str) -> Parsed {
        Ok(text.parse::<u8>()? + 1)
    }
    #[span("s", ret, err(Display))]
    async fn later(text: &str) -> Parsed {
        Ok(text.parse::<u8>()? + 1)
    }
    #[span("s", ret, err(Display))]
    fn returned(text: &str) -> impl Future<Output = Parsed> {
        std::future::ready(text.parse().map(|number: u8| number + 1))
    }
    #[span("s", ret, err(Display))]
    #[track_caller]
    fn tracked(text: &str) -> Parsed {
        if let Ok(number) = text.parse::<u8>() {
            return Ok(number + 1);
        }
        text.parse()
    }
    #[async_trait]
    trait Parser {
        #[span("s", ret, err(Display))]
        async fn parse(text: &str) -> Parsed {
            Ok(text.parse::<u8>()? + 1)
        }
    }
    impl Parser for () {}

    let forms: [fn(&str) -> Parsed; 6] = [
        plain,
        tracked,
        |text| block_on(later(text)),
        |text| block_on(returned(text)),
        |text| block_on(<()>::parse(text)),
        |text| block_on(spanned!("s", ret, err(Display), async { Ok(text.parse::<u8>()? + 1) })),
    ];
    let error = r#"{"error":"invalid digit found in string"}"#;
    for parse in forms {
        assert_eq!(trace(|| assert_eq!(parse("7"), Ok(8))), lines("s", r#"{"return":8}"#, ""));
        assert_eq!(trace(|| assert!(parse("x").is_err())), lines("s", error, " failed"));
    }
}

#[test]
fn a_disabled_span_gives_its_result_to_no_other() {
    #[span("late_fields.off", disabled, ret, err(Debug))]
    fn now() -> Result<u8, u8> {
        Err(1)
    }
    #[span("late_fields.off", disabled, fields(one = 1), ret)]
    async fn later() -> u8 {
        1
    }
    let lines = trace(|| {
        let _outer = scope!("outer");
        let _off = scope!("late_fields.off", disabled);
        assert_eq!((now(), poll_once(pin!(later()))), (Err(1), 1.into()));
    });
    assert_eq!(lines, ["begin outer", "end outer"]);
}

#[test]
fn a_capture_of_some_spans_has_their_fields_and_no_others() {
    #[span("kept", ret)]
    fn kept() -> u8 {
        let _other = scope!("other");
        record!(rows = 1_u8);
        2
    }
    capture(|| ());
    let (_, captured) = runtime_events::testing::capture_matching("kept", kept);
    assert_eq!(captured.names(), ["kept", "span.fields", "kept"]);
    assert_eq!(captured.records().nth(1).unwrap().value().unwrap().to_string(), "{ return: 2 }");
}
