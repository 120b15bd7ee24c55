//! The `http` crate.

use ::http::{Method, StatusCode};

use crate::format::schema::reserved;
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Fields, Type};
use crate::payload::impls::invalid;

/// The field has a name, or an event of one status would be an int, and be summed as a counter.
const STATUS_CODE: Type = Type::structure(reserved::STATUS_CODE, &[("code", u16::TYPE)]);

recorded_as! {
    StatusCode as STATUS_CODE u16, StatusCode::as_u16, |code| StatusCode::from_u16(code).ok();
}

impl EventPayload for Method {
    type Of<'a> = Self;
    const TYPE: Type = Type::__struct(reserved::METHOD, Fields::Unnamed(&[String::TYPE]));

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.text(self.as_str());
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        let name = input.read::<&str>()?;
        name.parse().map_err(|_| invalid(format_args!("{name:?}"), "Method"))
    }
}
