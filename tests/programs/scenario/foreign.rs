//! A service's event, whose fields have types from other crates.

use bytes::Bytes;
use chrono::{DateTime, NaiveDate, Utc};
use http::{Method, StatusCode};
use indexmap::IndexMap;
use runtime_events::payload::Serialized;
use runtime_events::{Cursor, event, scope};
use runtime_events_tests::checkpoint;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use uuid::Uuid;

use crate::Scenario;

pub const SCENARIOS: &[Scenario] = &[("other-crates", other_crates)];

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Order {
    customer: Uuid,
    cents: u64,
}

#[event("order.placed")]
#[derive(Debug, PartialEq)]
struct Placed {
    id: Option<Uuid>,
    method: Method,
    status: StatusCode,
    body: Bytes,
    created: DateTime<Utc>,
    due: NaiveDate,
    paid: time::OffsetDateTime,
    seen: jiff::Timestamp,
    shelves: SmallVec<[u16; 4]>,
    stock: IndexMap<String, u32>,
    #[payload(from_str)]
    uri: http::Uri,
    #[payload(serde)]
    extra: serde_json::Value,
    #[payload(serde)]
    order: Order,
}

#[event("order.answered")]
struct Answered(StatusCode);

fn other_crates() {
    let id = Uuid::from_u128(0x67e55044_10b1_426f_9247_bb680e5fe0c8);
    let paid = time::OffsetDateTime::UNIX_EPOCH + time::Duration::days(1);
    let placed = Placed {
        id: Some(id),
        method: Method::POST,
        status: StatusCode::CREATED,
        body: Bytes::from_static(b"hi"),
        created: "2024-02-29T13:45:00.250Z".parse().unwrap(),
        due: "2024-03-01".parse().unwrap(),
        paid: paid.to_offset(time::UtcOffset::from_hms(-5, 0, 0).unwrap()),
        seen: "1969-12-31T23:59:59.5Z".parse().unwrap(),
        shelves: [7, 300].into_iter().collect(),
        stock: [("tea".into(), 2), ("jam".into(), 1)].into(),
        uri: http::Uri::from_static("/orders?fast"),
        extra: serde_json::json!({"gift": true, "note": "\x1b[2J"}),
        order: Order { customer: id, cents: 350 },
    };
    let _span = scope!("order.place", fields(id, order = Serialized(&placed.order)));
    placed.emit();
    Answered(placed.status).emit();
    checkpoint();

    let mut cursor = Cursor::current().unwrap();
    while let Some(record) = cursor.read().unwrap() {
        if let Some(decoded) = record.decode::<Placed>().unwrap() {
            return assert_eq!(decoded, placed);
        }
    }
    panic!("the event was not recorded");
}
