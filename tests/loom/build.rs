//! Shrinks the sizes in the included files, so that a model can lap a ring in a few steps. Also
//! copies `try_lock.rs`, which names the standard atomics, with loom's in their place.

use std::path::Path;
use std::{env, fs};

const TRY_LOCK: &str = "../../runtime-events/src/sys/try_lock.rs";

fn main() {
    println!("cargo::rerun-if-changed={TRY_LOCK}");
    println!("cargo::rustc-cfg=loom");

    let source = fs::read_to_string(TRY_LOCK).unwrap();
    // Its unit tests would use loom's atomics outside a model, and `include!` takes no `//!`.
    let code = source.split("#[cfg(test)]").next().unwrap().replace("//!", "//");
    let code = code.replace("std::sync::atomic::Ordering", "crate::atomics");
    let code = code.replace("std::sync::atomic", "crate::atomics");
    let code = code.replace(r#"feature = "tracing""#, "loom");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("try_lock.rs"), code).unwrap();
}
