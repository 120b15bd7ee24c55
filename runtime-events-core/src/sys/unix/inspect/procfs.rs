//! Finds a process's ring files through `/proc`, in whatever mount or pid namespace it lives.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::sys::FileId;

/// A file that a process has mapped shared and writable, as producers do and readers do not.
struct SharedMapping {
    inode: u64,
    /// As `/proc/<pid>/map_files` names them.
    addresses: String,
    /// The path as the process sees it, followed by ` (deleted)` if the file was removed.
    path: PathBuf,
}

impl SharedMapping {
    #[cfg_attr(on_demand, inline)]
    fn is_ring_file(&self) -> bool {
        super::is_ring_file(&self.path)
    }

    #[cfg_attr(on_demand, inline)]
    fn is_removed(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b" (deleted)")
    }
}

#[cfg_attr(on_demand, inline)]
fn proc_path(pid: u32, entry: &str) -> PathBuf {
    format!("/proc/{pid}/{entry}").into()
}

/// Fails with `Unsupported` without `/proc`.
#[cfg_attr(on_demand, inline)]
fn shared_mappings(pid: u32) -> io::Result<Vec<SharedMapping>> {
    let mut maps = fs::read(proc_path(pid, "maps")).map_err(|error| {
        let missing = || io::Error::new(io::ErrorKind::Unsupported, "/proc is missing; mount it");
        if Path::new("/proc/self").is_symlink() { error } else { missing() }
    })?;
    if maps.is_empty() {
        // Once the main thread has exited, only the other threads show the mappings.
        let threads = fs::read_dir(proc_path(pid, "task")).into_iter().flatten().flatten();
        let mut of_threads = threads.filter_map(|thread| fs::read(thread.path().join("maps")).ok());
        maps = of_threads.find(|maps| !maps.is_empty()).unwrap_or_default();
    }
    let mut mappings: Vec<_> =
        maps.split(|&byte| byte == b'\n').filter_map(parse_mapping).collect();
    mappings.sort_by_key(|mapping| mapping.inode);
    mappings.dedup_by_key(|mapping| mapping.inode);
    Ok(mappings)
}

/// A line has addresses, permissions, offset, device, inode and, after padding, the path.
#[cfg_attr(on_demand, inline)]
fn parse_mapping(line: &[u8]) -> Option<SharedMapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = std::str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    fields.next().filter(|&permissions| permissions == b"rw-s")?;
    let inode = std::str::from_utf8(fields.nth(2)?).ok()?.parse().ok()?;
    let path = OsStr::from_bytes(fields.next()?.trim_ascii_start()).into();
    let addresses = format!("{}-{}", start.trim_start_matches('0'), end.trim_start_matches('0'));
    Some(SharedMapping { inode, addresses, path })
}

/// Whether the process has the file mapped for writing. `None` if that cannot be seen.
#[cfg_attr(on_demand, inline)]
pub(super) fn has_mapped(pid: u32, file: FileId) -> Option<bool> {
    Some(shared_mappings(pid).ok()?.iter().any(|mapping| mapping.inode == file.inode))
}

/// Paths through which this process can open the ring files that `pid` writes. Fails with `Other`,
/// and the reason, if its only files were removed and cannot be reached; and with `Unsupported`
/// without `/proc`.
#[cfg_attr(on_demand, inline)]
pub(crate) fn ring_files(pid: u32) -> io::Result<Vec<PathBuf>> {
    let mut mappings = shared_mappings(pid)?;
    mappings.retain(SharedMapping::is_ring_file);
    let mut paths: Vec<_> = mappings.iter().filter_map(|mapping| locate(pid, mapping)).collect();
    if paths.is_empty() && mappings.iter().any(SharedMapping::is_removed) {
        return Err(io::Error::other(
            "its ring file was removed, as systemd's RemoveIPC does at logout, and it keeps no \
             descriptor for the file; run as root, or restart the program",
        ));
    }
    paths.sort();
    Ok(paths)
}

/// Paths through which to open the ring files that running processes write, but that were removed
/// from a folder that `is_wanted` selects.
pub(crate) fn removed_ring_files(is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for pid in all_pids() {
        let mut mappings = shared_mappings(pid).unwrap_or_default();
        mappings.retain(|mapping| mapping.is_removed() && mapping.is_ring_file());
        mappings.retain(|mapping| mapping.path.parent().is_some_and(is_wanted));
        paths.extend(mappings.iter().filter_map(|mapping| locate(pid, mapping)));
    }
    paths
}

