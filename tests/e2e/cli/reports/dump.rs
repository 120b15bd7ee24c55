//! `rte dump`, and the output handling that all commands share.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Sandbox, number, rte_program};

/// Drops the lifecycle records from the lines of `dump --json`.
fn without_lifecycle(mut lines: Vec<Value>) -> Vec<Value> {
    lines.retain(|line| line["kind"] != "lifecycle");
    lines
}

#[test]
fn json_has_every_field_of_every_kind() {
    let lines = without_lifecycle(Sandbox::new().launch(&["dump", "--json"], "kinds").json_lines());
    let seen: Vec<_> =
        lines.iter().map(|line| json!([line["kind"], line["name"], line["value"]])).collect();
    let expected = json!([
        ["begin", "request", null],
        ["unit", "cache.miss", null],
        ["int", "http.status", -404],
        ["begin", "db.query", {"table": "users"}],
        ["end", "db.query", null],
        ["custom", "http.done", {"status": 200, "path": "/"}],
        ["end", "request", null],
    ]);
    assert_eq!(json!(seen), expected);
    let time = |index: usize| lines[index]["time_ns"].as_u64().unwrap();
    assert_eq!(lines[4]["duration_ns"], time(4) - time(3));
    assert_eq!(lines[0]["thread"], "scenario");
    assert_eq!(lines[0]["tid"], number(&lines[0]["pid"]));
}

#[test]
fn text_is_indented_by_nesting() {
    let run = Sandbox::new().launch(&["dump"], "kinds");
    for part in ["begin     request\n", "int         http.status -404\n", "end       request "] {
        assert!(run.text().contains(part), "no `{part}` in {}", run.stdout);
    }
}

#[test]
fn threads_and_files_are_merged_by_time() {
    let sandbox = Sandbox::new();
    let files = [sandbox.record("threads"), sandbox.record("threads")];
    let lines =
        without_lifecycle(sandbox.rte(&["dump", "--json", &files[1], &files[0]]).json_lines());
    assert!(lines.iter().map(|line| line["time_ns"].as_u64().unwrap()).is_sorted());
    assert_eq!(lines.len(), 8000);
    assert_eq!(lines.iter().filter(|line| line["thread"] == "worker-3").count(), 2000);
}

#[test]
fn a_gap_is_a_line_with_the_number_of_lost_records() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let lines = without_lifecycle(
        sandbox.rte(&["dump", "--json", &sandbox.record("flood 9000")]).json_lines(),
    );
    assert_eq!((&lines[0]["kind"], &lines[0]["name"]), (&json!("lost"), &json!("before_attach")));
    assert_eq!(lines[0]["value"], lines[1]["value"]);
    assert_eq!(lines[0]["value"], 9000 - (lines.len() - 1));
}

#[test]
fn every_command_escapes_control_characters() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("hostile-text");
    for command in ["dump", "stats", "list"] {
        for args in [&[command, &file][..], &[command, &file, "--json"]] {
            let run = sandbox.rte(args);
            let is_raw = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
            assert!(run.text().contains("[2J\\n") && !run.stdout.contains(is_raw), "{run:#?}");
        }
    }
    let lines = without_lifecycle(sandbox.rte(&["dump", "--json", &file]).json_lines());
    assert_eq!(lines[1]["name"], "bad\x1b[2J\n\"name\u{9b}\u{202e}");
    assert_eq!(lines[1]["value"]["text"], "\x1b[1m\r\u{9b}");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let mut rte = sandbox.command(rte_program());
    rte.args(["dump", &sandbox.record("flood 20000")])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut rte = rte.spawn().unwrap();
    BufReader::new(rte.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = rte.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn an_output_never_overwrites_its_input() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    std::os::unix::fs::symlink(&file, sandbox.path("alias")).unwrap();
    for (input, output) in [(&*file, &*file), (&file, "alias"), (sandbox.rings(), &file)] {
        sandbox.rte(&["dump", input, "-o", output]).assert_error(2, &["also being read"]);
    }
    assert_eq!(sandbox.rte(&["stats", "--json", &file]).json()["records"], 7);
}

#[test]
fn an_output_is_replaced_only_by_a_result() {
    let sandbox = Sandbox::new();
    let earlier = "an earlier report\n".repeat(1000);
    fs::write(sandbox.path("old"), &earlier).unwrap();
    for output in ["old", "new"] {
        sandbox.rte(&["dump", "-o", output, "--", "./missing"]).assert_error(1, &["cannot run"]);
    }
    assert_eq!(fs::read_to_string(sandbox.path("old")).unwrap(), earlier);
    assert!(!sandbox.path("new").exists());

    assert_eq!(sandbox.launch(&["dump", "-o", "old"], "kinds").text(), "");
    let dump = fs::read_to_string(sandbox.path("old")).unwrap();
    assert!(dump.contains("db.query") && !dump.contains("earlier"), "{dump}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let run = Sandbox::new().launch(&["dump", "-o", "/dev/full"], "kinds");
    run.assert_error(1, &["cannot write the output: no space left"]);
}

#[test]
#[cfg(target_os = "linux")]
fn colour_appears_only_on_a_terminal() {
    use std::io::Read;

    let sandbox = Sandbox::new().with_env("TERM", "xterm");
    let file = sandbox.record("kinds");
    let is_coloured_on_a_terminal = |no_color| {
        let (mut screen, terminal) = crate::support::open_terminal();
        let mut rte = sandbox.command(rte_program());
        rte.args(["stats", &file]).env("NO_COLOR", no_color).stdout(terminal);
        assert!(rte.status().unwrap().success());
        let mut first = [0];
        screen.read_exact(&mut first).unwrap();
        first == *b"\x1b"
    };
    assert!(is_coloured_on_a_terminal("") && !is_coloured_on_a_terminal("1"));
    assert!(!sandbox.rte(&["stats", &file]).text().contains('\x1b'));
}
