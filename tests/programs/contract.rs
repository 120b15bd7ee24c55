//! A producer and a consumer that use the released API. They must keep compiling, and keep printing
//! what `e2e/contract.rs` expects.

// The code is deliberately left as a user would first write it.
#![allow(missing_docs, unused_variables)]

use runtime_events::{Callbacks, Cursor, Span};
use runtime_events::{EventPayload, event, events, scope, span};

#[derive(EventPayload, Debug, PartialEq)]
pub struct Histogram {
    pub unit: String,
    pub buckets: Vec<u32>,
}

#[event("eio.context-switch")] // int: one unnamed integer of up to 64 bits
pub struct ContextSwitch(pub u32);

#[events] // generates the enum `http::Tag`
pub mod http {
    use runtime_events::event;

    #[event("http.cache-miss")] // unit
    pub struct CacheMiss;
    #[event("cohttp.request")] // int
    pub struct Request(pub i64);
    #[event("http.done")] // custom: fields in place; may borrow
    pub struct Done<'a> {
        pub status: u16,
        pub path: &'a str,
    }
    #[event("http.200-times")] // custom: a payload type that many events share
    pub struct OkTimes(pub super::Histogram);
    #[event("db.query", span)] // span, with or without fields
    pub struct Query<'a> {
        pub table: &'a str,
    }
}

#[span] // named by its path; a method's name includes its type
fn parse(input: &str) -> usize {
    input.len()
}

#[span("http.handle", fields(id, size = body.len()))] // arguments are recorded only when named
async fn handle(id: u64, body: Vec<u8>) {}

fn produce() -> Result<(), runtime_events::Error> {
    runtime_events::start()?; // or RUNTIME_EVENTS_START=1, with no call at all
    ContextSwitch(3).emit(); // no trait import needed
    http::Request(404).emit();
    let _query = http::Query { table: "users" }.enter();
    let _phase = scope!("startup"); // a span over the rest of the block; takes fields(..) too
    if http::OkTimes::enabled() { /* build a costly payload, then emit */ }
    let late = runtime_events::register::<i64>("named.at-run-time")?;
    late.write(&7);
    Ok(())
}

fn consume() -> Result<(), Box<dyn std::error::Error>> {
    let mut cursor = Cursor::current()?; // or Cursor::attach(pid), Cursor::open(path)
    while let Some(record) = cursor.read()? {
        // None: caught up for now. Never blocks.
        match record.decode::<http::Tag>() {
            Ok(Some(http::Tag::Request(http::Request(code)))) => println!("{code}"),
            Ok(Some(http::Tag::Done(done))) => println!("{} {}", done.status, done.path), // borrowed
            Ok(Some(http::Tag::Query(Span::Begin(query)))) => println!("{}", query.table),
            Ok(Some(_)) => {}
            Ok(None) => println!("{} {}", record.name(), record.value()?), // any other event, known or not
            Err(mismatch) => eprintln!("{mismatch}"),                      // the cursor goes on
        }
    }
    println!("{} records were overwritten before they were read", cursor.lost());

    let mut callbacks = Callbacks::new().on::<http::Tag>(|record, tag| { /* ... */ });
    cursor.read_poll(&mut callbacks, Some(100))?;
    Ok(())
}

fn main() {
    produce().unwrap();
    http::CacheMiss.emit();
    http::Done { status: 200, path: "/users" }.emit();
    http::OkTimes(Histogram { unit: "ms".into(), buckets: vec![1, 2] }).emit();
    assert_eq!(parse("abc"), 3);
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(std::pin::pin!(handle(9, vec![0; 4])).poll(&mut context).is_ready());

    consume().unwrap();
    let mut cursor = Cursor::current().unwrap();
    while let Some(record) = cursor.read().unwrap() {
        if let Some(histogram) = record.payload::<Histogram>().unwrap() {
            println!("{histogram:?}");
        }
    }
}