/// The pid in our namespace of the process that has `file` mapped, and is `own_pid` in its own.
/// Here that number may belong to any process.
pub(crate) fn writer_of(file: FileId, own_pid: u32) -> io::Result<u32> {
    let is_known_as = |pid: &u32| {
        let status = fs::read(proc_path(*pid, "status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        ids.and_then(|ids| ids.split_whitespace().last()?.parse().ok()).unwrap_or(*pid) == own_pid
    };
    let mut failure = io::Error::other(
        "it is in a pid namespace that cannot be seen from here; run rte there, or on the host",
    );
    for pid in [own_pid].into_iter().chain(all_pids()).filter(is_known_as) {
        match shared_mappings(pid) {
            Ok(mappings) => {
                let mut same = mappings.iter().filter(|mapping| mapping.inode == file.inode);
                // Inodes repeat across file systems, and so do pids across containers.
                let device = |path| fs::metadata(path).map(|found| found.dev()).ok();
                let is_other = |mapping| {
                    locate(pid, mapping).and_then(device).is_some_and(|found| found != file.device)
                };
                if same.any(|mapping| mapping.is_ring_file() && !is_other(mapping)) {
                    return Ok(pid);
                }
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => failure = error,
            Err(error) if error.kind() == io::ErrorKind::Unsupported => return Err(error),
            Err(_) => {}
        }
    }
    Err(failure)
}

fn all_pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg_attr(on_demand, inline)]
fn locate(pid: u32, mapping: &SharedMapping) -> Option<PathBuf> {
    let folder = mapping.path.parent()?;
    let in_its_root = proc_path(pid, "root").join(folder.strip_prefix("/").ok()?);
    let is_the_file =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.ino() == mapping.inode);
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let entry_of = |folder: &Path| {
        let named = mapping.path.file_name().map(|name| folder.join(name));
        named.into_iter().chain(entries(folder).map(|entry| entry.path())).find(is_the_file)
    };
    // A socket or another file system's file may have the same inode, so compare the target too.
    let descriptor = || {
        let mut links = entries(&proc_path(pid, "fd")).map(|entry| entry.path());
        let is_same_name = |target: PathBuf| target.file_name() == mapping.path.file_name();
        links.find(|link| fs::read_link(link).is_ok_and(is_same_name) && is_the_file(link))
    };
    // OCaml closes its descriptor. Only a privileged process may follow this link.
    let mapped = || Some(proc_path(pid, "map_files").join(&mapping.addresses)).filter(is_the_file);
    // Inodes repeat across file systems, so use our own path only if it is the same folder.
    let identity = |folder: &Path| fs::metadata(folder).ok().map(|info| (info.dev(), info.ino()));
    let is_shared = identity(&in_its_root).is_none_or(|theirs| Some(theirs) == identity(folder));
    entry_of(if is_shared { folder } else { &in_its_root }).or_else(descriptor).or_else(mapped)
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn program(pid: u32) -> Option<String> {
    let name = fs::read(proc_path(pid, "comm")).ok()?;
    Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
}

/// Whether the process has exited but has not been reaped yet.
#[cfg_attr(on_demand, inline)]
pub(super) fn is_zombie(pid: u32) -> bool {
    let Ok(stat) = fs::read(proc_path(pid, "stat")) else { return has_exited(pid) };
    // The state follows the name, which is in parentheses and may itself contain parentheses.
    stat.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" Z"))
}

/// Asks without `/proc`: a descriptor for a process is readable once that has exited. Before
/// Linux 5.3 there is no such descriptor, and the answer is always no.
#[cfg(target_os = "linux")]
#[cfg_attr(on_demand, inline)]
fn has_exited(pid: u32) -> bool {
    // SAFETY: the new descriptor has no other owner, and `process` is valid for writes.
    unsafe {
        let fd @ 0.. = libc::syscall(libc::SYS_pidfd_open, pid, 0) as i32 else { return false };
        let mut process = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let is_readable = libc::poll(&raw mut process, 1, 0) == 1;
        libc::close(fd);
        is_readable
    }
}

#[cfg(not(target_os = "linux"))]
fn has_exited(_pid: u32) -> bool {
    false
}
