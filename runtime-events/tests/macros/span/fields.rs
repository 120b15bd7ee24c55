//! The `fields(..)` option.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use runtime_events::{EventPayload, scope, span};

use crate::format_once::FormatOnce;
use crate::support::{block_on, pause, trace};

#[derive(EventPayload)]
struct Request {
    id: u64,
    path: String,
}

fn first_line(run: impl FnOnce()) -> String {
    trace(run).swap_remove(0)
}

#[test]
fn only_named_arguments_are_recorded() {
    #[span("sync", fields(id, size = body.len()))]
    fn sync(id: u64, body: Vec<u8>, _password: &str) {}
    #[span("async", fields(id, size = body.len(), first,))]
    async fn asynchronous(id: u64, body: Vec<u8>, (first, _): (u8, u8)) {}

    assert_eq!(first_line(|| sync(7, vec![0; 3], "")), r#"begin sync {"id":7,"size":3}"#);
    assert_eq!(
        trace(|| block_on(asynchronous(7, vec![0; 3], (1, 2)))),
        [r#"begin async {"id":7,"size":3,"first":1}"#, "end async"]
    );
}

#[test]
fn values_are_borrowed_whatever_their_type() {
    #[span("take", fields(request, text, counter, items, middle = items[1..2], r#type))]
    fn take(request: Request, text: &str, counter: &mut u8, items: &[i8], r#type: char) -> Request {
        *counter += 1;
        request
    }
    let request = Request { id: 1, path: "/".into() };
    assert_eq!(
        first_line(|| _ = take(request, "a", &mut 2, &[-1, -2], 'x')),
        r#"begin take {"request":{"id":1,"path":"/"},"text":"a","counter":2,"items":[-1,-2],"middle":[-2],"type":"x"}"#
    );
}

#[test]
fn percent_and_question_mark_record_display_and_debug() {
    let (peer, state) = (Ipv4Addr::LOCALHOST, Some("open"));
    assert_eq!(
        first_line(|| _ = scope!("s", fields(%peer, ?state, half = %0.5, pair=?(1, 2)))),
        r#"begin s {"peer":"127.0.0.1","state":"Some(\"open\")","half":"0.5","pair":"(1, 2)"}"#
    );
}

#[test]
fn an_oversized_value_is_formatted_once_and_sees_no_error() {
    #[span("s", fields(%long, %short))]
    async fn later(long: FormatOnce, short: FormatOnce) {}

    let values = || (FormatOnce::new("word ", 10_000), FormatOnce::new("end", 1));
    let (long, short) = values();
    let sync = first_line(|| _ = scope!("s", fields(%long, %short)));
    assert!(sync.len() > 3900 && sync.ends_with(r#"","short":"end"}"#), "{sync}");
    let (long, short) = values();
    assert_eq!(first_line(|| block_on(later(long, short))), sync);
}

impl Request {
    #[span("s", fields(self.id, http.path = self.path, "a b" = BTreeMap::<u8, u8>::new().len(), one = self.id == 1))]
    fn send(&self) {}
}

#[test]
fn names_may_be_dotted_or_quoted_and_values_may_hold_commas() {
    assert_eq!(
        first_line(|| Request { id: 1, path: "/".into() }.send()),
        r#"begin s {"self.id":1,"http.path":"/","a b":0,"one":true}"#
    );
}

#[test]
fn a_generic_function_records_each_type_under_its_own_schema() {
    #[span("store", fields(value))]
    fn store<T: EventPayload>(value: T) {}

    let mut lines = trace(|| {
        store(-1_i8);
        store("text");
        store(-2_i8);
    });
    lines.retain(|line| line != "end store");
    let values = ["-1", "\"text\"", "-2"];
    assert_eq!(lines, values.map(|value| format!(r#"begin store {{"value":{value}}}"#)));
}

#[test]
fn a_field_may_itself_run_spans() {
    #[span("inner", fields(one = 1))]
    async fn inner() -> u8 {
        2
    }
    #[span("outer", fields(value = block_on(inner())))]
    async fn outer() {}

    assert_eq!(
        trace(|| block_on(outer())),
        [r#"begin inner {"one":1}"#, "end inner", r#"begin outer {"value":2}"#, "end outer"]
    );
}

#[test]
fn a_field_may_await() {
    async fn slow() -> u8 {
        pause().await;
        2
    }
    #[span("late", fields(value = slow().await))]
    async fn late() {}

    assert_eq!(trace(|| block_on(late())), [r#"begin late {"value":2}"#, "end late"]);
}
