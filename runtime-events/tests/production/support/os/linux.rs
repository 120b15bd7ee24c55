//! The calls on Linux.

use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, panic, process, ptr};

#[cfg(target_env = "gnu")]
type Resource = libc::__rlimit_resource_t;
#[cfg(not(target_env = "gnu"))]
type Resource = c_int;

pub const HOME_VARIABLE: &str = "HOME";
pub const ROUNDING_BYTES: u64 = 0;

/// Keeps a crash from leaving a core file, and a deadlock from hanging the test.
pub fn prepare_child() {
    set_limit(libc::RLIMIT_CORE, 0);
    start_watchdog();
}

pub fn kill_self() {
    raise(libc::SIGKILL);
}

pub fn set_last_error(code: i32) {
    // SAFETY: libc returns a valid pointer to this thread's `errno`.
    unsafe { *libc::__errno_location() = code };
}

#[track_caller]
pub fn check(result: c_int) -> c_int {
    assert_ne!(result, -1, "{}", io::Error::last_os_error());
    result
}

pub fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap()
}

/// Kills the process if it deadlocks. Uses a POSIX timer, because the tests need `setitimer`.
fn start_watchdog() {
    // SAFETY: zeros are valid for both structs, and every pointer is valid or allowed to be null.
    unsafe {
        let (mut event, mut setting): (libc::sigevent, libc::itimerspec) = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = libc::SIGXCPU;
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
    // SAFETY: `gettid` takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn raise(signal: c_int) {
    // SAFETY: `raise` takes no pointers.
    unsafe { libc::raise(signal) };
}

pub fn set_handler(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: `handler` has the signature of a signal handler.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) };
}

pub fn close(descriptors: std::ops::Range<c_int>) {
    // SAFETY: callers never use these descriptors again. They test that the recorder copes.
    descriptors.for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
}

/// Forks. Returns the child's pid in the parent, and `None` in the child.
pub fn fork_here() -> Option<u32> {
    // SAFETY: the children take no lock that a test's other threads use, and glibc's allocator
    // works after a fork.
    let pid = check(unsafe { libc::fork() });
    if pid == 0 {
        start_watchdog();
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

/// Like `fork`, but waits for the child and asserts that it succeeded.
#[track_caller]
pub fn in_fork(child: impl FnOnce()) -> u32 {
    let pid = fork(child);
    assert_eq!(wait(pid), 0);
    pid
}

pub fn unshare(namespaces: c_int) {
    // SAFETY: `unshare` takes no pointers.
    check(unsafe { libc::unshare(namespaces) });
}

/// Mounts an empty tmpfs on `folder`, visible only to this process and its children.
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

/// Drops root privileges, because file permissions do not apply to root.
pub fn become_ordinary_user() {
    const NOBODY: u32 = 65534;
    // SAFETY: neither call takes pointers.
    unsafe {
        if libc::geteuid() == 0 {
            check(libc::setuid(NOBODY));
        }
    }
}

pub fn mode(path: &Path) -> u32 {
    fs::symlink_metadata(path).unwrap().mode() & 0o7777
}

/// Waits until a child has been killed, and returns the signal.
pub fn wait_without_reaping(pid: u32) -> c_int {
    // SAFETY: all zeros is a valid `siginfo_t`, `info` is writable, and `waitid` sets its status.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        check(libc::waitid(libc::P_PID, pid, &raw mut info, libc::WEXITED | libc::WNOWAIT));
        info.si_status()
    }
}

/// Replaces `thread::sleep`, which can hang under qemu when signals interrupt it.
pub fn sleep(duration: Duration) {
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        // SAFETY: `usleep` touches no memory.
        unsafe { libc::usleep(left.as_micros().try_into().unwrap()) };
    }
}

/// Raises the timer's signal at every interval. An interval of 0 stops the timer.
pub fn set_timer(timer: c_int, interval_us: i64) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: interval_us };
    let setting = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: `setting` is valid for reads, and the pointer for the old setting may be null.
    check(
        unsafe { libc::syscall(libc::SYS_setitimer, timer, &raw const setting, 0_usize) } as c_int
    );
}
