//! The header in the repository is the one that the source gives.

use std::{env, fs};

use crate::compiler::in_crate;

#[test]
fn header_is_current() {
    let config = cbindgen::Config::from_file(in_crate("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(in_crate("src/lib.rs"));
    let (mut fresh, path) = (Vec::new(), in_crate("include/runtime_events.h"));
    builder.generate().unwrap().write(&mut fresh);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &fresh).unwrap();
    }
    assert!(
        fs::read(&path).unwrap() == fresh,
        "the header is stale; run `UPDATE_HEADER=1 cargo test -p runtime-events-c header`"
    );
}
