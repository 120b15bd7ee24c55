//! Sets `cfg(recording)` on the platforms where the recorder and the ring reader work.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let has_system_calls = matches!(target("OS").as_str(), "linux" | "macos");
    if has_system_calls && target("POINTER_WIDTH") == "64" && target("ENDIAN") == "little" {
        println!("cargo::rustc-cfg=recording");
    }
}
