//! Where the ring file is created on Windows, who may access it, and a full disk.

use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io, process, ptr, thread};

use runtime_events::tools::default_folder;
use runtime_events::{path, start};
use windows_sys::Win32::Security::Authorization::ConvertStringSecurityDescriptorToSecurityDescriptorW;
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, SetFileSecurityW};
use windows_sys::w;

use crate::support::{Dump, TestDir, count_to, numbers_below, os, program};

fn open_to_everyone(path: &Path) {
    let path = Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
    let mut descriptor = ptr::null_mut();
    // SAFETY: both texts end with a NUL, and the first call sets `descriptor`.
    unsafe {
        let parse = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        assert_ne!(parse(w!("D:(A;;FA;;;WD)"), 1, &raw mut descriptor, ptr::null_mut()), 0);
        assert_ne!(SetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, descriptor), 0);
    }
}

#[test]
fn the_default_folder_must_be_private_and_is_created_so_in_a_shared_parent() {
    let main = || {
        let folder = default_folder();
        open_to_everyone(folder.parent().unwrap());
        fs::create_dir(&folder).unwrap();
        open_to_everyone(&folder);
        let error = start().unwrap_err().to_string();
        assert!(error.contains("not a private folder of this user"), "{error}");
        fs::remove_dir(&folder).unwrap();
        start().unwrap();
        assert_eq!(path().unwrap().parent(), Some(&*folder));
    };
    let dir = TestDir::new();
    program(&dir, main).unset("START").unset("DIR").env("LOCALAPPDATA", dir.root()).run();
    assert_eq!(os::names_in(&dir.root().join("runtime-events")).len(), 1);
}

#[test]
fn without_its_variable_the_default_folder_is_in_the_users_profile() {
    let main = || {
        let expected = default_folder();
        // SAFETY: on Windows, changing the environment is always safe.
        unsafe { env::remove_var("LOCALAPPDATA") };
        assert_eq!(default_folder(), expected);
    };
    program(&TestDir::new(), main).run();
}

#[test]
fn a_folder_may_be_relative_long_or_in_any_script() {
    let long = ["long".repeat(25).as_str(); 4].join("\\");
    for folder in ["a/b/", r"a\..\c\\", "журнал 😀", &long, r"~\in home"] {
        let dir = TestDir::new();
        let main = || {
            start().unwrap();
            env::set_current_dir(env::temp_dir()).unwrap();
            count_to(3);
            assert_eq!(Dump::read(&path().unwrap()).numbers(), numbers_below(3));
        };
        let program = program(&dir, main).env("USERPROFILE", dir.root());
        let pid = program.set("DIR", folder).run().pid;
        let file = dir.root().join(folder.trim_start_matches(r"~\")).join(format!("{pid}.events"));
        assert!(file.is_file(), "{file:?}");
    }
}

#[test]
fn an_unusable_folder_is_reported() {
    let dir = TestDir::new();
    fs::write(dir.root().join("file"), "").unwrap();
    for folder in ["file", r"file\in", "a<b", &"x".repeat(2000)] {
        let ended = program(&dir, || count_to(3)).set("DIR", folder).output();
        ended.assert_start_failed(&[&folder[..3], "RUNTIME_EVENTS_DIR"]);
    }
}

#[test]
#[ignore = "needs SMALL_DISK to name a folder on a disk of a few megabytes"]
fn no_amount_of_free_space_kills_the_program() {
    fn disk() -> PathBuf {
        env::var_os("SMALL_DISK").unwrap().into()
    }
    fn fill_leaving(bytes: usize) {
        let (kept, filler) = (disk().join("kept"), disk().join("filler"));
        fs::write(&kept, vec![1; bytes]).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut fs::File::create(filler).unwrap());
        assert_eq!(error.unwrap_err().kind(), io::ErrorKind::StorageFull);
        fs::remove_file(kept).unwrap();
    }
    let main = || {
        fill_leaving(env::var("FREE").unwrap().parse().unwrap());
        count_to(100_000);
        thread::spawn(|| count_to(10)).join().unwrap();
        if path().is_some() {
            let dump = Dump::current();
            assert_eq!(dump.accounted(), 100_010);
            process::exit(if dump.status.rings_cut_short > 0 { 3 } else { 2 });
        }
    };
    let mut outcomes = Vec::new();
    for free in (0..=(1 << 20)).step_by(96 << 10) {
        let dir = TestDir::new();
        let program = program(&dir, main).set("DIR", disk()).unset("PRESERVE");
        let ended = program.env("FREE", free.to_string()).output();
        match ended.status.code() {
            Some(0) => ended.assert_start_failed(&["rte clean"]),
            code => assert!(matches!(code, Some(2 | 3)), "{ended:?}"),
        }
        outcomes.extend(ended.status.code());
        assert_eq!(os::names_in(&disk()), ["filler"]);
        fs::remove_file(disk().join("filler")).unwrap();
    }
    assert!(outcomes.contains(&0) && outcomes.contains(&3), "{outcomes:?}");
}
