//! Information about this process and this thread.

use std::ffi::{CStr, c_int};
use std::os::unix::fs::MetadataExt;
pub(crate) use std::os::unix::process::parent_id as parent_pid;
use std::{fmt, io};

/// The variable that names the folder that `~` stands for.
pub(crate) const HOME_VARIABLE: &str = "HOME";

/// Restores `errno` when dropped, so that a probe does not change the program's `errno`.
pub(crate) struct SavedOsError(*mut c_int, c_int);

impl SavedOsError {
    pub(crate) fn new() -> Self {
        // SAFETY: libc returns a valid pointer to this thread's `errno`.
        unsafe {
            #[cfg(target_os = "linux")]
            let errno = libc::__errno_location();
            #[cfg(target_os = "macos")]
            let errno = libc::__error();
            Self(errno, *errno)
        }
    }
}

impl Drop for SavedOsError {
    fn drop(&mut self) {
        // SAFETY: as in `new`. The raw pointer makes this type `!Send`, so the thread is the same.
        unsafe { *self.0 = self.1 };
    }
}

/// Runs `action` with `pthread_cancel` disabled. Calls such as `open` and `close` would act on a
/// pending cancellation by unwinding, and unwinding through Rust frames aborts the process.
pub fn uncancelled<R>(action: impl FnOnce() -> R) -> R {
    const DISABLE: c_int = if cfg!(target_os = "linux") { 1 } else { 0 };
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, earlier: *mut c_int) -> c_int;
    }
    let set = |state| {
        let mut earlier = state;
        // SAFETY: `earlier` is valid for writes.
        unsafe { pthread_setcancelstate(state, &raw mut earlier) };
        earlier
    };
    let earlier = set(DISABLE);
    let result = action();
    set(earlier);
    result
}

/// Writes the description of `error`. Its own `Display` would allocate.
pub(crate) fn write_error(out: &mut fmt::Formatter<'_>, error: &io::Error) -> fmt::Result {
    let Some(code) = error.raw_os_error() else { return write!(out, "{}", error.kind()) };
    let mut text = [0_u8; 128];
    // SAFETY: the buffer is valid for the length given.
    unsafe { libc::strerror_r(code, text.as_mut_ptr().cast(), text.len() - 1) };
    out.write_str(std::str::from_utf8(until_nul(&text)).unwrap_or("unknown error"))
}

/// Writes to standard error without locking it, unless the write would block or raise a signal.
pub(crate) fn print_error(line: &str) {
    let [file_size_limit, _] = size_limits();
    let mut stream = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: zeros are a valid `stat`, and each pointer is valid for the length given.
    unsafe {
        libc::poll(&raw mut stream, 1, 0);
        let is_stuck = stream.revents == 0 || stream.revents & (libc::POLLERR | libc::POLLHUP) != 0;
        let mut file: libc::stat = std::mem::zeroed();
        let is_over_limit = libc::fstat(stream.fd, &raw mut file) == 0
            && file.st_mode & libc::S_IFMT == libc::S_IFREG
            && file.st_size as u64 + line.len() as u64 > file_size_limit;
        if !is_stuck && !is_over_limit {
            libc::write(stream.fd, line.as_ptr().cast(), line.len());
        }
    }
}

/// Passes the values of these environment variables to `read`. In a setuid program all are `None`.
pub(crate) fn with_variables<const N: usize, R>(
    names: [&str; N],
    read: impl FnOnce([Option<&[u8]>; N]) -> R,
) -> R {
    // SAFETY: `getenv` returns null or a C string that is valid until the environment changes. Code
    // that changes it must ensure that nothing is reading it, and no value outlives this call.
    read(names.map(|name| unsafe {
        #[cfg(target_os = "linux")]
        let is_privileged = libc::getauxval(libc::AT_SECURE) != 0;
        #[cfg(target_os = "macos")]
        let is_privileged = libc::issetugid() != 0;
        let value = libc::getenv(super::c_name(name).get().as_ptr());
        (!is_privileged && !value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
    }))
}

pub(crate) fn user_id() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

pub(crate) fn pid_namespace() -> u64 {
    std::fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino())
}

pub(crate) fn thread_id() -> u32 {
    #[cfg(target_os = "linux")]
    // SAFETY: the call has no arguments and cannot fail.
    return unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    #[cfg(target_os = "macos")]
    {
        let mut id = 0;
        // SAFETY: thread 0 means the current thread, and `id` is valid for writes.
        unsafe { libc::pthread_threadid_np(0, &raw mut id) };
        id as u32
    }
}

/// The last component of the path with which the program was started.
pub(crate) fn program_name() -> &'static [u8] {
    // SAFETY: libc keeps the name, which is null or a C string, for the life of the process.
    unsafe {
        #[cfg(target_os = "linux")]
        let name = {
            unsafe extern "C" {
                static program_invocation_short_name: *const std::ffi::c_char;
            }
            program_invocation_short_name
        };
        #[cfg(target_os = "macos")]
        let name = libc::getprogname();
        if name.is_null() { b"" } else { CStr::from_ptr(name).to_bytes() }
    }
}

pub(crate) fn host_name(buffer: &mut [u8; 256]) -> &[u8] {
    // SAFETY: the buffer is valid for the length given.
    unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len()) };
    until_nul(buffer)
}

/// The limits on file size and on address space. Exceeding the first raises `SIGXFSZ`.
pub(crate) fn size_limits() -> [u64; 2] {
    [libc::RLIMIT_FSIZE, libc::RLIMIT_AS].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is valid for writes.
        unsafe { libc::getrlimit(resource, &raw mut limit) };
        limit.rlim_cur
    })
}

pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or(bytes)
}
