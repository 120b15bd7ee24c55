//! Generated code is not affected by the names and macros that the user has in scope.

use crate::support::{block_on, in_span, trace};

/// Uses every macro and every form of expansion once.
macro_rules! use_everything {
    ($($krate:tt)*) => {
        #[::runtime_events::events($($krate)*)]
        pub mod declared {
            #[::runtime_events::event("int", $($krate)*)]
            pub struct Int(pub ::core::primitive::u8);
            #[::runtime_events::event("query", span, $($krate)*)]
            pub struct Query<'a> { pub table: &'a ::core::primitive::str }
        }

        #[::runtime_events::span("sync", fields(site, %guard), err, $($krate)*)]
        fn sync(site: i8, guard: i8, output: i8) -> ::core::result::Result<i8, ()> {
            let _scope = ::runtime_events::scope!("scope", $($krate)*);
            ::core::result::Result::Ok(site + guard + output)
        }

        #[::runtime_events::span("async", fields(began), $($krate)*)]
        async fn asynchronous(began: i8, timing: i8) -> i8 {
            ::runtime_events::spanned!("wrapped", $($krate)*, async { began + timing }).await
        }

        pub async fn run() -> i8 {
            declared::Int(1).emit();
            let _query = declared::Query { table: "t" }.enter();
            asynchronous(sync(1, 2, 3).unwrap(), 4).await
        }
    };
}

#[allow(dead_code, non_camel_case_types, unused_macros)]
#[no_implicit_prelude]
mod shadowed {
    struct Option;
    struct Result;
    struct Box;
    struct Some;
    struct None;
    struct Ok;
    struct Err;
    struct Future;
    struct str;
    struct bool;
    mod core {}
    mod std {}
    mod runtime_events {}
    macro_rules! line {
        () => {};
    }
    macro_rules! file {
        () => {};
    }

    use_everything!(crate = ::runtime_events);
}

mod facade {
    pub use runtime_events as recorder;
}

mod reexported {
    use_everything!(crate = crate::expansion::hygiene::facade::recorder);
}

#[test]
fn shadowed_names_and_a_reexported_crate() {
    let expected = [
        "int int 1",
        r#"begin query {"table":"t"}"#,
        r#"begin sync {"site":1,"guard":"2"}"#,
        "begin scope",
        "end scope",
        "end sync",
        r#"begin async {"began":6}"#,
        "begin wrapped",
        "end wrapped",
        "end async",
        "end query",
    ];
    assert_eq!(trace(|| assert_eq!(block_on(shadowed::run()), 10)), expected);
    assert_eq!(trace(|| assert_eq!(block_on(reexported::run()), 10)), expected);
}

#[test]
fn macro_rules_fragments_keep_their_meaning() {
    use runtime_events::span;

    macro_rules! declare {
        ($name:ident, $label:literal, $argument:ident: $ty:ty, $sum:expr, $method:item) => {
            #[span(concat!("made.", stringify!($name)))]
            fn $name() -> $ty {
                $sum * 2
            }
            #[span($label, fields($argument, twice = $sum * 2))]
            async fn later($argument: $ty) -> $ty {
                if $argument > 0 { $sum * 2 } else { 0 }
            }
            struct Owner;
            #[span]
            impl Owner {
                const TWICE: $ty = $sum * 2;
                $method
            }
        };
    }
    declare!(twice, "later", number: u8, 1 + 2, fn method(&self) -> u8 { Self::TWICE });

    assert_eq!(in_span("made.twice", twice), 6);
    let lines = trace(|| assert_eq!(block_on(later(1)), 6));
    assert_eq!(lines, [r#"begin later {"number":1,"twice":6}"#, "end later"]);
    let method = "macro_rules_fragments_keep_their_meaning::Owner::method";
    assert_eq!(in_span(method, || Owner.method()), 6);
}

#[test]
#[allow(dead_code, non_upper_case_globals)]
fn user_constants_may_share_names_with_generated_variables() {
    const site: u8 = 0;
    const guard: u8 = 0;
    const result: u8 = 0;
    static output: u8 = 0;
    static value: u8 = 0;

    #[runtime_events::span("s", fields(id), err)]
    fn find(id: u8) -> Result<u8, ()> {
        Ok(id)
    }
    assert_eq!(crate::support::trace(|| _ = find(1)), [r#"begin s {"id":1}"#, "end s"]);
}
