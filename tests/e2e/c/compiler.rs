//! The C compiler.

use std::env;
use std::path::{Path, PathBuf};

use runtime_events_workspace::{Run, Sandbox};

#[derive(Clone, Copy, Debug)]
pub enum Linking {
    Static,
    Shared,
}

pub fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Compiles a file of this crate as `docs/c.md` tells, and gives the executable's path.
pub fn compile(sandbox: &Sandbox, source: &str, linking: Linking) -> String {
    // Cargo puts the libraries beside the test.
    let libraries = env::current_exe().unwrap().with_file_name("");
    let program = sandbox.path(Path::new(source).file_stem().unwrap());
    let mut cc = sandbox.command(env::var_os("CC").unwrap_or("cc".into()));
    cc.args(["-Wall", "-Werror", "-pedantic", "-I"]).arg(in_crate("include"));
    cc.arg(in_crate(source)).arg("-o").arg(&program);
    match linking {
        Linking::Static => cc.arg(libraries.join("libruntime_events_c.a")).args(["-ldl", "-lm"]),
        Linking::Shared => cc
            .args(["-L", "-Wl,-rpath,"].map(|flag| format!("{flag}{}", libraries.display())))
            .arg("-lruntime_events_c"),
    };
    Run::of(cc.arg("-lpthread")).text();
    program.display().to_string()
}

/// Compiles and runs `programs/NAME.c`, which must succeed, and gives its output.
#[track_caller]
pub fn run(sandbox: &Sandbox, name: &str, arguments: &[&str]) -> String {
    let program = compile(sandbox, &format!("tests/c/programs/{name}.c"), Linking::Shared);
    Run::of(sandbox.command(program).args(arguments)).text().into()
}
