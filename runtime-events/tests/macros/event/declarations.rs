//! `#[event]` and `#[events]`.

use runtime_events::{EventPayload, Span, event, events};

use crate::support::{block_on, capture, pause, trace};

type Depth = i16;

#[events]
mod queue {
    //! The macro must keep inner attributes.
    #![allow(non_camel_case_types)]

    use runtime_events::event;

    #[event("queue.empty")]
    #[derive(Clone, Debug, PartialEq)]
    pub struct empty;

    #[derive(Clone, Debug, PartialEq)]
    #[event("queue.depth")]
    pub struct Depth(pub super::Depth);

    #[runtime_events::event("queue.state")]
    #[derive(Debug, PartialEq)]
    pub enum State<'a> {
        Idle,
        Serving { client: &'a str },
    }

    #[event("queue.wait", span)]
    #[derive(Debug, PartialEq)]
    pub struct Wait;

    #[cfg(any())]
    #[event("queue.absent")]
    #[derive(Debug, PartialEq)]
    pub struct Absent(NoSuchType);

    pub fn is_not_an_event() -> bool {
        true
    }
}

#[test]
fn the_payload_type_decides_the_kind() {
    #[event("wide")]
    struct Wide(u128);
    #[event("named")]
    struct Named {
        count: u8,
        #[cfg(any())]
        absent: NoSuchType,
        #[payload(skip)]
        _secret: u8,
    }
    #[event("derived")]
    #[derive(EventPayload)]
    struct Derived(u64);

    let lines = trace(|| {
        queue::empty.emit();
        queue::Depth(-3).emit();
        Derived(u64::MAX).emit();
        Wide(1).emit();
        Named { count: 2, _secret: 3 }.emit();
        assert!(Named::enabled() && queue::is_not_an_event());
    });
    let max = format!("int derived {}", u64::MAX);
    assert_eq!(
        lines,
        [
            "unit queue.empty",
            "int queue.depth -3",
            &max,
            "custom wide 1",
            r#"custom named {"count":2}"#
        ]
    );
}

#[test]
fn a_module_has_one_tag_for_its_events() {
    use queue::{State, Tag, Wait};

    #[event("elsewhere")]
    struct Elsewhere;

    let captured = capture(|| {
        queue::empty.emit();
        queue::Depth(-3).emit();
        State::Idle.emit();
        State::Serving { client: "a" }.emit();
        block_on(Wait.wrap(pause()));
        Elsewhere.emit();
    });
    let tags: Vec<_> = captured.records().map(|record| record.decode::<Tag>().unwrap()).collect();
    let expected = [
        Some(Tag::empty(queue::empty)),
        Some(Tag::Depth(queue::Depth(-3))),
        Some(Tag::State(State::Idle)),
        Some(Tag::State(State::Serving { client: "a" })),
        Some(Tag::Wait(Span::Begin(Wait))),
        Some(Tag::Wait(Span::Suspend)),
        Some(Tag::Wait(Span::Resume)),
        Some(Tag::Wait(Span::End)),
        None,
    ];
    assert_eq!(tags, expected);
}

#[test]
fn cfg_may_remove_every_event_that_borrows() {
    #[events]
    mod sparse {
        #[runtime_events::event("sparse.kept")]
        pub struct Kept(pub u8);
        #[cfg(any())]
        #[runtime_events::event("sparse.removed")]
        pub struct Removed<'a>(&'a str);
    }
    let captured = capture(|| sparse::Kept(1).emit());
    let tag = captured.records().next().unwrap().decode::<sparse::Tag>();
    assert!(matches!(tag, Ok(Some(sparse::Tag::Kept(sparse::Kept(1))))));
}

#[deny(deprecated)]
#[runtime_events::events]
mod retired {
    #[runtime_events::event("retired.count")]
    #[deprecated]
    pub struct Count(pub u8);
}

#[test]
#[expect(deprecated)]
fn a_deprecated_event_warns_only_where_it_is_used() {
    assert_eq!(crate::support::trace(|| retired::Count(1).emit()), ["int retired.count 1"]);
}

#[test]
fn a_decode_error_converts_to_the_crate_error() {
    #[runtime_events::event("converted")]
    struct Declared(u8);
    let decode = |record: runtime_events::Record<'_>| -> Result<bool, runtime_events::Error> {
        Ok(record.decode::<Declared>()?.is_some())
    };
    let captured = crate::support::capture(|| drop(runtime_events::scope!("converted")));
    let error = decode(captured.records().next().unwrap()).unwrap_err();
    assert_eq!(error.kind(), runtime_events::ErrorKind::Decode);
    assert!(error.to_string().contains("`converted`"));
}

#[test]
fn cfg_attr_decides_which_events_have_a_tag() {
    #[events]
    mod optional {
        #[cfg_attr(test, allow(dead_code), cfg_attr(all(), runtime_events::event("optional.on")))]
        pub struct On(pub u8);
        #[cfg_attr(any(), runtime_events::event("optional.either"))]
        #[cfg_attr(not(any()), runtime_events::event("optional.or", span))]
        pub struct Either;
        #[cfg_attr(any(), runtime_events::event("optional.off"))]
        pub struct Off<'a>(pub &'a str);
        #[cfg_attr(test, cfg(any()))]
        #[runtime_events::event("optional.removed")]
        pub struct Removed(NoSuchType);
    }
    use optional::{Either, Off, On, Tag};

    let captured = capture(|| {
        On(Off("a").0.len() as u8).emit();
        let _span = Either.enter();
    });
    let tags = captured.records().map(|record| record.decode::<Tag>().unwrap().unwrap());
    assert!(matches!(
        Vec::from_iter(tags)[..],
        [Tag::On(On(1)), Tag::Either(Span::Begin(_)), Tag::Either(Span::End)]
    ));
}

#[test]
fn the_tag_follows_derives_under_cfg_attr() {
    #[events]
    mod derived {
        #[runtime_events::event("derived.sometimes")]
        #[cfg_attr(test, derive(Debug))]
        #[cfg_attr(any(), derive(Clone))]
        pub struct Sometimes;
        #[runtime_events::event("derived.always")]
        #[derive(Clone, Debug)]
        pub struct Always;
    }
    assert_eq!(format!("{:?}", derived::Tag::Always(derived::Always)), "Always(Always)");
}
