//! The history's size and key, as people type them.

use std::ffi::OsStr;
use std::fs;
#[cfg(target_os = "linux")]
use std::os::unix::ffi::OsStrExt;

use runtime_events::{Config, ErrorKind};

use super::support::{fail, history_if_any, history_in, totals_of};
use crate::support::{Program, TestDir, program};

fn one_request() {
    fail("/route", 7);
}

/// The history's part of the file's length, in KiB.
fn history_kib(program: impl Fn() -> Program) -> u64 {
    let length =
        |program: Program| fs::metadata(program.set("MAX_BYTES", "1T").run().file).unwrap().len();
    (length(program()) - length(program().set("HISTORY_SIZE", "0"))) >> 10
}

fn only_key(program: Program) -> String {
    totals_of(&history_in(&program.run().file), "test.request")[0].key.clone()
}

#[test]
fn a_size_may_be_written_in_many_ways() {
    let dir = TestDir::new();
    for (value, kib) in [
        ("", 40 << 10),
        ("65536", 64),
        ("8M", 8 << 10),
        (" 8 mb\r", 8 << 10),
        ("\"8MiB\"", 8 << 10),
        ("8Mi", 8 << 10),
        ("0.5G", 512 << 10),
        ("1 GiB", 1 << 20),
    ] {
        let found = history_kib(|| program(&dir, one_request).set("HISTORY_SIZE", value));
        // Each of the three areas is rounded down to whole pages.
        assert!((kib - 12..=kib).contains(&found), "{found} KiB for {value:?}");
    }
}

#[test]
fn any_word_for_no_turns_the_history_off_and_leaves_the_rings_on() {
    for value in ["0", "off", " OFF ", "'no'", "False", "none", "disabled", "0M", "0 bytes"] {
        let dir = TestDir::new();
        let ended = program(&dir, one_request).set("HISTORY_SIZE", value).run();
        assert!(history_if_any(&ended.file).is_none(), "{value:?}");
        assert_eq!(ended.dump().names(), ["test.request"; 2]);
    }
}

#[test]
fn a_bad_size_is_reported_with_the_sizes_that_are_allowed() {
    let dir = TestDir::new();
    // `1` may mean "on", and `100` megabytes or minutes. Neither should give a tiny history.
    for value in ["1", "100", "63K", "on", "1h", "30 min", "10%", "-1", "2G", "1,5M", "unlimited"] {
        let ended = program(&dir, one_request).set("HISTORY_SIZE", value).output();
        let named = format!("RUNTIME_EVENTS_HISTORY_SIZE is `{value}`");
        ended.assert_start_failed(&[&named, "from 64 KiB to 1 GiB", "0 for no history"]);
    }
    assert!(dir.files().is_empty());
}

#[test]
fn a_key_may_have_spaces_and_quotes_around_it() {
    let dir = TestDir::new();
    for value in ["id", " id\r", "\"id\"", "' id '"] {
        assert_eq!(
            only_key(program(&dir, one_request).set("HISTORY_KEY", value)),
            "7",
            "{value:?}"
        );
    }
}

#[test]
fn a_key_may_be_in_another_case() {
    let dir = TestDir::new();
    assert_eq!(only_key(program(&dir, one_request).set("HISTORY_KEY", "ID")), "7");
}

#[test]
fn a_span_without_the_key_is_split_by_its_route() {
    let dir = TestDir::new();
    for value in ["", "tenant", "off"] {
        assert_eq!(only_key(program(&dir, one_request).set("HISTORY_KEY", value)), "/route");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_key_that_is_not_one_field_name_is_reported() {
    let dir = TestDir::new();
    let values: [&[u8]; 10] = [
        b"id,route",
        b"id route",
        b"id;route",
        b"id\troute",
        b"id=7",
        b"%id",
        b"?id",
        b"\"id",
        b"\xff",
        &[b'x'; 64],
    ];
    for value in values {
        let ended =
            program(&dir, one_request).set("HISTORY_KEY", OsStr::from_bytes(value)).output();
        ended.assert_start_failed(&["RUNTIME_EVENTS_HISTORY_KEY is", "the name of one field"]);
    }
    assert!(dir.files().is_empty());
}

#[test]
fn config_sets_the_size_and_the_key_unless_the_variables_do() {
    let main = || {
        Config::new().history_size(3 << 20).history_key("id").start().unwrap();
        one_request();
    };
    let dir = TestDir::new();
    let configured = || program(&dir, main).unset("START");
    assert_eq!((history_kib(configured), only_key(configured())), (3 << 10, "7".into()));
    assert_eq!(history_kib(|| configured().set("HISTORY_SIZE", "6M")), 6 << 10);
    assert_eq!(only_key(configured().set("HISTORY_KEY", "route")), "/route");
    assert_eq!(only_key(configured().set("HISTORY_KEY", " ")), "7");
}

#[test]
fn a_bad_config_is_reported_under_its_own_name() {
    let main = || {
        for (config, named) in [
            (Config::new().history_size(40), "Config::history_size is 40;"),
            (Config::new().history_size(2 << 30), "Config::history_size is 2147483648;"),
            (Config::new().history_key("id, route"), "Config::history_key is `id, route`;"),
        ] {
            let error = config.start().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(named), "{error}");
        }
    };
    program(&TestDir::new(), main).unset("START").run();
}
