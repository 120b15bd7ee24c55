//! Small functions with `#[span]`, `#[tracing::instrument]` or neither, chosen by feature.
//!
//! The feature `many` adds more functions, so the program's growth is the cost of the call sites.
//! The program prints the number of functions.

use std::hint::black_box;

macro_rules! functions {
    ($($name:ident)*) => {
        $(
            #[cfg_attr(feature = "runtime-events", runtime_events::span)]
            #[cfg_attr(feature = "tracing", tracing::instrument(skip_all))]
            fn $name(work: fn(&str)) {
                // A call that may unwind. Its argument stops the compiler merging the functions.
                work(concat!(module_path!(), stringify!($name)));
            }
        )*
        pub const FUNCTIONS: &[crate::Function] = &[$($name),*];
    };
}

macro_rules! modules {
    ($($name:ident)*) => {
        $(mod $name { functions!(a b c d e f g h); })*
        const MODULES: &[&[Function]] = &[$($name::FUNCTIONS),*];
    };
}

type Function = fn(fn(&str));

#[cfg(not(feature = "many"))]
modules!(a);
#[cfg(feature = "many")]
modules!(a b c d e f g h i j k l m n o p q);

fn main() {
    #[cfg(feature = "runtime-events")]
    runtime_events::start().expect("recording starts");
    let functions = black_box(MODULES).concat();
    functions.iter().for_each(|function| function(|name| _ = black_box(name)));
    println!("sites {}", functions.len());
}
