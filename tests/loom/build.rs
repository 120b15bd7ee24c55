//! Shrinks the sizes in the included files, so that a model can lap a ring in a few steps.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=loom");
}
