//! `#[derive(EventPayload)]` on each shape of type.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{Debug, Display};
use std::hash::RandomState;
use std::marker::PhantomData;
use std::time::Instant;

use runtime_events::__private::{Schema, int_word, kind_of};
use runtime_events::EventPayload;

use crate::support::{assert_round_trip, write};

fn schema<T: EventPayload>() -> String {
    Schema::of::<T>().unwrap().to_string()
}

#[derive(EventPayload, Debug, PartialEq, Clone)]
struct Done<'a> {
    status: u16,
    path: &'a str,
}

#[derive(EventPayload, Debug, PartialEq)]
enum Shape<'a> {
    Empty,
    Circle(f32),
    Pair(u8, i8),
    Named { done: Done<'a>, r#type: Option<Done<'a>> },
}

#[test]
fn structs_and_enums() {
    let done = Done { status: 200, path: "/" };
    assert_eq!(write(&done).bytes, [200, 0, 1, 0, b'/']);
    assert_round_trip!(Shape, Shape::Empty, "Empty");
    assert_round_trip!(Shape, Shape::Circle(1.0), "Circle(1.0)");
    assert_round_trip!(Shape, Shape::Pair(1, -1), "Pair(1, -1)");
    assert_round_trip!(
        Shape,
        Shape::Named { done, r#type: None },
        r#"Named { done: { status: 200, path: "/" }, type: None }"#
    );
    assert_eq!(
        schema::<Shape>(),
        "enum Shape { Empty, Circle(f32), Pair(u8, i8), \
         Named { done: Done { status: u16, path: str }, type: Option<Done> } }"
    );
}

#[test]
fn borrowed_text_points_into_the_record() {
    let written = write(&Done { status: 1, path: "abc" });
    assert_eq!(written.read::<Done>().unwrap().path.as_ptr(), written.bytes[4..].as_ptr());
}

#[test]
fn kind_follows_the_type_through_aliases() {
    type Code = i16;
    #[derive(EventPayload)]
    struct Unit;
    #[derive(EventPayload)]
    struct Int(Code);
    #[derive(EventPayload)]
    struct Wide(u128);
    #[derive(EventPayload)]
    struct Named {
        code: Code,
    }
    let kinds = [kind_of::<Unit>(), kind_of::<()>(), kind_of::<Int>(), kind_of::<usize>()];
    assert_eq!(format!("{kinds:?}"), "[Unit, Unit, Int, Int]");
    let kinds = [kind_of::<Wide>(), kind_of::<Named>(), kind_of::<bool>()];
    assert_eq!(format!("{kinds:?}"), "[Custom, Custom, Custom]");
    assert_eq!(int_word(&Int(-2)), -2i64 as u64);
    assert_eq!(int_word(&u32::MAX), 0xffff_ffff);
}

#[test]
fn recursive_types() {
    #[derive(EventPayload, Debug, PartialEq)]
    struct Tree<T> {
        value: T,
        children: Vec<Self>,
    }
    #[derive(EventPayload, Debug, PartialEq)]
    enum Expr<'a> {
        Name(&'a str),
        Block(Box<Block<'a>>),
    }
    #[derive(EventPayload, Debug, PartialEq)]
    struct Block<'a>(Expr<'a>, Option<Box<Block<'a>>>);

    let leaf = Tree { value: "b", children: vec![] };
    assert_round_trip!(
        Tree<&str>,
        Tree { value: "a", children: vec![leaf] },
        r#"{ value: "a", children: [{ value: "b", children: [] }] }"#
    );
    assert_eq!(
        schema::<Tree<Tree<u8>>>(),
        "Tree { value: Tree { value: u8, children: [Tree] }, children: [Tree] }"
    );
    assert_round_trip!(
        Expr,
        Expr::Block(Box::new(Block(Expr::Name("x"), None))),
        r#"Block(Name("x"), None)"#
    );
    assert_eq!(schema::<Expr>(), "enum Expr { Name(str), Block(Block(Expr, Option<Block>)) }");
}

#[test]
fn generic_parameters() {
    #[derive(EventPayload, Debug, PartialEq)]
    struct Bounded<'a, 'b: 'a, T: Clone + 'a, U = u8, const N: usize = 1>(
        &'a str,
        &'b [u8],
        T,
        [U; N],
    )
    where
        U: Debug;
    let text = String::from("t");
    assert_round_trip!(
        Bounded<&str>,
        Bounded("a", b"b", &text, [7]),
        r#"("a", b"b", "t", b"\x07")"#
    );

    #[derive(EventPayload, Debug, PartialEq)]
    struct Item<I: Iterator>(I::Item, <I as Iterator>::Item);
    assert_round_trip!(Item<std::ops::Range<u8>>, Item(1, 2), "(1, 2)");

    #[derive(EventPayload, Debug, PartialEq)]
    struct Id<T>(u32, PhantomData<T>);
    assert_round_trip!(Id<Instant>, Id(3, PhantomData), "3");

    #[derive(EventPayload, Debug)]
    struct Unbounded<K, V>(HashMap<K, V>);
    let written = write(&Unbounded(HashMap::from([(1u8, 'x')])));
    assert_eq!(written.read::<Unbounded<u8, char>>().unwrap().0[&1], 'x');

    #[derive(EventPayload, Debug, PartialEq)]
    struct Ordered<K: Ord, V>(BTreeMap<K, V>);
    assert_round_trip!(Ordered<&str, u8>, Ordered([(&*text, 1)].into()), r#"{"t": 1}"#);

    #[derive(EventPayload, Debug, PartialEq)]
    struct Unsized<T: ?Sized>(Box<T>);
    assert_round_trip!(Unsized<str>, Unsized("u".into()), r#""u""#);
}

#[test]
fn maps_and_sets_need_no_bounds_of_their_own() {
    #[derive(EventPayload)]
    struct Set<T: Debug>(BTreeSet<T>);
    let text = String::from("t");
    assert!(write(&Set([&*text].into())).read::<Set<&str>>().unwrap().0.contains("t"));

    #[derive(EventPayload)]
    struct Hashed<K, V, S>(HashMap<K, V, S>);
    let written = write(&Hashed(HashMap::from([(1u8, 'x')])));
    assert_eq!(written.read::<Hashed<u8, char, RandomState>>().unwrap().0[&1], 'x');
}

#[test]
fn bounds_on_whole_fields_and_with_lifetimes() {
    #[derive(EventPayload)]
    struct Reference<'a, T: ?Sized>(&'a T)
    where
        &'a T: EventPayload;
    let text = String::from("t");
    assert_eq!(write(&Reference(&*text)).read::<Reference<str>>().unwrap().0, "t");
    assert_eq!(write(&Reference(&7u8)).json(), "7");

    #[derive(EventPayload)]
    struct Shown<T: Display>(#[payload(display)] T);
    #[derive(EventPayload)]
    struct Outer<T: Display>(Vec<Shown<T>>)
    where
        Shown<T>: EventPayload;
    assert_eq!(write(&Outer(vec![Shown(std::io::Error::other("full"))])).json(), r#"["full"]"#);

    #[derive(EventPayload)]
    struct Measured<'a, F: Fn(&'a str) -> usize>(&'a str, #[payload(skip)] F);
    let measured = Measured(&text, str::len);
    assert_eq!((write(&measured).json(), measured.1(measured.0)), (r#""t""#.into(), 1));
}

#[test]
fn static_references_outlive_their_record() {
    type Label = &'static str;
    #[derive(EventPayload, Debug, PartialEq)]
    struct Static(u8, Label, Option<&'static [u8]>);
    #[derive(EventPayload, Debug, PartialEq)]
    struct Mixed<'a>(&'a str, Vec<(&'static str, &'a str)>);

    let decoded = write(&Static(1, "é", Some(b"b"))).read::<Static>().unwrap();
    assert_eq!(decoded, Static(1, "é", Some(b"b")));
    let mixed = Mixed("a", vec![("key", "value")]);
    assert_eq!(write(&mixed).read::<Mixed>().unwrap(), mixed);
}

#[test]
fn what_cannot_be_decoded_is_still_recorded() {
    #[derive(EventPayload)]
    struct Slice<'a> {
        ids: &'a [u32],
    }
    #[derive(EventPayload)]
    struct Reference<'a, T>(&'a T, &'a mut u8, Vec<(&'static str, T)>);

    let written = write(&Slice { ids: &[1, 2] });
    assert_eq!(written.json(), r#"{"ids":[1,2]}"#);
    assert!(written.error::<Slice>().contains("field `ids`: only a slice of bytes"));

    let written = write(&Reference(&1u8, &mut 2, vec![("k", 3)]));
    assert_eq!(written.json(), r#"[1,2,[["k",3]]]"#);
    assert!(written.error::<Reference<u8>>().contains("field `0`: this reference cannot borrow"));
}

#[test]
fn cow_borrows_where_possible() {
    #[derive(EventPayload)]
    struct Cows<'a>(Cow<'a, str>, Cow<'static, str>, Cow<'a, [u8]>, Cow<'a, [u16]>);
    let written = write(&Cows("a".into(), "b".into(), b"c".into(), vec![4].into()));
    let Cows(Cow::Borrowed("a"), Cow::Owned(b), Cow::Borrowed(b"c"), Cow::Owned(d)) =
        written.read::<Cows>().unwrap()
    else {
        panic!("borrowed and owned in the wrong places");
    };
    assert_eq!((&*b, &*d), ("b", &[4][..]));
}

mod as_hex {
    use runtime_events::payload::{Decoder, Displayed, Encoder, Type};
    use runtime_events::{DecodeError, EventPayload};

    pub const TYPE: Type = String::TYPE;

    pub fn encode(value: &u32, out: &mut Encoder<'_>) {
        Displayed(format_args!("{value:x}")).encode(out);
    }

    pub fn decode(input: &mut Decoder<'_, '_>) -> Result<u32, DecodeError> {
        u32::from_str_radix(input.read::<&str>()?, 16).map_err(DecodeError::custom)
    }
}

#[test]
fn options() {
    use runtime_events as renamed;

    #[derive(EventPayload, Debug, PartialEq)]
    #[payload(rename = "Other", crate = renamed)]
    enum Options {
        #[payload(rename = "only-one")]
        One {
            #[payload(skip)]
            cache: Option<Instant>,
            #[payload(rename = "content-type", with = as_hex)]
            content_type: u32,
        },
    }
    assert_round_trip!(
        Options,
        Options::One { cache: None, content_type: 255 },
        r#"only-one { content-type: "ff" }"#
    );
    assert_eq!(schema::<Options>(), "enum Other { only-one { content-type: str } }");

    #[derive(EventPayload)]
    struct NoDefault<'a> {
        #[payload(skip)]
        _started: &'a Instant,
    }
    let written = write(&NoDefault { _started: &Instant::now() });
    assert_eq!(written.json(), "{}");
    assert!(written.error::<NoDefault>().contains("field `_started`: the field is not recorded"));
}

#[test]
fn fields_recorded_as_text() {
    #[derive(EventPayload)]
    struct Failed<'a, T: Debug> {
        #[payload(display)]
        error: &'a (dyn std::error::Error + 'a),
        #[payload(debug, rename = "input")]
        value: T,
    }
    let written = write(&Failed { error: &std::fmt::Error, value: 1..2 });
    assert_eq!(written.json(), format!(r#"{{"error":"{}","input":"1..2"}}"#, std::fmt::Error));
    assert!(written.error::<Failed<u8>>().contains("field `error`: the field is recorded as text"));
}

#[test]
fn unusual_declarations() {
    #[derive(EventPayload, Debug, PartialEq, Clone, Copy)]
    #[repr(C, packed)]
    struct Packed(u8, u64);
    assert_round_trip!(Packed, Packed(1, 2), "(1, 2)");

    #[derive(EventPayload, Debug, PartialEq)]
    enum Never {}
    assert_round_trip!(Result<u8, Never>, Ok(1), "Ok(1)");

    #[derive(EventPayload, Debug, PartialEq)]
    enum Discriminants {
        High = 700,
        #[cfg(any())]
        Gone,
        Low = -1,
    }
    assert_round_trip!(
        [Discriminants; 2],
        [Discriminants::Low, Discriminants::High],
        "[Low, High]"
    );

    macro_rules! declare {
        ($name:ident, $field:ident, $ty:ty) => {
            #[derive(EventPayload, Debug, PartialEq)]
            struct $name<'a> {
                $field: $ty,
                text: &'a str,
            }
        };
    }
    declare!(Declared, id, Vec<u16>);
    assert_round_trip!(Declared, Declared { id: vec![1], text: "" }, r#"{ id: [1], text: "" }"#);
}

/// The derive depends on no name in scope, and triggers no lint.
#[no_implicit_prelude]
#[deny(warnings, clippy::pedantic, unused_qualifications, single_use_lifetimes)]
#[forbid(unsafe_code)]
mod hygiene {
    #[allow(non_camel_case_types, dead_code)]
    struct usize;

    #[derive(::runtime_events::EventPayload)]
    pub enum Result<'a, Ok> {
        Err(Ok),
        Some {
            out: &'a str,
            #[payload(skip)]
            input: u8,
        },
    }

    #[derive(::runtime_events::EventPayload)]
    pub struct Type;
}

#[test]
fn shadowed_names() {
    let written =
        write::<hygiene::Result<hygiene::Type>>(&hygiene::Result::Some { out: "o", input: 1 });
    let read = written.read::<hygiene::Result<hygiene::Type>>();
    assert!(matches!(read, Ok(hygiene::Result::Some { out: "o", input: 0 })));
}
