use runtime_events::tools::Code::{self, Dependency, Own, Standard};

use super::Owners;
use crate::symbols::table::demangle;

const REGISTRY: &str = "/home/a/.cargo/registry/src/index.crates.io-1949cf8c6b5b557f";
const OLDER_SYMBOL: &str = "_ZN1f17h0123456789abcdefE";

fn owners_of(path: &str, has_loader: bool) -> Owners {
    let constants = format!(
        "/rustc/5980/library/core/src/fmt/mod.rs{REGISTRY}/regex-automata-0.4.9/src/util/pool.rs\
         store/src/lib.rs\0{REGISTRY}/md-5-0.11.0-rc.1/src/lib.rs\0\
         /rust/deps/hashbrown-0.15.2/src/raw/mod.rs{REGISTRY}/serde_json-1.0.1/src/de.rs\
         /home/a/.cargo/git/checkouts/left-pad-0123abcd/89abcde/src/lib.rs\
         /home/a/.cargo/git/checkouts/tools-0123abcd/89abcde/crates/wrap/src/lib.rs\
         /build/vendor/zip/src/read.rs{REGISTRY}/app-dirs-1.0.0/src/lib.rs"
    );
    let symbols = [&b"main"[..], b"_ZN3app4main17h0123456789abcdefE"];
    Owners::new(path, has_loader, symbols.into_iter(), constants.as_bytes())
}

fn program() -> Owners {
    owners_of("/srv/app", true)
}

#[test]
fn without_debug_info_the_paths_of_panics_tell_the_dependencies() {
    let cases: &[(&str, Code)] = &[
        ("app::validate", Own),
        ("store::load::{{closure}}", Own),
        ("app_core::price", Own),
        ("regex_automata::meta::search", Dependency),
        ("regex::regex::string::Regex::new", Dependency),
        ("serde_core::de::Error::custom", Dependency),
        ("md5::compress", Dependency),
        ("left_pad::pad", Dependency),
        ("wrap::fill", Dependency),
        ("zip::read", Dependency),
        ("runtime_events_core::span::enter", Dependency),
        ("hashbrown::raw::RawTable<T,A>::reserve_rehash", Standard),
        ("core::ptr::drop_in_place<app::Order>", Standard),
        ("<app::Order as core::fmt::Display>::fmt", Own),
        ("<alloc::vec::Vec<T> as store::Save>::save", Own),
        ("<&mut serde_json::de::Deserializer<R> as serde_core::de::Deserializer>::any", Dependency),
        ("<alloc::boxed::Box<dyn app::Job> as core::ops::drop::Drop>::drop", Standard),
        ("<fn(A) -> B as store::Save>::save", Own),
        ("<T as alloc::string::ToString>::to_string", Standard),
    ];
    for &(function, code) in cases {
        assert_eq!(program().of(OLDER_SYMBOL, function, None), code, "{function}");
    }
}

#[test]
fn the_newer_mangling_names_the_crate_of_the_impl() {
    for (symbol, function, code) in [
        ("_RNvXs_NtCs1_4core3fmtRNtCs2_3app5OrderNtB4_5Debug3fmt", "<&app::Order as", Standard),
        ("_RNvXCs2_3appmNtCs1_4core4From4from", "<u32 as core::From>", Own),
        ("_RNvYNtCs2_3app5OrderNtCs1_4core8Iterator3sum", "<app::Order as core::", Standard),
        ("_RNvCs1_7___rustc12___rust_alloc", "__rustc::__rust_alloc", Standard),
    ] {
        assert!(demangle(symbol).starts_with(function), "{}", demangle(symbol));
        assert_eq!(program().of(symbol, &demangle(symbol), None), code, "{function}");
    }
}

#[test]
fn with_debug_info_the_file_tells() {
    for (file, code) in [
        ("/home/a/app/src/main.rs", Own),
        ("/home/a/vendor/shop/app/src/main.rs", Own),
        ("/home/a/app/target/release/build/app-12/out/api.rs", Own),
        ("/rustc/5980/library/std/src/../../backtrace/src/lib.rs", Standard),
        (&format!("{REGISTRY}/quiet-1.0.0/lib.rs"), Dependency),
        (&format!("{REGISTRY}/app-1.0.0/src/main.rs"), Own),
        ("/usr/share/cargo/registry/quiet-1.0.0/src/lib.rs", Dependency),
        ("/home/a/checkout/runtime-events-core/src/span.rs", Dependency),
    ] {
        assert_eq!(program().of("inlined", "inlined", Some(file)), code, "{file}");
    }
}

#[test]
fn a_c_function_belongs_to_its_binary() {
    let code = |owners: Owners, function| owners.of(function, function, None);
    assert_eq!(code(program(), "sqlite3_step"), Dependency);
    assert_eq!(code(program(), "main"), Standard);
    assert_eq!(code(owners_of("/srv/static", false), "read"), Standard);
    assert_eq!(code(owners_of("/lib/libc.so.6", true), "qsort"), Standard);
    assert_eq!(code(owners_of("/lib/libcrypto.so.3", false), "SHA256"), Dependency);
    let c_program = Owners::new("/bin/server", true, [&b"main"[..]].into_iter(), b"");
    assert_eq!(code(c_program, "serve"), Own);
}
