//! The environment variables and `Config`.

use std::ffi::OsStr;
#[cfg(target_os = "linux")]
use std::os::unix::ffi::OsStrExt;
#[cfg(target_os = "linux")]
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::{env, fs};

use runtime_events::{Config, ErrorKind, is_active, path, scope, start};

use crate::support::{Dump, Number, Program, TestDir, count_to, os, program, ring_folder};

fn one_probe() {
    Number(7).emit();
}

#[test]
fn the_start_variable_decides_whether_the_first_probe_starts_recording() {
    for value in ["1", "true", "yes", "ON", "\"1\"\r"] {
        let dir = TestDir::new();
        assert_eq!(program(&dir, one_probe).set("START", value).run().dump().numbers(), [7]);
    }
    let dir = TestDir::new();
    let stays_off = || {
        one_probe();
        assert!(!is_active() && path().is_none() && !Number::enabled());
    };
    for value in ["0", "false", "off", "no", "", " No ", "\"0\"", "''", "N", "disabled"] {
        program(&dir, stays_off).set("START", value).env("OCAML_RUNTIME_EVENTS_START", "1").run();
    }
    program(&dir, stays_off).unset("START").run();
    assert!(!dir.ring_folder().exists());
}

#[test]
fn probes_that_ran_before_start_record_after_it() {
    let dir = TestDir::new();
    let main = || {
        Number(1).emit();
        start().unwrap();
        Number(2).emit();
        start().unwrap();
        Number(3).emit();
    };
    assert_eq!(program(&dir, main).unset("START").run().dump().numbers(), [2, 3]);
    assert_eq!(dir.files().len(), 1);
}

#[test]
fn the_ocaml_variables_are_fallbacks() {
    let dir = TestDir::new();
    let by_ocaml = || {
        let plain = program(&dir, one_probe).unset("START").unset("PRESERVE");
        plain.env("OCAML_RUNTIME_EVENTS_START", "1").env("OCAML_RUNTIME_EVENTS_PRESERVE", "1")
    };
    let ended = by_ocaml().unset("DIR").env("OCAML_RUNTIME_EVENTS_DIR", dir.ring_folder()).run();
    assert_eq!(ended.dump().numbers(), [7]);

    assert_eq!(by_ocaml().env("OCAML_RUNTIME_EVENTS_DIR", "unused").run().dump().numbers(), [7]);
    assert!(!dir.root().join("unused").exists());

    let in_working_folder = format!("{}.events", by_ocaml().unset("DIR").run().pid);
    assert_eq!(Dump::read(&dir.root().join(in_working_folder)).numbers(), [7]);
}

