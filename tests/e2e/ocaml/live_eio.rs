//! The commands on `programs/fibers.ml`, whose scheduler writes Eio's events.

use serde_json::{Value, json};

use super::compiler::compile;
use crate::support::{Running, Sandbox, named, number};

fn compile_fibers(sandbox: &Sandbox) -> String {
    compile(sandbox, "fibers", &["-I", "+unix", "unix.cmxa"])
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn a_slow_request_of_an_ocaml_program_names_the_holder_of_its_mutex() {
    let sandbox = Sandbox::new();
    sandbox.rte(&["record", "-o", "run.rte", "--", &compile_fibers(&sandbox)]).text();
    let stats = sandbox.rte(&["stats", "--json", "run.rte"]).json();
    let names = ["main fiber", "root fiber", "fiber in server", "request", "compress", "upload"];
    let counts = names.map(|name| number(&named(&stats["spans"], name)["count"]));
    assert_eq!(counts, [1, 1, 51, 50, 1, 1]);

    let explained = sandbox.rte(&["explain", "--json", "--span", "request", "run.rte"]);
    assert!(explained.text().contains(r#""held_by":"refresh (fiber 62)""#), "{explained:#?}");
    let sentence = "longest in `Mutex.lock` on `sessions (mutex 2)`, held by `refresh (fiber 62)`.";
    assert!(
        explained.text().contains(sentence) && !explained.text().contains("eio.fiber"),
        "{explained:#?}"
    );
    let folded = sandbox.rte(&["export", "--format", "folded", "-o", "-", "run.rte"]);
    let stack = "fiber in server;request;render;explicit_gc_minor;stw_leader;minor";
    assert!(folded.text().contains(stack), "{folded:#?}");
}

#[test]
#[ignore = "needs OCaml 5.3"]
fn the_stack_of_a_stuck_ocaml_program_shows_its_deadlock() {
    let sandbox = Sandbox::new();
    let mut program = sandbox.command(compile_fibers(&sandbox));
    let mut program = Running::start(program.env("OCAML_RUNTIME_EVENTS_START", "1").arg("stuck"));
    program.wait_for_checkpoint();
    sandbox.rte(&["snapshot", "-o", "stuck.rte", &program.pid()]).text();
    for input in [&program.pid(), "stuck.rte"] {
        let stack = sandbox.rte(&["stack", "--json", input]).json();
        let process = &stack["processes"][0];
        let wait = |name| -> Value {
            let fields = &named(&process["async_spans"], name)["fields"];
            json!([fields["waiting_on"], fields["held_by"]])
        };
        assert_eq!(wait("transfer"), json!(["ledger (mutex 108)", "audit (fiber 111)"]));
        assert_eq!(wait("audit"), json!(["accounts (mutex 107)", "transfer (fiber 110)"]));
        let running = &process["threads"][1]["spans"];
        assert_eq!([&running[0]["name"], &running[1]["name"]], ["root fiber", "prompt"]);
    }
}
