//! Reads a process's files under `/proc`, and its memory.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Over all targets. Beyond it, each read opens its file again.
const MAX_KEPT_FILES: usize = 128;
static KEPT_FILES: AtomicUsize = AtomicUsize::new(0);

/// A thread, by its ids in our pid namespace. The files of the process as a whole are read through
/// a thread too, since most of those in `/proc/PID` are empty once the main thread has exited.
#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub(super) pid: u32,
    pub(super) tid: u32,
}

impl Task {
    pub(super) fn path(self, name: &str) -> String {
        format!("/proc/{}/task/{}/{name}", self.pid, self.tid)
    }

    pub(super) fn read(self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.path(name))?).into_owned())
    }

    /// The letter that `ps` shows, such as `R` or `S`.
    pub(super) fn state(self) -> io::Result<char> {
        let stat = self.read("stat")?;
        let state = stat.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next());
        state.ok_or_else(gone)
    }

    /// Fills as much of `buffer` as is mapped, and returns that part.
    pub(super) fn memory(self, address: u64, buffer: &mut [u8]) -> io::Result<&[u8]> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: `local` describes `buffer`, which is borrowed mutably. Only the kernel follows
        // `remote`, in the other process.
        let length = unsafe { libc::process_vm_readv(self.tid as _, &local, 1, &remote, 1, 0) };
        let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
        Ok(&buffer[..length])
    }
}

pub(super) fn tids(pid: u32) -> io::Result<impl Iterator<Item = u32>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))?;
    Ok(entries.map_while(Result::ok).filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

/// The value of a line of a `status` file.
pub fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"))
}

/// The `S_IF` constant for the file at `path`. It does not ask a network file system, which may be
/// the very thing that hangs.
pub(super) fn file_type(path: &str) -> Option<libc::mode_t> {
    const STATX_TYPE: u32 = 1;
    const AT_STATX_DONT_SYNC: i32 = 0x4000;
    const MODE_INDEX: usize = 14;
    let path = CString::new(path).ok()?;
    let mut statx = [0_u16; 128];
    let (folder, flags, out) = (libc::AT_FDCWD, AT_STATX_DONT_SYNC, statx.as_mut_ptr());
    // SAFETY: `path` ends with a NUL, and `statx` has the 256 bytes of a `struct statx`.
    let status =
        unsafe { libc::syscall(libc::SYS_statx, folder, path.as_ptr(), flags, STATX_TYPE, out) };
    (status == 0).then(|| libc::mode_t::from(statx[MODE_INDEX]) & libc::S_IFMT)
}

pub(super) fn gone() -> io::Error {
    io::Error::from_raw_os_error(libc::ESRCH)
}

pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENOENT))
}

/// A file of one line that is read often. Keeping it open saves most of the cost of a read.
#[derive(Default)]
pub(super) struct KeptFile(Option<File>);

impl KeptFile {
    pub(super) fn read<'a>(
        &mut self,
        task: Task,
        name: &str,
        buffer: &'a mut [u8],
    ) -> io::Result<&'a str> {
        let length = match &self.0 {
            Some(file) => file.read_at(buffer, 0)?,
            None => {
                let file = File::open(task.path(name))?;
                let length = file.read_at(buffer, 0)?;
                let add = |count| (count < MAX_KEPT_FILES).then_some(count + 1);
                self.0 = KEPT_FILES.fetch_update(Relaxed, Relaxed, add).is_ok().then_some(file);
                length
            }
        };
        Ok(str::from_utf8(&buffer[..length]).unwrap_or_default().trim_end())
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        if self.0.is_some() {
            KEPT_FILES.fetch_sub(1, Relaxed);
        }
    }
}
