//! Sets `cfg(recording)` on the platforms where the recorder works, `cfg(native_frames)` where it
//! takes those and `cfg(on_demand)` in most release builds, and names the link section.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(native_frames)");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let has_feature = |name: &str| env::var_os(format!("CARGO_FEATURE_{name}")).is_some();
    let has_system_calls = matches!(
        (target("OS").as_str(), target("ENV").as_str()),
        ("linux" | "macos", _) | ("windows", "msvc")
    );
    if has_system_calls && target("POINTER_WIDTH") == "64" && target("ENDIAN") == "little" {
        println!("cargo::rustc-cfg=recording");
        let can_unwind =
            target("OS") == "linux" && matches!(target("ARCH").as_str(), "x86_64" | "aarch64");
        if can_unwind && has_feature("STACKS") && !has_feature("OFF") {
            println!("cargo::rustc-cfg=native_frames");
        }
    }

    // Most programs only write. `on_demand` makes each of the reader's functions `#[inline]`, so that
    // only a crate that calls it generates its machine code. Tools and tests do read, and they
    // build faster with one copy here.
    if !has_feature("TOOLS") && env::var("OPT_LEVEL").is_ok_and(|level| level != "0") {
        println!("cargo::rustc-cfg=on_demand");
    }

    // A macro, because the name is needed in users' crates, where `env!` would give their version.
    // A hash, because Mach-O allows only 16 bytes.
    // It covers the file that defines `Site` too, since two git revisions may share a version.
    let identity = (env!("CARGO_PKG_VERSION"), include_str!("src/producer/site/declaration.rs"));
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(identity) as u32;
    println!("cargo::rustc-env=LIBRARY_IDENTITY={hash:08x}");
    let definition = format!(
        "#[doc(hidden)] #[macro_export] macro_rules! __section_name {{
            ($prefix:literal) => {{ ::core::concat!($prefix, \"rte_{hash:08x}\") }};
        }}"
    );
    let folder = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("section_name.rs"), definition).expect("OUT_DIR is writable");
}
