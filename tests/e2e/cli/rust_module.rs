//! `rte list --rust` prints a module that compiles, and decodes every record.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{OcamlFixture, Run, Sandbox, repository};

/// Prints each of a file's records as a tag of the module that its first argument names.
const CONSUMER: &str = r#"
#![deny(warnings)]
mod empty;
mod ocaml;
mod rust;

fn main() {
    let [_, module, file] = &Vec::from_iter(std::env::args())[..] else { panic!() };
    for record in runtime_events::Cursor::open(file).unwrap().ordered().follow() {
        let record = record.unwrap();
        if module == "rust" {
            match record.decode::<rust::app::Tag>().unwrap().expect(record.name()) {
                rust::app::Tag::Latency(latency) => println!("{}", latency.0.sum()),
                tag => println!("{tag:?}"),
            }
        } else if let Some(tag) = record.decode::<ocaml::app::Tag>().unwrap() {
            println!("{tag:?}");
        }
    }
}
"#;

const RUST_TAGS: &str = r#"
Switch(Switch(7))
Load(Load(0.5))
CacheMiss(CacheMiss)
Shapes(Shapes { generic: (Wrapper(1), Wrapper2("a")), keyed: {Key(1, Some('k')): [1.5, 2.5]}, results: [Ok(1), Err("no")], single: (-1,), times: (2s, SystemTime { tv_sec: 0, tv_nsec: 0 }), peer: 127.0.0.1:80, shown: "9" })
Expression(Block([Statement { value: Some(Number(1)), next: Err(()) }], Statement { value: Some(Number(2)), next: Err(()) }))
Statement(Statement { value: None, next: Ok(Statement { value: Some(Number(3)), next: Err(()) }) })
CompileErrorX2J(CompileErrorX2J { type: 1, self2: 2, a_b2: 3, a_b: 4, field: Self2 { fn: true }, option: PhantomData2(5) })
Short(Short { a: 1 })
Long(Long { a: 2, b: Some(3) })
Twice(Twice("text"))
Unnamed1Colour(Unnamed1Colour(CompileErrorX2J2([1, 2, 3])))
Self2(Self2)
Foreign(Foreign { id: Uuid([7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7]), extra: Sequence([Bool(true)]) })
12
Ship2(Begin(Ship2 { depot: "north" }))
Ship2(End)
Ship(Begin(Ship { depot: "south", crates: 2 }))
Ship(End)
Ship3(Begin(Ship3))
Ship3(End)
Request2(Begin(Request2 { http_method: "GET" }))
Request2(Suspend)
Request2(Resume)
Served(Served { level: Info, message: "done", n: 1 })
Request2(Suspend)
TracingFields(TracingFields { rows: 41 })
Request2(End)
LogInfo(LogInfo { target: "app", message: "started", file: None, line: Line(None) })
"#;

/// Builds `CONSUMER` with these modules and none of the library's features, and returns its path.
fn build(modules: &[(&str, &str)]) -> String {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-module");
    let manifest = format!(
        "[workspace]\n[package]\nname = 'consumer'\nedition = '2024'\n\
         [profile.dev]\ndebug = false\nstrip = true\n\
         [dependencies]\nruntime-events = {{ path = '{}' }}\n",
        repository("runtime-events").display()
    );
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(repository("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    for (name, source) in modules.iter().chain(&[("main", CONSUMER)]) {
        fs::write(project.join(format!("src/{name}.rs")), source).unwrap();
    }
    // The test of the feature `off` builds the same dependencies there.
    let target = project.with_file_name("off").join("target");
    let mut cargo = Command::new(env!("CARGO"));
    Run::of(cargo.args(["build", "--offline", "--target-dir"]).arg(&target).current_dir(&project))
        .text();
    target.join("debug/consumer").display().to_string()
}

#[test]
fn the_module_compiles_and_decodes_every_record() {
    let sandbox = Sandbox::new();
    let rust_file = sandbox.record_program(env!("CARGO_BIN_EXE_schemas"), &[]);
    let ocaml_file = OcamlFixture::load().save(&sandbox);
    let [rust, ocaml] =
        [&rust_file, &ocaml_file].map(|file| sandbox.rte(&["list", "--rust", file]));
    let empty = sandbox.rte(&["list", "--rust", "--filter", "-*", &rust_file]);
    assert_eq!(rust.stderr, "");
    assert!(!rust.text().contains(['\r', '\x1b', '\u{202e}']), "{rust:#?}");
    for expected in [
        "    /// The fiber that runs next.\n    #[event(\"fiber.switch\", id)]\n",
        r#"#[event("cpu.load", unit = "\"ratio\"")]"#,
        r#"#[event("db.row", disabled)]"#,
        "    // ``` compile_error",
    ] {
        assert!(rust.text().contains(expected), "no {expected} in {}", rust.text());
    }

    let consumer =
        build(&[("rust", rust.text()), ("ocaml", ocaml.text()), ("empty", empty.text())]);
    let tags =
        |module, file| Run::of(sandbox.command(&consumer).args([module, file])).text().to_owned();
    assert_eq!(tags("rust", &rust_file), RUST_TAGS.trim_start());
    let ocaml_tags = "MlTick(MlTick)\nMlNumber(MlNumber(-7))\nMlColour(MlColour(Bytes([255, 128, 0])))\n\
                      MlWork(Begin(MlWork))\nMlNumber(MlNumber(1))\nMlWork(End)\n";
    assert_eq!(tags("ocaml", &ocaml_file), ocaml_tags);
}

#[test]
fn a_recording_and_several_processes_give_the_same_module() {
    let (sandbox, program) = (Sandbox::new(), env!("CARGO_BIN_EXE_schemas"));
    let files = [(); 2].map(|()| sandbox.record_program(program, &[]));
    let module = sandbox.rte(&["list", "--rust", &files[0]]);
    sandbox.rte(&["snapshot", "-o", "run.rte", &files[0]]).text();
    for sources in [&["run.rte"][..], &[&files[0], &files[1]], &["--", program]] {
        assert_eq!(sandbox.rte(&[&["list", "--rust"], sources].concat()).text(), module.text());
    }
    assert_eq!(sandbox.rte(&["list", "--rust", "--json", &files[0]]).status, Some(2));
}
