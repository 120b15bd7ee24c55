//! Compiles and runs the C programs.

use std::env;
use std::path::Path;

use crate::support::{Run, Sandbox, repository};

#[derive(Clone, Copy, Debug)]
pub enum Linking {
    Static,
    Shared,
}

/// Compiles a C file as `docs/library/c.md` describes, and returns the executable's path.
pub fn compile(sandbox: &Sandbox, source: &str, linking: Linking) -> String {
    // Cargo puts the libraries beside the test.
    let libraries = env::current_exe().unwrap().with_file_name("");
    let program = sandbox.path(Path::new(source).file_stem().unwrap());
    let mut cc = sandbox.command(env::var_os("CC").unwrap_or("cc".into()));
    cc.args(["-Wall", "-Werror", "-pedantic", "-I"]).arg(repository("runtime-events-c/include"));
    cc.arg(repository(source)).arg("-o").arg(&program);
    match linking {
        Linking::Static => cc.arg(libraries.join("libruntime_events_c.a")).args(["-ldl", "-lm"]),
        Linking::Shared => cc
            .args(["-L", "-Wl,-rpath,"].map(|flag| format!("{flag}{}", libraries.display())))
            .arg("-lruntime_events_c"),
    };
    Run::of(cc.arg("-lpthread")).text();
    program.display().to_string()
}

/// Compiles and runs `programs/NAME.c`, which must succeed, and returns its output.
#[track_caller]
pub fn run(sandbox: &Sandbox, name: &str, arguments: &[&str]) -> String {
    let program = compile(sandbox, &format!("tests/e2e/c/programs/{name}.c"), Linking::Shared);
    Run::of(sandbox.command(program).args(arguments)).text().into()
}
