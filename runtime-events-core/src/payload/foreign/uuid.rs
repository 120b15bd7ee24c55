//! The `uuid` crate.

use ::uuid::Uuid;

use crate::format::schema::reserved;
use crate::payload::codec::{EventPayload, Fields, Type};

const UUID: Type = Type::__struct(reserved::UUID, Fields::Unnamed(&[<[u8; 16]>::TYPE]));

recorded_as! {
    Uuid as UUID [u8; 16], |id| *id.as_bytes(), |bytes| Some(Uuid::from_bytes(bytes));
}
