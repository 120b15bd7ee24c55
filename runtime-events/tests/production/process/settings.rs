//! The variables and `Config`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::{env, fs};

use runtime_events::{Config, ErrorKind, is_active, path, scope, start};

use crate::support::{Log, Number, Program, Scene, count_to, os, own_folder, program};

fn one_probe() {
    Number(7).emit();
}

#[test]
fn the_start_variable_decides_whether_the_first_probe_starts() {
    for value in ["1", "true", "yes", "ON"] {
        let scene = Scene::new();
        assert_eq!(program(&scene, one_probe).set("START", value).run().log().numbers(), [7]);
    }
    let scene = Scene::new();
    let stays_off = || {
        one_probe();
        assert!(!is_active() && path().is_none() && !Number::enabled());
    };
    for value in ["0", "false", "off", "no", "", " No "] {
        program(&scene, stays_off).set("START", value).env("OCAML_RUNTIME_EVENTS_START", "1").run();
    }
    program(&scene, stays_off).unset("START").run();
    assert!(!scene.folder().exists());
}

#[test]
fn probes_that_ran_before_start_record_after_it() {
    let scene = Scene::new();
    let main = || {
        Number(1).emit();
        start().unwrap();
        Number(2).emit();
        start().unwrap();
        Number(3).emit();
    };
    assert_eq!(program(&scene, main).unset("START").run().log().numbers(), [2, 3]);
    assert_eq!(scene.names().len(), 1);
}

#[test]
fn ocamls_variables_are_fall_backs() {
    let scene = Scene::new();
    let by_ocaml = || {
        let plain = program(&scene, one_probe).unset("START").unset("PRESERVE");
        plain.env("OCAML_RUNTIME_EVENTS_START", "1").env("OCAML_RUNTIME_EVENTS_PRESERVE", "1")
    };
    let ended = by_ocaml().unset("DIR").env("OCAML_RUNTIME_EVENTS_DIR", scene.folder()).run();
    assert_eq!(ended.log().numbers(), [7]);

    assert_eq!(by_ocaml().env("OCAML_RUNTIME_EVENTS_DIR", "unused").run().log().numbers(), [7]);
    assert!(!scene.root().join("unused").exists());

    let in_working_folder = format!("{}.events", by_ocaml().unset("DIR").run().pid);
    assert_eq!(Log::read(&scene.root().join(in_working_folder)).numbers(), [7]);
}

#[test]
fn ring_sizes_are_rounded_up_to_a_power_of_two() {
    let sizes = [("", 512), ("1", 64), ("65536", 64), ("64K", 64), ("65K", 128), ("8 MiB", 8192)];
    for (value, kib) in sizes {
        let scene = Scene::new();
        let ended =
            program(&scene, one_probe).set("RING_SIZE", value).set("MAX_THREADS", "3").run();
        let info = ended.log().info;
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
        let scene = Scene::new();
        let log = program(&scene, main).set("FILTER", filter).run().log();
        let mut names = log.names();
        names.dedup();
        assert_eq!((&names[..], log.loss.records()), (expected, 0), "{filter}");
    }
}

#[test]
fn a_bad_value_is_named_and_the_program_runs_on() {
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
    let scene = Scene::new();
    for (name, value) in values {
        let (value, variable) = (OsStr::from_bytes(value), format!("RUNTIME_EVENTS_{name}"));
        let ended = program(&scene, || count_to(3)).set(name, value).outcome();
        ended.assert_complained(&[&variable, "set it to"]);
        let called = program(&scene, by_call).unset("START").set(name, value).run();
        assert!(ended.stderr.ends_with(&called.stdout) && called.stdout.contains(&variable));
    }
    assert!(scene.names().is_empty());
}

fn config() -> Config {
    Config::new().dir(own_folder()).preserve(true).ring_size(100_000).max_threads(2).filter("-hid*")
}

#[test]
fn config_sets_what_the_variables_set() {
    let scene = Scene::new();
    let main = || {
        config().start().unwrap();
        drop(scope!("hidden"));
        one_probe();
    };
    let log = program(&scene, main).unset("START").unset("DIR").unset("PRESERVE").run().log();
    assert_eq!((log.info.ring_bytes, log.info.max_rings), (128 << 10, 2));
    assert_eq!(log.names(), ["test.number"]);

    let log =
        program(&scene, main).unset("START").set("MAX_THREADS", "5").set("FILTER", "*").run().log();
    assert_eq!((log.info.ring_bytes, log.info.max_rings, log.records.len()), (128 << 10, 5, 3));
}

#[test]
fn config_bounds_the_storage() {
    let scene = Scene::new();
    let main = || {
        Config::new().max_bytes(300 << 10).start().unwrap();
        count_to(50_000);
    };
    let ended = program(&scene, main).unset("START").run();
    assert!((100 << 10..=300 << 10).contains(&os::stored_bytes(&ended.file)));
}

#[test]
fn starting_again_with_other_settings_is_an_error() {
    let scene = Scene::new();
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
    assert_eq!(program(&scene, main).unset("START").run().log().numbers(), [7]);
}

#[test]
#[ignore = "needs root, for a setuid file and a mount namespace"]
fn a_setuid_program_ignores_the_environment() {
    fn privileged() {
        one_probe();
        assert!(!is_active());
        start().unwrap();
        assert!(path().unwrap().starts_with("/dev/shm/runtime-events-65534"));
        assert_eq!(Log::own().info.ring_bytes, 512 << 10);
    }
    let main = || {
        os::mount_private_tmpfs(Path::new("/dev/shm"), "size=8m", 0);
        // The temporary folder's own file system may be mounted `nosuid`.
        os::mount_private_tmpfs(&own_folder(), "mode=700,uid=65534", 0);
        let copy = own_folder().join("setuid");
        fs::copy(env::current_exe().unwrap(), &copy).unwrap();
        chown(&copy, Some(65534), None).unwrap();
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o4700)).unwrap();
        let scene = Scene::new();
        Program::at(&copy, &scene, privileged).set("RING_SIZE", "64K").run();
        assert!(!scene.folder().exists());
    };
    program(&Scene::new(), main).run();
}
