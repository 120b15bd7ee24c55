//! C programs read the ring files of Rust, OCaml and C programs.

use super::compiler::{Linking, compile, run};
use crate::support::{OcamlFixture, Run, Running, Sandbox};

/// Runs `print.c` on a live scenario after `steps` steps. Returns the output and the scenario's
/// pid.
fn print(sandbox: &Sandbox, scenario: &str, steps: usize) -> (String, String) {
    let mut process = sandbox.start(scenario);
    (0..steps).for_each(|_| process.step());
    (run(sandbox, "print", &[sandbox.rings(), &process.pid()]), process.pid())
}

#[track_caller]
fn assert_contains(output: &str, blocks: &[&[&str]]) {
    for lines in blocks {
        let lines = lines.join("\n") + "\n";
        assert!(output.contains(&lines), "no\n{lines}in\n{output}");
    }
}

#[test]
fn user_events_reach_the_callback_of_their_kind() {
    let (output, pid) = print(&Sandbox::new(), "every-kind-for-ocaml", 5);
    let task = |step| format!("span peer.task {step}");
    assert_contains(
        &output,
        &[
            &[&format!("lifecycle ring_start {pid}")],
            &["unit peer.tick -", "int peer.number -5", "int peer.number 1099511627776"],
            &["custom peer.point 0x03000000fcffffff", r#"json peer.point {"x":3,"y":-4}"#],
            &[
                r#"json peer.unregistered {"text":"skipped"}"#,
                "custom peer.blob 0x",
                "json peer.blob []",
            ],
            &["custom peer.blob 0x flags=1", "json peer.blob null flags=1"],
            &["span peer.plain begin", "span peer.query begin flags=1"],
            &[r#"json peer.task {"ends":true}"#, &task("suspend"), &task("resume"), &task("end")],
            &[&task("suspend"), &task("end flags=4")],
            &["int peer.twice 1", "unit peer.twice -", "custom peer.twice 0x0203"],
        ],
    );
}

#[test]
fn serde_values_and_the_types_of_other_crates_are_structured_json() {
    let (output, _) = print(&Sandbox::new(), "other-crates", 0);
    let order = r#""order":{"customer":"67e55044-10b1-426f-9247-bb680e5fe0c8","cents":350}}"#;
    assert_contains(&output, &[&[order], &["json order.answered 201"]]);
    assert!(output.contains(r#""due":"2024-03-01""#), "{output}");
}

#[test]
fn a_runtimes_records_reach_the_callback_of_their_kind() {
    let (output, _) = print(&Sandbox::new(), "every-runtime-id", 0);
    let counter = format!("counter minor_promoted {}", 4u64 << 32);
    assert_contains(
        &output,
        &[&["begin minor -", "end minor -"], &[&counter], &["alloc alloc 21"]],
    );
}

#[test]
fn an_ocaml_file_is_read_with_no_ocaml() {
    let sandbox = Sandbox::new();
    OcamlFixture::load().save(&sandbox);
    assert_contains(
        &run(&sandbox, "print", &[sandbox.rings(), &OcamlFixture::PID.to_string()]),
        &[
            &["unit ml.tick -", "int ml.number -7", "custom ml.colour 0xff8000"],
            &["json ml.colour [255,128,0]", "span ml.work begin", "begin explicit_gc_minor -"],
            &["lifecycle ring_stop 0"],
        ],
    );
}

#[test]
fn polls_stop_resume_count_loss_and_refuse_reentry() {
    run(&Sandbox::new(), "polling", &[]);
}

#[test]
fn the_example_follows_a_process_to_its_end_and_reads_a_file() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_PRESERVE", "1");
    let follow = compile(&sandbox, "runtime-events-c/examples/follow.c", Linking::Static);
    let mut process = sandbox.start("every-kind-for-ocaml");
    let mut follower = Running::start(sandbox.command(&follow).arg(process.pid()));
    follower.wait_for("peer.tick");
    process.finish().text();
    let live = follower.finish();
    assert_contains(live.text(), &[&[r#"peer.point {"x":3,"y":-4}"#], &["peer.number 6"]]);
    let dead = Run::of(sandbox.command(&follow).arg(sandbox.ring_file(&process)));
    assert_eq!(dead.text(), live.text());
}

#[test]
fn dropped_records_are_reported_even_when_polling_one_record_at_a_time() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_MAX_THREADS", "1");
    run(&sandbox.with_env("RUNTIME_EVENTS_PRESERVE", "1"), "dropped", &[]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_running_process_is_read_after_its_folder_was_removed() {
    let sandbox = Sandbox::new();
    let process = sandbox.start("stepper");
    std::fs::remove_dir_all(sandbox.rings()).unwrap();
    assert!(run(&sandbox, "print", &[sandbox.rings(), &process.pid()]).contains("int step "));
}
