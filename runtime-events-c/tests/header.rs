//! The committed header matches what cbindgen generates from the source.

use std::path::Path;
use std::{env, fs};

#[test]
fn header_is_current() {
    let in_crate = |path: &str| Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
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
