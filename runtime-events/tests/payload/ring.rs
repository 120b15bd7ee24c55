//! `register`, and payloads that pass through a real ring.

use std::fmt;
use std::panic::catch_unwind;

use runtime_events::{Config, Cursor, ErrorKind, EventPayload, Record, event, register};

use crate::encoding::allocations::bytes_allocated_by;

/// Runs `work`, then maps the records named `prefix*` with `show`. All tests share one ring file.
pub fn recorded<T>(prefix: &str, work: impl FnOnce(), show: impl Fn(Record<'_>) -> T) -> Vec<T> {
    Config::new().dir(env!("CARGO_TARGET_TMPDIR")).start().unwrap();
    work();
    let (mut cursor, mut shown) = (Cursor::current().unwrap(), Vec::new());
    while let Some(record) = cursor.read().unwrap() {
        if record.name().starts_with(prefix) {
            shown.push(show(record));
        }
    }
    shown
}

fn line(record: Record<'_>) -> String {
    format!("{} {} {}", record.name(), record.kind().name(), record.value().unwrap())
}

#[derive(EventPayload, Debug, PartialEq)]
struct Query<'a> {
    table: &'a str,
}

#[test]
fn a_registered_event_takes_its_kind_from_the_type() {
    let query = register::<Query>("kinds.custom").unwrap();
    let write = || {
        assert!(query.enabled());
        register::<()>("kinds.unit").unwrap().write(&());
        register::<i8>("kinds.signed").unwrap().write(&-7);
        register::<u64>("kinds.unsigned").unwrap().write(&u64::MAX);
        query.write(&Query { table: &String::from("users") });
        register::<&[u32]>("kinds.slice").unwrap().write(&&[1, 2][..]);
    };
    let expected = [
        "kinds.unit unit ()",
        "kinds.signed int -7",
        "kinds.unsigned int 18446744073709551615",
        r#"kinds.custom custom { table: "users" }"#,
        "kinds.slice custom [1, 2]",
    ];
    assert_eq!(recorded("kinds.", write, line), expected);
}

#[test]
fn a_bad_name_is_refused() {
    for name in ["", "a\0b", &"n".repeat(128)] {
        assert_eq!(register::<()>(name).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_payload_is_selected_by_type_whatever_the_event() {
    #[event("by-type.declared")]
    struct Declared<'a>(Query<'a>);
    let write = || {
        Declared(Query { table: "a" }).emit();
        register::<Query>("by-type.registered").unwrap().write(&Query { table: "b" });
        register::<&str>("by-type.other").unwrap().write(&"c");
    };
    let table =
        |record: Record<'_>| record.payload::<Query>().unwrap().map(|query| query.table.to_owned());
    assert_eq!(recorded("by-type.", write, table), [Some("a".into()), Some("b".into()), None]);
}

#[test]
fn a_mismatch_names_the_event_and_the_field() {
    #[event("mismatch.query")]
    struct Numbered {
        table: u32,
    }
    let write = || register::<Query>("mismatch.query").unwrap().write(&Query { table: "t" });
    let errors = recorded("mismatch.", write, |record| {
        record.decode::<Numbered>().err().unwrap().to_string()
    });
    let expected = "cannot decode event `mismatch.query`: field `table`: the recorded type is `str`, but the reader expects `u32`";
    assert_eq!(errors, [expected]);
}

#[test]
fn oversize_records_are_flagged() {
    let write = || {
        let (text, array) =
            (register::<&str>("oversize.text").unwrap(), register::<[u64; 497]>("oversize.array"));
        text.write(&&*"x".repeat(3966));
        text.write(&&*"x".repeat(3967));
        array.unwrap().write(&[0; 497]);
    };
    let sizes = recorded("oversize.", write, |record| (record.bytes().len(), record.truncated()));
    assert_eq!(sizes, [(3968, false), (3968, true), (0, true)]);
}

#[test]
fn an_encoder_may_emit_or_panic() {
    #[event("reentry.inner")]
    struct Inner;
    #[event("reentry.outer")]
    struct Outer(#[payload(display)] Reentrant);
    struct Reentrant {
        panics: bool,
    }

    impl fmt::Display for Reentrant {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("before")?;
            Inner.emit();
            assert!(!self.panics);
            f.write_str(" after")
        }
    }
    let write = || {
        assert!(catch_unwind(|| Outer(Reentrant { panics: true }).emit()).is_err());
        Outer(Reentrant { panics: false }).emit();
    };
    let expected = [
        "reentry.inner unit ()",
        "reentry.inner unit ()",
        r#"reentry.outer custom "before after""#,
    ];
    assert_eq!(recorded("reentry.", write, line), expected);
}

#[test]
fn emitting_allocates_nothing_even_the_first_time() {
    #[event("quiet.queries")]
    struct Queries<'a>(&'a [Query<'a>]);
    let write = || assert_eq!(bytes_allocated_by(|| Queries(&[Query { table: "t" }]).emit()), 0);
    assert_eq!(recorded("quiet.", write, line), [r#"quiet.queries custom [{ table: "t" }]"#]);
}
