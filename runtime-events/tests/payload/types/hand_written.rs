//! Hand-written `EventPayload` impls, and files that have no schemas.

use std::io;

use runtime_events::__private::{
    FieldNames, Plan, Schema, describe_fields, kind_of, with_encoded_fields,
};
use runtime_events::payload::{Debugged, Decoder, Encoder, Type};
use runtime_events::tools::{describe_struct, with_encoded_by};
use runtime_events::{DecodeError, EventPayload};

use crate::support::{assert_round_trip, bytes_of, write};

#[derive(Debug, PartialEq)]
pub struct Blob(pub Vec<u8>);

impl EventPayload for Blob {
    type Of<'a> = Self;
    const TYPE: Type = Type::opaque("Blob");

    fn encode(&self, out: &mut Encoder<'_>) {
        out.opaque(|bytes| {
            if self.0 == b"fail" {
                Err(io::ErrorKind::Other.into())
            } else {
                bytes.write_all(&self.0)
            }
        });
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        Ok(Self(input.opaque()?.to_vec()))
    }
}

#[derive(EventPayload, Debug, PartialEq)]
struct Event(Blob);

fn blob() -> Blob {
    Blob(b"ab".into())
}

#[test]
fn opaque_bytes_have_a_length_prefix_only_when_nested() {
    assert_eq!(write(&Event(blob())).bytes, b"ab");
    assert_eq!(write(&Box::new(blob())).bytes, b"ab");
    assert_eq!(write(&(blob(), 1u8)).bytes, b"\x02\0ab\x01");
    assert_round_trip!(Event, Event(blob()), r#"b"ab""#);
    assert_round_trip!(Vec<Blob>, vec![blob(), Blob(vec![])], r#"[b"ab", b""]"#);
    assert_eq!(write(&Event(blob())).schema.to_string(), "Event(opaque Blob)");
}

#[test]
fn an_opaque_event_can_gain_a_field() {
    #[derive(EventPayload, Debug, PartialEq)]
    struct Later(Blob, Option<u8>);
    assert_eq!(write(&Event(blob())).read::<Later>().unwrap(), Later(blob(), None));
    assert_eq!(write(&Later(blob(), Some(1))).read::<Event>().unwrap(), Event(blob()));
}

#[test]
fn a_failing_encoder_omits_the_payload() {
    assert_eq!(write(&(Blob(b"fail".into()), "text")).fit, "Omitted");
}

#[test]
fn without_a_schema_custom_bytes_are_opaque() {
    let schema = Schema::assumed(kind_of::<Blob>());
    assert_eq!(Plan::new::<Event>(&schema).unwrap().decode::<Event>(b"ab").unwrap(), Event(blob()));
    assert!(Plan::by_type_name::<Blob>(&schema).unwrap().is_ok());
    let error = Plan::new::<String>(&schema).unwrap_err().to_string();
    assert!(error.ends_with("recorded type is `opaque`, but the reader expects `str`"));
}

#[test]
fn without_a_schema_an_int_decodes_as_any_integer_that_fits() {
    fn read<T: for<'a> EventPayload<Of<'a> = T>>(number: i64) -> Option<T> {
        Plan::new::<T>(&Schema::assumed(kind_of::<i64>()))
            .unwrap()
            .decode::<T>(&number.to_le_bytes())
            .ok()
    }
    assert_eq!([255, 256, -1].map(read::<u8>), [Some(255), None, None]);
    assert_eq!([-128, -129, 128].map(read::<i8>), [Some(-128), None, None]);
    assert_eq!([i64::MAX, -1].map(read::<u64>), [Some(i64::MAX as u64), None]);
    assert_eq!(read::<i64>(i64::MIN), Some(i64::MIN));
}

#[test]
fn a_hand_written_schema_may_be_recursive() {
    #[derive(Debug, PartialEq)]
    struct Nest(Vec<Nest>);

    impl EventPayload for Nest {
        type Of<'a> = Self;
        const TYPE: Type = Type::structure("Nest", &[("inside", Vec::<Self>::TYPE)]);

        fn encode(&self, out: &mut Encoder<'_>) {
            self.0.encode(out);
        }

        fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
            input.read::<Vec<Self>>().map(Self)
        }
    }
    assert_round_trip!(Nest, Nest(vec![Nest(vec![])]), "{ inside: [{ inside: [] }] }");
    assert_eq!(format!("{:?}", Nest::TYPE), "Type(Nest { inside: [Nest { inside: [Nest] }] })");
}

#[test]
fn anonymous_fields() {
    struct Names;

    impl FieldNames for Names {
        const NAMES: &'static [&'static str] = &["id", "start", "state"];
    }
    let values = (&7u8, (&"text"[..2], (Debugged(Some(1)), ())));
    let mut bytes = [0; 64];
    let len = describe_fields::<Names, _>(&values)(&mut bytes).unwrap();
    let schema = Schema::parse(&bytes[..len]).unwrap();
    assert_eq!(schema.to_string(), "{ id: u8, start: str, state: str }");
    let payload = with_encoded_fields(&values, |encoded| bytes_of(encoded.words));
    assert_eq!(
        schema.decode(&payload).unwrap().to_string(),
        r#"{ id: 7, start: "te", state: "Some(1)" }"#
    );
}

#[test]
fn a_struct_built_at_run_time() {
    let mut bytes = [0; 64];
    let fields = [("count", u64::TYPE), ("note", String::TYPE)];
    let len = describe_struct(&mut bytes, "Late", fields.into_iter()).unwrap();
    let schema = Schema::parse(&bytes[..len]).unwrap();
    assert_eq!(schema.to_string(), "Late { count: u64, note: str }");
    let payload = with_encoded_by(|out| (3u64, "n").encode(out), |encoded| bytes_of(encoded.words));
    assert_eq!(schema.decode(&payload).unwrap().to_string(), r#"{ count: 3, note: "n" }"#);
}
