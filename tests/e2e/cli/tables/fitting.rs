//! Tables in a pseudo-terminal.

use super::{assert_has, simulated};
use crate::support::{OcamlFixture, Sandbox, Terminal, rte_program};

const NOTE: &str = "`--wide`";

/// What `rte ARGS` leaves in a terminal of this width, and those of its lines that did not fit.
#[track_caller]
fn shown(sandbox: &Sandbox, columns: u16, args: &[&str]) -> (String, Vec<String>) {
    let mut terminal =
        Terminal::of_kind(sandbox.command(rte_program()).args(args), "xterm", 200, columns);
    assert_eq!(terminal.wait(), Some(0), "{}", terminal.text());
    (terminal.text(), terminal.overflowing_rows())
}

/// Only sentences may be left for the terminal to wrap. They are not indented and have no columns.
#[track_caller]
fn fitted(sandbox: &Sandbox, columns: u16, args: &[&str]) -> String {
    let (text, overflowing) = shown(sandbox, columns, args);
    assert!(overflowing.iter().all(|row| !row.contains("  ")), "{overflowing:#?} in:\n{text}");
    text
}

#[test]
fn every_table_fits_and_says_once_that_it_was_cut() {
    let sandbox = simulated();
    let file = sandbox.record("long-fields");
    for columns in [50, 80] {
        for command in ["stats", "stats --by sql", "stats --tree", "explain", "list"] {
            let args = Vec::from_iter(command.split(' ').chain([&*file]));
            let text = fitted(&sandbox, columns, &args);
            assert!(text.contains('…') && text.matches(NOTE).count() == 1, "{command}:\n{text}");
        }
    }
    assert_has(&fitted(&sandbox, 70, &["ps"]), &["…", NOTE]);
    let live = sandbox.start("long-fields");
    assert_has(&fitted(&sandbox, 80, &["stack", &live.pid(), "--last", "4"]), &["SELECT", NOTE]);
    let mut top = sandbox.command(rte_program());
    let mut terminal = Terminal::of_kind(top.args(["top", &file]), "dumb", 200, 60);
    assert_eq!((terminal.wait(), terminal.overflowing_rows()), (Some(0), Vec::new()));
    assert_has(&terminal.text(), &["load_all", NOTE]);
}

#[test]
fn numbers_stay_whole_and_rows_stay_apart() {
    let sandbox = simulated();
    let args = ["stats", "--by", "sql", &sandbox.record("long-fields")];
    let text = fitted(&sandbox, 80, &args);
    assert_has(
        &text,
        &["users", "items", "Cut to fit, without self%, p99.9, doc; `--wide` shows all."],
    );

    let fixture = OcamlFixture::load().save(&sandbox);
    let piped = sandbox.rte(&["gc-stats", &fixture]);
    let text = shown(&sandbox, 45, &["gc-stats", &fixture]).0;
    let tables = piped.text().split("\n\n").skip(2).take(2);
    let words = Vec::from_iter(tables.flat_map(str::split_whitespace));
    assert!(words.len() > 30 && !text.contains(NOTE), "{text}");
    assert_has(&text, &words);
}

#[test]
fn wide_pipes_and_files_have_whole_tables() {
    let sandbox = simulated().with_env("COLUMNS", "60");
    let file = sandbox.record("long-fields");
    let name = "shop::orders::repository::postgres::load_all";
    assert!(!fitted(&sandbox, 200, &["stats", &file]).contains(name), "COLUMNS counts");
    assert_has(sandbox.rte(&["stats", "--by", "sql", &file]).text(), &[name, "THE_END"]);
    shown(&sandbox, 60, &["stats", "-o", "stats.txt", &file]);
    assert_has(&std::fs::read_to_string(sandbox.path("stats.txt")).unwrap(), &[name, "p99.9"]);
    for (command, end) in [("stats", "being moved."), ("explain", "THE_END"), ("list", "moved.")] {
        let text = shown(&sandbox, 4000, &[command, "--wide", &file]).0;
        assert!(text.contains(name) && text.contains(end) && !text.contains(NOTE), "{text}");
    }
}
