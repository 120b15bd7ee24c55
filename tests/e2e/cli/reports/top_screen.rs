//! `rte top` in a pseudo-terminal.

use crate::support::{OcamlFixture, Sandbox, Terminal, rte_program, scenario_program};

/// Keeps the default interval: a name stays on screen for 60 intervals, so a test could miss it
/// with short ones.
fn top(sandbox: &Sandbox, args: &[&str]) -> Terminal {
    Terminal::run(sandbox.command(rte_program()).arg("top").args(args))
}

#[test]
fn follows_a_process_through_keys_a_resize_and_its_death() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.start("stepper");
    let mut terminal = top(&sandbox, &[&live.pid()]);
    terminal.wait_for(&[&format!("scenario (pid {})  running", live.pid()), "session", "q quit"]);
    assert!(!terminal.is_restored());
    terminal.press("w");
    live.step();
    terminal.wait_for(&["http.status", "cache.miss"]);
    terminal.press("/nothing\r");
    terminal.wait_for(&["No name matches", "filter: nothing"]);
    terminal.resize(3, 20);
    terminal.wait_for(&["scenario (pid", "filter: nothing"]);
    terminal.resize(24, 80);
    live.kill();
    terminal.wait_for(&["dead"]);
    terminal.press("q");
    assert_eq!(terminal.wait(), Some(0));
    assert!(terminal.is_restored());
}

#[test]
fn ctrl_c_signals_and_the_time_limit_restore_the_terminal() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("stepper");
    for signal in [None, Some(libc::SIGTERM), Some(libc::SIGINT), Some(libc::SIGHUP)] {
        let mut terminal = top(&sandbox, &[&live.pid()]);
        terminal.wait_for(&["session"]);
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\x03"),
        }
        assert_eq!((terminal.wait(), terminal.is_restored()), (Some(0), true), "{signal:?}");
    }
    let mut terminal = top(&sandbox, &[&live.pid(), "--for", "200ms"]);
    assert_eq!((terminal.wait(), terminal.is_restored()), (Some(0), true));
}

#[test]
fn an_error_is_left_on_the_restored_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = top(&sandbox, &["--", "./absent"]);
    assert_eq!((terminal.wait(), terminal.is_restored()), (Some(1), true));
    terminal.wait_for(&["error: cannot run `./absent`"]);
}

#[test]
fn a_launched_program_gets_a_pane_and_keeps_its_output_and_status() {
    let sandbox = Sandbox::new();
    let script = r#"printf '\033[2J\033[?1049lcleared\n'; "$0" kinds; cat; echo oops >&2; exit 3"#;
    let mut terminal = top(&sandbox, &["--", "sh", "-c", script, scenario_program()]);
    terminal.wait_for(&["exited", "db.query", "output", "cleared\noops", "q quit"]);
    terminal.press("q");
    assert_eq!((terminal.wait(), terminal.is_restored()), (Some(3), true));
    assert_eq!(terminal.text(), "cleared\noops");
}

#[test]
fn quitting_ends_a_launched_program_that_never_stops_printing() {
    let sandbox = Sandbox::new();
    let mut terminal = top(&sandbox, &["--", "yes", "again"]);
    terminal.wait_for(&["waiting for a process", "again\nagain", "q quit"]);
    terminal.press("q");
    assert_eq!((terminal.wait(), terminal.is_restored()), (Some(0), true));
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn an_ocaml_file_stays_on_the_screen() {
    let sandbox = Sandbox::new();
    let terminal = top(&sandbox, &[&OcamlFixture::load().save(&sandbox)]);
    terminal.wait_for(&["minor", "domain 0", "p99"]);
}
