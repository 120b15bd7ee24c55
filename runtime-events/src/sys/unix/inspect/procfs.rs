//! Finds a process's ring files through `/proc`, in whatever mount or pid namespace it lives.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::format::file::EXTENSION;

/// A file that a process has mapped shared and writable, as producers do and readers do not.
pub(super) struct SharedMapping {
    pub(super) inode: u64,
    /// The path as the process sees it, followed by ` (deleted)` if the file was removed.
    path: PathBuf,
}

fn proc_path(pid: u32, entry: &str) -> PathBuf {
    format!("/proc/{pid}/{entry}").into()
}

pub(super) fn shared_mappings(pid: u32) -> io::Result<Vec<SharedMapping>> {
    let maps = fs::read(proc_path(pid, "maps"))?;
    let mut mappings: Vec<_> =
        maps.split(|&byte| byte == b'\n').filter_map(parse_mapping).collect();
    mappings.sort_by_key(|mapping| mapping.inode);
    mappings.dedup_by_key(|mapping| mapping.inode);
    Ok(mappings)
}

/// A line has addresses, permissions, offset, device, inode and, after padding, the path.
fn parse_mapping(line: &[u8]) -> Option<SharedMapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    fields.nth(1).filter(|&permissions| permissions == b"rw-s")?;
    let inode = std::str::from_utf8(fields.nth(2)?).ok()?.parse().ok()?;
    let path = OsStr::from_bytes(fields.next()?.trim_ascii_start()).into();
    Some(SharedMapping { inode, path })
}

/// Paths through which this process can open the ring files that `pid` writes.
pub(crate) fn ring_files(pid: u32) -> io::Result<Vec<PathBuf>> {
    let mappings = shared_mappings(pid)?;
    let mut paths: Vec<_> = mappings.iter().filter_map(|mapping| locate(pid, mapping)).collect();
    paths.sort();
    Ok(paths)
}

fn locate(pid: u32, mapping: &SharedMapping) -> Option<PathBuf> {
    // A file may have been mapped under a temporary name, and may have been removed since.
    mapping.path.file_name()?.to_string_lossy().find(&format!(".{EXTENSION}"))?;
    let folder = mapping.path.parent()?;
    let in_its_root = proc_path(pid, "root").join(folder.strip_prefix("/").ok()?);
    let is_the_file =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.ino() == mapping.inode);
    let entry_of = |folder: &Path| {
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).find(is_the_file)
    };
    // Inodes repeat across file systems, so use our own path only if it is the same folder.
    let identity = |folder: &Path| fs::metadata(folder).ok().map(|info| (info.dev(), info.ino()));
    let is_shared = identity(&in_its_root).is_none_or(|theirs| Some(theirs) == identity(folder));
    entry_of(if is_shared { folder } else { &in_its_root })
        .or_else(|| entry_of(&proc_path(pid, "fd")))
}

pub(crate) fn program(pid: u32) -> Option<String> {
    let name = fs::read(proc_path(pid, "comm")).ok()?;
    Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
}

/// Whether the process has exited but has not been reaped yet.
pub(super) fn is_zombie(pid: u32) -> bool {
    // The state follows the name, which is in parentheses and may itself contain parentheses.
    fs::read(proc_path(pid, "stat")).is_ok_and(|stat| {
        stat.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" Z"))
    })
}
