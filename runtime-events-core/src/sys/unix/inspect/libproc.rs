//! Inspects a process on macOS, which has `libproc` in place of `/proc`. The layouts and numbers
//! that the `libc` crate lacks are from XNU's `proc_info.h` and `proc_info_private.h`.

use std::ffi::{CStr, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io, mem};

use super::is_ring_file;
use crate::format::file::EXTENSION;
use crate::sys::FileId;

/// Describes the first mapping of a file at or after an address. `PROC_PIDREGIONPATHINFO` would
/// also count the mapping's pages, of which a ring file has millions.
const PROC_PIDREGIONPATHINFO2: c_int = 22;

/// XNU's `proc_regionwithpathinfo`.
#[repr(C)]
struct Region {
    protection: c_int,
    _statistics: [u32; 19],
    address: u64,
    bytes: u64,
    file: libc::vnode_info,
    path: [u8; libc::PATH_MAX as usize],
}

const _: () = assert!(size_of::<Region>() == 1272);

/// # Safety
///
/// `T` must be the structure of integers that `flavor` fills in.
unsafe fn query<T>(pid: u32, flavor: c_int, argument: u64) -> io::Result<T> {
    // SAFETY: zeros are a valid `T`, which is valid for writes of the size given.
    unsafe {
        let (mut info, size) = (mem::zeroed::<T>(), size_of::<T>() as c_int);
        let filled =
            libc::proc_pidinfo(pid as c_int, flavor, argument, (&raw mut info).cast(), size);
        if filled > 0 { Ok(info) } else { Err(io::Error::last_os_error()) }
    }
}

/// The inode and the present path of each file that the process has mapped for writing.
#[cfg_attr(on_demand, inline)]
fn writable_files(pid: u32) -> io::Result<Vec<(u64, PathBuf)>> {
    let (mut files, mut address) = (Vec::new(), 0);
    loop {
        // SAFETY: this flavor fills in a `Region`.
        let region: Region = match unsafe { query(pid, PROC_PIDREGIONPATHINFO2, address) } {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => break,
            region => region?,
        };
        if region.protection & libc::PROT_WRITE != 0 {
            let path = CStr::from_bytes_until_nul(&region.path).unwrap_or_default();
            files.push((region.file.vi_stat.vst_ino, OsStr::from_bytes(path.to_bytes()).into()));
        }
        address = region.address.saturating_add(region.bytes).max(address + 1);
    }
    // The kernel splits a large mapping into several regions.
    files.sort();
    files.dedup();
    Ok(files)
}

/// Whether the process has the file mapped for writing. `None` if that cannot be seen.
#[cfg_attr(on_demand, inline)]
pub(super) fn has_mapped(pid: u32, file: FileId) -> Option<bool> {
    Some(writable_files(pid).ok()?.iter().any(|&(inode, _)| inode == file.inode))
}

/// The paths of the ring files that `pid` writes. Fails with `Other`, and the reason, if its only
/// files were removed.
#[cfg_attr(on_demand, inline)]
pub(crate) fn ring_files(pid: u32) -> io::Result<Vec<PathBuf>> {
    let mut files = writable_files(pid)?;
    files.retain(|(_, path)| is_ring_file(path));
    let (present, removed): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|(inode, path)| fs::metadata(path).is_ok_and(|file| file.ino() == *inode));
    // A file that is being created is renamed, but not removed.
    let is_complete = |(_, path): &(u64, PathBuf)| path.extension() == Some(EXTENSION.as_ref());
    if present.is_empty() && removed.iter().any(is_complete) {
        return Err(io::Error::other(
            "its ring file was removed, and macOS cannot open a removed file; restart the program, \
             with RUNTIME_EVENTS_DIR outside /tmp if it runs for days",
        ));
    }
    let mut paths: Vec<_> = present.into_iter().map(|(_, path)| path).collect();
    paths.sort();
    Ok(paths)
}

/// None: macOS has no path that leads to a removed file.
#[cfg_attr(on_demand, inline)]
pub(crate) fn removed_ring_files(_is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    Vec::new()
}

/// macOS has no pid namespaces, so a process's own pid is also ours for it.
#[cfg_attr(on_demand, inline)]
pub(crate) fn writer_of(_file: FileId, own_pid: u32) -> io::Result<u32> {
    Ok(own_pid)
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn program(pid: u32) -> Option<String> {
    let mut name = [0_u8; 64];
    // SAFETY: the buffer is valid for the length given.
    let len = unsafe { libc::proc_name(pid as c_int, name.as_mut_ptr().cast(), name.len() as u32) };
    let name = name.get(..usize::try_from(len).ok()?).filter(|name| !name.is_empty())?;
    Some(String::from_utf8_lossy(name).into_owned())
}

/// Whether a process that `kill` finds has exited, and has not been reaped yet.
#[cfg_attr(on_demand, inline)]
pub(super) fn is_zombie(pid: u32) -> bool {
    // With the argument 0 the kernel skips zombies, and it does so before it checks permissions.
    // SAFETY: this flavor fills in a `proc_bsdinfo`.
    let info = unsafe { query::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO, 0) };
    info.is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
}
