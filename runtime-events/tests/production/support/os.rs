//! System calls that tests make in their own child processes.

use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io, panic, process, ptr};

#[cfg(target_env = "gnu")]
type Resource = libc::__rlimit_resource_t;
#[cfg(not(target_env = "gnu"))]
type Resource = c_int;

#[track_caller]
pub fn check(result: c_int) -> c_int {
    assert_ne!(result, -1, "{}", io::Error::last_os_error());
    result
}

pub fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap()
}

/// Turns a deadlock into a failure. It leaves `alarm` and `setitimer` to the tests.
pub fn die_if_stuck() {
    // SAFETY: zeros are valid for both structs, and every pointer is valid or allowed to be null.
    unsafe {
        let (mut event, mut setting): (libc::sigevent, libc::itimerspec) = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGXCPU);
        setting.it_value.tv_sec = 300;
        let mut timer = ptr::null_mut();
        check(libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer));
        check(libc::timer_settime(timer, 0, &raw const setting, ptr::null_mut()));
    }
}

pub fn set_limit(resource: Resource, limit: u64) {
    // SAFETY: the pointer is valid for reads.
    check(unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) });
}

pub fn thread_id() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn raise(signal: c_int) {
    // SAFETY: it touches no memory.
    unsafe { libc::raise(signal) };
}

pub fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the handler has the type that signal handlers have.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) };
}

pub fn close(descriptors: std::ops::Range<c_int>) {
    // SAFETY: callers use none of them again. The recorder has to cope, which is what they test.
    descriptors.for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
}

/// The child's pid, or `None` in the child.
pub fn fork_here() -> Option<u32> {
    // SAFETY: the children take no lock that a test's other threads use, and glibc's allocator
    // works after a fork.
    let pid = check(unsafe { libc::fork() });
    if pid == 0 {
        die_if_stuck();
    }
    (pid != 0).then_some(pid as u32)
}

/// Runs `child` in a forked process, which then exits, and returns its pid.
pub fn fork(child: impl FnOnce()) -> u32 {
    fork_here().unwrap_or_else(|| {
        process::exit(panic::catch_unwind(panic::AssertUnwindSafe(child)).is_err().into())
    })
}

/// Waits for a forked process, and returns its raw status.
pub fn wait(pid: u32) -> c_int {
    let mut status = 0;
    // SAFETY: `status` is valid for writes.
    check(unsafe { libc::waitpid(pid as i32, &raw mut status, 0) });
    status
}

/// As `fork`, and waits for the child's success.
#[track_caller]
pub fn in_fork(child: impl FnOnce()) -> u32 {
    let pid = fork(child);
    assert_eq!(wait(pid), 0);
    pid
}

pub fn unshare(namespaces: c_int) {
    // SAFETY: it touches no memory.
    check(unsafe { libc::unshare(namespaces) });
}

/// Puts an empty tmpfs on `folder`, for this process and its children alone.
pub fn mount_private_tmpfs(folder: &Path, options: &str, flags: libc::c_ulong) {
    unshare(libc::CLONE_NEWNS);
    fs::create_dir_all(folder).unwrap();
    let (folder, options, tmpfs) =
        (c_path(folder), CString::new(options).unwrap(), c"tmpfs".as_ptr());
    let private = libc::MS_REC | libc::MS_PRIVATE;
    // SAFETY: every pointer is a C string, or null where that is allowed.
    unsafe {
        check(libc::mount(ptr::null(), c"/".as_ptr(), ptr::null(), private, ptr::null()));
        check(libc::mount(tmpfs, folder.as_ptr(), tmpfs, flags, options.as_ptr().cast()));
    }
}

/// Stops being root, to whom permissions do not apply.
pub fn become_ordinary_user() {
    const NOBODY: u32 = 65534;
    // SAFETY: they touch no memory.
    unsafe {
        if libc::geteuid() == 0 {
            check(libc::setuid(NOBODY));
        }
    }
}

/// The sorted names in a folder, which may be missing.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The storage that a sparse file takes.
pub fn stored_bytes(path: &Path) -> u64 {
    fs::metadata(path).unwrap().blocks() * 512
}

pub fn mode(path: &Path) -> u32 {
    fs::symlink_metadata(path).unwrap().mode() & 0o7777
}

/// Waits until a child has been killed, and returns the signal.
pub fn wait_without_reaping(pid: u32) -> c_int {
    // SAFETY: zeros are a valid `siginfo_t`, it is valid for writes, and the call fills in the status.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        check(libc::waitid(libc::P_PID, pid, &raw mut info, libc::WEXITED | libc::WNOWAIT));
        info.si_status()
    }
}

/// Raises the timer's signal at every interval, or with 0 stops that.
pub fn set_timer(timer: c_int, interval_us: i64) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: interval_us };
    let setting = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: the setting is valid for reads, and the old one is not asked for.
    check(
        unsafe { libc::syscall(libc::SYS_setitimer, timer, &raw const setting, 0_usize) } as c_int
    );
}
