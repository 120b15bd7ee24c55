//! Compiles and runs the programs in `programs/` with OCaml 5.3.

use std::fs;
use std::path::Path;

use crate::support::{Run, Running, Sandbox, peers, wait_until};

/// The path of one of OCaml's own programs, such as `ocamlc.opt`.
pub fn tool(name: &str) -> String {
    peers::installed("ocaml", name).get_program().to_string_lossy().into()
}

/// Compiles `programs/NAME.ml` in the sandbox, and returns the executable's path.
pub fn compile(sandbox: &Sandbox, name: &str, flags: &[&str]) -> String {
    let source = format!("{name}.ml");
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/ocaml/programs");
    fs::copy(programs.join(&source), sandbox.path(&source)).unwrap();
    // The compiler finds its assembler and linker only in an activated environment.
    let mut ocamlopt = sandbox.command(peers::system("micromamba").get_program());
    ocamlopt.args(["run", "-p"]).arg(peers::folder().join("ocaml")).arg(tool("ocamlopt"));
    ocamlopt.args(["-I", "+runtime_events", "runtime_events.cmxa"]).args(flags);
    Run::of(ocamlopt.args([&source, "-o", name])).text();
    sandbox.path(name).display().to_string()
}

/// Starts `programs/producer.ml`, and waits until it pauses inside its span. Its ring file is in
/// the working folder, which is OCaml's default.
pub fn start_producer(sandbox: &Sandbox, later_ints: u32) -> Running {
    let mut producer = sandbox.command(compile(sandbox, "producer", &[]));
    producer.env("OCAML_RUNTIME_EVENTS_START", "1").env("OCAML_RUNTIME_EVENTS_PRESERVE", "1");
    let mut producer = Running::start(producer.arg(later_ints.to_string()));
    producer.wait_for_checkpoint();
    wait_until("the second domain is gone", || is_idle(&producer));
    producer
}

/// `Domain.join` returns while the domain is still exiting, which causes more collections. The
/// program is idle once only the main thread and its backup thread remain, both asleep.
fn is_idle(program: &Running) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", program.pid())).unwrap();
    let threads: Vec<_> = threads.map(|thread| thread.unwrap().path().join("status")).collect();
    let sleeps = |path| fs::read_to_string(path).is_ok_and(|text| text.contains("State:\tS"));
    threads.len() <= 2 && threads.iter().all(sleeps)
}