#[test]
fn a_folder_may_be_written_as_for_a_shell() {
    for folder in ["~/rings", "$HOME/rings", "${HOME}/rings", "\"~/rings\"", " rings\r"] {
        let dir = TestDir::new();
        let ended =
            program(&dir, one_probe).env(os::HOME_VARIABLE, dir.root()).set("DIR", folder).run();
        assert_eq!(ended.dump().numbers(), [7]);
        assert_eq!(os::names_in(dir.root()), ["rings"], "{folder}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_usable_home_the_default_folder_is_used() {
    fn main() {
        start().unwrap();
        assert_eq!(path().unwrap().parent().unwrap(), runtime_events::tools::default_folder());
    }
    let without_home = || {
        // SAFETY: this process has one thread.
        unsafe { env::remove_var("HOME") };
        main();
    };
    for (main, home) in [(without_home as fn(), "/"), (main, ""), (main, "/dev/null")] {
        let dir = TestDir::new();
        let program = program(&dir, main).unset("START").unset("PRESERVE");
        let ended = program.env("HOME", home).set("DIR", "~/rings").output();
        assert!(ended.status.success(), "{}", ended.stderr);
        assert!(ended.stderr.contains("`~/rings`, because HOME"), "{}", ended.stderr);
        assert!(os::names_in(dir.root()).is_empty());
    }
}

#[test]
fn ring_sizes_are_rounded_up_to_a_power_of_two() {
    let sizes = [
        ("", 512),
        ("1", 64),
        ("65536", 64),
        ("64K", 64),
        ("65K", 128),
        ("8 MiB", 8192),
        ("'1m'", 1024),
    ];
    for (value, kib) in sizes {
        let dir = TestDir::new();
        let ended = program(&dir, one_probe).set("RING_SIZE", value).set("MAX_THREADS", "3").run();
        let info = ended.dump().info;
        assert_eq!((info.ring_bytes, info.max_rings), (kib << 10, 3), "{value:?}");
    }
}

#[test]
fn the_last_glob_that_matches_wins() {
    let main = || {
        drop(scope!("http.get"));
        drop(scope!("http.put"));
        runtime_events::register::<u8>("db.late").unwrap().write(&1);
    };
    for (filter, expected) in [
        ("", &["http.get", "http.put", "db.late"][..]),
        ("-*,http.*", &["http.get", "http.put"]),
        ("-http.*,http.put", &["http.put", "db.late"]),
        ("http.*,-*", &[]),
    ] {
        let dir = TestDir::new();
        let dump = program(&dir, main).set("FILTER", filter).run().dump();
        let mut names = dump.names();
        names.dedup();
        assert_eq!((&names[..], dump.loss.records()), (expected, 0), "{filter}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_bad_value_is_reported_and_the_program_keeps_running() {
    let values: [(&str, &[u8]); 9] = [
        ("RING_SIZE", b"lots"),
        ("RING_SIZE", b"0"),
        ("RING_SIZE", b"2G"),
        ("RING_SIZE", b"99999999999999999999999"),
        ("MAX_THREADS", b"4097"),
        ("MAX_THREADS", b"-1"),
        ("MAX_THREADS", b"two\nlines"),
        ("MAX_BYTES", b"1K"),
        ("FILTER", b"\xff"),
    ];
    let by_call = || {
        let error = start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        println!("{error}");
        count_to(3);
    };
    let dir = TestDir::new();
    for (name, value) in values {
        let (value, variable) = (OsStr::from_bytes(value), format!("RUNTIME_EVENTS_{name}"));
        let ended = program(&dir, || count_to(3)).set(name, value).output();
        ended.assert_start_failed(&[&variable, "set it to"]);
        let called = program(&dir, by_call).unset("START").set(name, value).run();
        assert!(ended.stderr.ends_with(&called.stdout) && called.stdout.contains(&variable));
    }
    assert!(dir.files().is_empty());
}

fn config() -> Config {
    let config = Config::new().dir(ring_folder()).preserve(true);
    config.ring_size(100_000).max_threads(2).filter("-hid*")
}

#[test]
fn config_sets_what_the_variables_set() {
    let dir = TestDir::new();
    let main = || {
        config().start().unwrap();
        drop(scope!("hidden"));
        one_probe();
    };
    let dump = program(&dir, main).unset("START").unset("DIR").unset("PRESERVE").run().dump();
    assert_eq!((dump.info.ring_bytes, dump.info.max_rings), (128 << 10, 2));
    assert_eq!(dump.names(), ["test.number"]);

    let dump =
        program(&dir, main).unset("START").set("MAX_THREADS", "5").set("FILTER", "*").run().dump();
    assert_eq!((dump.info.ring_bytes, dump.info.max_rings, dump.records.len()), (128 << 10, 5, 3));
}

#[test]
fn config_bounds_the_storage() {
    let dir = TestDir::new();
    let main = || {
        Config::new().max_bytes(300 << 10).start().unwrap();
        count_to(50_000);
    };
    let ended = program(&dir, main).unset("START").run();
    assert!(
        (100 << 10..=(300 << 10) + os::ROUNDING_BYTES).contains(&os::stored_bytes(&ended.file))
    );
}

#[test]
fn starting_again_with_other_settings_is_an_error() {
    let dir = TestDir::new();
    let main = || {
        let error = config().max_threads(0).start().unwrap_err();
        assert!(error.to_string().contains("Config::max_threads is 0"), "{error}");
        config().start().unwrap();
        config().start().unwrap();
        start().unwrap();
        let error = config().ring_size(1 << 20).start().unwrap_err();
        assert!(error.to_string().contains("started already"), "{error}");
        one_probe();
    };
    assert_eq!(program(&dir, main).unset("START").run().dump().numbers(), [7]);
}

#[test]
#[ignore = "needs root, for a setuid file and a mount namespace"]
#[cfg(target_os = "linux")]
fn a_setuid_program_ignores_the_environment() {
    fn privileged() {
        one_probe();
        assert!(!is_active());
        start().unwrap();
        assert!(path().unwrap().starts_with("/dev/shm/runtime-events-65534"));
        assert_eq!(Dump::current().info.ring_bytes, 512 << 10);
    }
    let main = || {
        os::mount_private_tmpfs(Path::new("/dev/shm"), "size=8m", 0);
        // Use a tmpfs, because the temporary folder's file system may be mounted `nosuid`.
        os::mount_private_tmpfs(&ring_folder(), "mode=700,uid=65534", 0);
        let copy = ring_folder().join("setuid");
        fs::copy(env::current_exe().unwrap(), &copy).unwrap();
        chown(&copy, Some(65534), None).unwrap();
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o4700)).unwrap();
        let dir = TestDir::new();
        Program::at(&copy, &dir, privileged).set("RING_SIZE", "64K").run();
        assert!(!dir.ring_folder().exists());
    };
    program(&TestDir::new(), main).run();
}
