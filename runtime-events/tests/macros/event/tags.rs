//! The tags of functions, the events that `include` adds, and spans named at run time.

use runtime_events::{EventPayload, Span, event, events, register_span, span};

use crate::support::{block_on, capture, pause, trace};

#[derive(EventPayload)]
pub struct Order {
    id: u64,
}

#[span(tag = Weigh, fields(order, grams, %unit, count: usize = grams.len(), item.name: &str = name))]
fn weigh(order: &Order, grams: &[u16], unit: char, name: String) {
    drop((order, grams, unit, name));
}

#[test]
fn a_tag_decodes_the_fields_of_a_function() {
    let captured = capture(|| weigh(&Order { id: 7 }, &[5, 6], 'g', "tea".into()));
    assert_eq!(captured.names(), ["macros::event::tags::weigh"; 2]);
    let mut steps = captured.records().map(|record| record.decode::<Weigh>().unwrap());
    let Some(Some(Span::Begin(Weigh { order, grams, unit, count, item_name }))) = steps.next()
    else {
        panic!("{captured:?}")
    };
    assert_eq!((order.id, grams, unit, count, item_name), (7, vec![5, 6], "g", 2, "tea"));
    assert!(matches!(steps.next(), Some(Some(Span::End))));
}

#[events]
#[span]
mod app {
    use runtime_events::{event, span};

    #[event("tags.placed")]
    #[derive(Clone, Debug, PartialEq)]
    pub struct Placed(pub u64);

    #[span("tags.ship", tag = Ship, fields(depot: &str))]
    pub async fn ship(depot: String) {}

    pub struct Store(pub u8);

    impl Store {
        #[cfg_attr(all(), span(tag = Get, fields(r#type, shard: u8 = self.0)))]
        pub fn get(&self, r#type: Option<&str>) {}

        #[span(tag = Flush)]
        pub fn flush(&self) {}

        #[cfg(any())]
        #[span(tag = Absent, fields(value))]
        pub fn absent(&self, value: Missing) {}
    }
}

#[test]
fn a_module_has_the_tags_of_its_functions_and_methods() {
    use app::Tag;

    let captured = capture(|| {
        app::Placed(1).emit();
        block_on(app::ship("north".into()));
        app::Store(3).get(Some("hot"));
        app::Store(3).flush();
    });
    let tags =
        Vec::from_iter(captured.records().map(|record| record.decode::<Tag>().unwrap().unwrap()));
    let expected = [
        Tag::Placed(app::Placed(1)),
        Tag::Ship(Span::Begin(app::Ship { depot: "north" })),
        Tag::Ship(Span::End),
        Tag::Get(Span::Begin(app::Get { r#type: Some("hot"), shard: 3 })),
        Tag::Get(Span::End),
        Tag::Flush(Span::Begin(app::Flush)),
        Tag::Flush(Span::End),
    ];
    assert_eq!(tags.clone(), expected);
    assert_ne!(tags[1], Tag::Ship(Span::Begin(app::Ship { depot: "south" })));
    assert_eq!(format!("{:?}", tags[3]), r#"Get(Begin(Get { type: Some("hot"), shard: 3 }))"#);
    assert_eq!(captured.names()[3], "macros::event::tags::app::Store::get");
}

#[event("tags.outside", span)]
pub struct Outside<'a>(&'a str);

#[events(include(Generated, Aliased, super::Outside<'_>, super::app::Tag<'_>, db, db::Aliased as Other))]
mod all {
    use runtime_events::event as declare;

    macro_rules! generate {
        ($name:ident) => {
            #[runtime_events::event("tags.generated")]
            pub struct $name(pub u8);
        };
    }
    generate!(Generated);

    #[declare("tags.aliased")]
    pub struct Aliased;

    pub mod db {
        #[runtime_events::event("tags.db.aliased")]
        pub struct Aliased;

        pub mod pool {
            #[runtime_events::span(tag = Acquire)]
            pub fn acquire() {}
        }
    }
}

#[test]
fn include_adds_events_by_path_and_by_module() {
    use all::Tag;

    let captured = capture(|| {
        all::Generated(4).emit();
        all::Aliased.emit();
        drop(Outside("x").enter());
        app::Placed(1).emit();
        all::db::Aliased.emit();
        all::db::pool::acquire();
    });
    let tags =
        Vec::from_iter(captured.records().map(|record| record.decode::<Tag>().unwrap().unwrap()));
    assert!(matches!(
        tags[..],
        [
            Tag::Generated(all::Generated(4)),
            Tag::Aliased(_),
            Tag::Outside(Span::Begin(Outside("x"))),
            Tag::Outside(Span::End),
            Tag::App(app::Tag::Placed(_)),
            Tag::Other(_),
            Tag::Acquire(Span::Begin(_)),
            Tag::Acquire(Span::End),
        ]
    ));
}

#[test]
fn a_span_can_be_named_at_run_time() {
    let plain = register_span::<()>(&format!("tags.plugin.{}", 1)).unwrap();
    let with_text = register_span::<&str>("tags.plugin.text").unwrap();
    let lines = trace(|| {
        let _guard = plain.enter(&());
        block_on(with_text.wrap(&&*String::from("png"), pause()));
    });
    let inner = [
        r#"begin tags.plugin.text "png""#,
        "suspend tags.plugin.text",
        "resume tags.plugin.text",
        "end tags.plugin.text",
    ];
    assert_eq!(lines, [&["begin tags.plugin.1"][..], &inner, &["end tags.plugin.1"]].concat());
    assert!(register_span::<()>("").unwrap_err().to_string().contains("its name is empty"));
}
