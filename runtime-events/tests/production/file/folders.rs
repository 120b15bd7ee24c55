//! Where the ring file is created, and who may access it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::Path;
use std::process;

use runtime_events::tools::default_folder;
use runtime_events::{Cursor, ErrorKind, path, start};

use crate::support::{Dump, Number, TestDir, count_to, numbers_below, os, program, ring_folder};

#[test]
fn missing_folders_are_created_and_private_whatever_the_umask() {
    for umask in ["0", "277"] {
        let dir = TestDir::new();
        let main = || {
            let umask = u32::from_str_radix(&std::env::var("UMASK").unwrap(), 8).unwrap();
            // SAFETY: `umask` takes no pointers.
            unsafe { libc::umask(umask) };
            count_to(1);
        };
        let deep = dir.ring_folder().join("a/b");
        let ended = program(&dir, main).env("UMASK", umask).set("DIR", &deep).run();
        assert_eq!([os::mode(&dir.ring_folder()), os::mode(&deep)], [0o700; 2]);
        assert_eq!(os::mode(&deep.join(format!("{}.events", ended.pid))), 0o600);
    }
}

#[test]
fn an_unusable_folder_is_reported_with_the_cause() {
    let dir = TestDir::new();
    fs::write(dir.root().join("file"), "").unwrap();
    let cases = [
        ("file", "Not a directory"),
        ("file/in", "Not a directory"),
        (&"x".repeat(2000), "too long"),
    ];
    for (folder, cause) in cases {
        let ended = program(&dir, || count_to(3)).set("DIR", folder).output();
        ended.assert_start_failed(&[&folder[..4], cause, "RUNTIME_EVENTS_DIR"]);
    }
}

#[test]
fn start_can_be_tried_again_once_the_folder_is_writable() {
    let dir = TestDir::new();
    fs::set_permissions(dir.root(), Permissions::from_mode(0o777)).unwrap();
    let main = || {
        os::become_ordinary_user();
        fs::create_dir("rings").unwrap();
        let set_mode = |mode| fs::set_permissions("rings", Permissions::from_mode(mode)).unwrap();
        set_mode(0o500);
        let error = start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(error.to_string().contains("Permission denied"), "{error}");
        Number(1).emit();
        set_mode(0o700);
        start().unwrap();
        // Once recording has started, the folder's permissions no longer matter.
        set_mode(0o500);
        count_to(5_000);
        set_mode(0o700);
    };
    assert_eq!(program(&dir, main).unset("START").run().dump().numbers(), numbers_below(5_000));
}

#[test]
fn recording_continues_after_the_folder_is_removed() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        fs::remove_dir_all(ring_folder()).unwrap();
        count_to(5_000);
        let mut cursor = Cursor::current().unwrap();
        assert_eq!(std::iter::from_fn(|| cursor.read().unwrap().map(drop)).count(), 5_000);
    };
    program(&dir, main).run();
}

#[test]
fn a_relative_folder_is_unaffected_by_a_change_of_working_directory() {
    let dir = TestDir::new();
    let main = || {
        start().unwrap();
        fs::create_dir("elsewhere").unwrap();
        std::env::set_current_dir("elsewhere").unwrap();
        assert!(path().unwrap().exists());
        os::in_fork(|| {
            count_to(1);
            assert_eq!(os::names_in(&ring_folder()).len(), 2);
        });
    };
    program(&dir, main).set("DIR", "rings").unset("PRESERVE").run();
    assert!(dir.files().is_empty());
    assert!(os::names_in(&dir.root().join("elsewhere")).is_empty());
}

#[test]
fn an_existing_entry_with_the_files_name_is_neither_followed_nor_replaced() {
    let dir = TestDir::new();
    let main = || {
        let name = |copy: &str| ring_folder().join(format!("{}{copy}.events", process::id()));
        fs::create_dir(ring_folder()).unwrap();
        fs::write("precious", "kept").unwrap();
        symlink("../precious", name("")).unwrap();
        symlink("../absent", name(".1")).unwrap();
        fs::write(name(".2"), "not a ring file").unwrap();
        // SAFETY: the path is a C string.
        os::check(unsafe { libc::mkfifo(os::c_path(&name(".3")).as_ptr(), 0o600) });
        count_to(1);
        assert_eq!(path().unwrap(), name(".4"));
        assert_eq!(fs::read_to_string(name("")).unwrap(), "kept");
        assert_eq!(fs::read_to_string(name(".2")).unwrap(), "not a ring file");
    };
    program(&dir, main).unset("PRESERVE").run();
    assert_eq!(dir.files().len(), 4);
    assert!(!dir.root().join("absent").exists());
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn the_default_folder_is_in_memory_and_must_be_private_to_the_user() {
    let main = || {
        os::mount_private_tmpfs(Path::new("/dev/shm"), "size=8m", 0);
        let folder = default_folder();
        let assert_refused = || {
            let error = start().unwrap_err().to_string();
            assert!(error.contains("not a private folder of this user"), "{error}");
        };
        fs::create_dir(&folder).unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        assert_refused();
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
        chown(&folder, Some(65534), None).unwrap();
        assert_refused();
        chown(&folder, Some(0), None).unwrap();
        fs::rename(&folder, "/dev/shm/other").unwrap();
        symlink("other", &folder).unwrap();
        assert_refused();
        fs::remove_file(&folder).unwrap();
        start().unwrap();
        assert_eq!(path().unwrap().parent(), Some(&*folder));
        assert_eq!((os::mode(&folder), Dump::current().info.on_disk), (0o700, false));
    };
    program(&TestDir::new(), main).unset("START").unset("DIR").run();
}
