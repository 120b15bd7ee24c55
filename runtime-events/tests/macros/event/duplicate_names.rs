//! One event name that is declared in several places.

use runtime_events::{Record, Tag, event, events, scope};

use crate::support::{capture, trace};

fn decodes_as<T: Tag>(record: &Record<'_>) -> bool {
    matches!(record.decode::<T>(), Ok(Some(_)))
}

#[test]
fn declarations_with_the_same_schema_are_one_event() {
    macro_rules! declare {
        ($($module:ident)*) => {$(
            mod $module {
                #[runtime_events::event("twice.same")]
                pub struct Hit { pub count: u8 }
            }
        )*};
    }
    declare!(first second);

    let captured = capture(|| {
        first::Hit { count: 1 }.emit();
        second::Hit { count: 2 }.emit();
    });
    let hits = captured.records().map(|record| record.decode::<first::Hit>().unwrap().unwrap());
    assert_eq!(Vec::from_iter(hits.map(|hit| hit.count)), [1, 2]);
}

#[events]
mod clash {
    use runtime_events::event;

    #[event("twice.different")]
    pub struct Unit;
    #[event("twice.different")]
    pub struct Signed(pub i64);
    #[event("twice.different")]
    pub struct Unsigned(pub u64);
    #[event("twice.different")]
    pub struct Short {
        pub id: u8,
    }
    /// Would be compatible as a later version of `Short`, but here it is a separate event.
    #[event("twice.different")]
    pub struct Long {
        pub id: u8,
        pub note: Option<u8>,
    }
    #[event("twice.different", span)]
    pub struct Phase {
        pub id: u8,
    }
}

#[test]
fn declarations_with_different_schemas_never_decode_as_each_other() {
    use clash::{Long, Phase, Short, Signed, Unit, Unsigned};

    let captured = capture(|| {
        Unit.emit();
        Signed(1).emit();
        Unsigned(1).emit();
        Short { id: 1 }.emit();
        Long { id: 1, note: None }.emit();
        drop(Phase { id: 1 }.enter());
    });
    let types = [
        decodes_as::<Unit>,
        decodes_as::<Signed>,
        decodes_as::<Unsigned>,
        decodes_as::<Short>,
        decodes_as::<Long>,
        decodes_as::<Phase>,
    ];
    let expected_types = [0, 1, 2, 3, 4, 5, 5];
    assert_eq!(captured.records().count(), expected_types.len());
    for (record, expected) in captured.records().zip(expected_types) {
        let accepted = Vec::from_iter((0..types.len()).filter(|&index| types[index](&record)));
        assert_eq!(accepted, [expected]);
        let variant = match record.decode::<clash::Tag>().unwrap().unwrap() {
            clash::Tag::Unit(_) => 0,
            clash::Tag::Signed(_) => 1,
            clash::Tag::Unsigned(_) => 2,
            clash::Tag::Short(_) => 3,
            clash::Tag::Long(_) => 4,
            clash::Tag::Phase(_) => 5,
        };
        assert_eq!(variant, expected);
    }
}

#[test]
fn a_scope_may_share_its_name_with_an_event() {
    #[event("twice.kinds")]
    struct Count(u8);

    let lines = trace(|| {
        let _plain = scope!("twice.kinds");
        Count(1).emit();
    });
    assert_eq!(lines, ["begin twice.kinds", "int twice.kinds 1", "end twice.kinds"]);
}

#[test]
fn names_with_the_same_hash_are_distinguished() {
    #[event("costarring")]
    struct First(u8);
    #[event("liquid")]
    struct Second(u8);

    let hash = runtime_events::__private::name_hash;
    assert_eq!(hash("costarring"), hash("liquid"));
    let captured = capture(|| (0..2).for_each(|_| _ = (First(1).emit(), Second(2).emit())));
    let decoded = captured.records().map(|record| {
        let first = record.decode::<First>().unwrap().map(|event| event.0);
        (first, record.decode::<Second>().unwrap().map(|event| event.0))
    });
    assert_eq!(decoded.collect::<Vec<_>>(), [(Some(1), None), (None, Some(2))].repeat(2));
}
