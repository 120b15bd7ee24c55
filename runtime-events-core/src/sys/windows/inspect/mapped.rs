//! Finds a process's ring files among the files that it has mapped.

use std::fs::{self, File};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::{io, mem, ptr};

use windows_sys::Win32::Storage::FileSystem::QueryDosDeviceW;
use windows_sys::Win32::System::Memory::{
    MEM_MAPPED, MEMORY_BASIC_INFORMATION, PAGE_READWRITE, VirtualQueryEx,
};
use windows_sys::Win32::System::ProcessStatus::K32GetMappedFileNameW;
use windows_sys::Win32::System::Threading::{PROCESS_QUERY_INFORMATION, PROCESS_VM_READ};

use super::process::{is_running, open_process};
use crate::format::file::{EXTENSION, pid_in_name};
use crate::sys::FileId;
use crate::sys::windows::record::is_locked;
use crate::sys::windows::wide::WideText;

/// The device paths, such as `\Device\HarddiskVolume3\rings\4.events`, of the files that a process
/// has mapped for writing, as producers do and readers do not.
#[cfg_attr(on_demand, inline)]
fn writable_mappings(process: &OwnedHandle) -> Vec<String> {
    let (process, mut address, mut paths) = (process.as_raw_handle(), ptr::null(), Vec::new());
    // SAFETY: zeros are a valid region, and each buffer has the size given. The addresses are only
    // passed back to Windows.
    unsafe {
        let mut region: MEMORY_BASIC_INFORMATION = mem::zeroed();
        while VirtualQueryEx(process, address, &raw mut region, size_of_val(&region)) != 0 {
            let is_first = region.BaseAddress == region.AllocationBase;
            if is_first && region.Type == MEM_MAPPED && region.Protect == PAGE_READWRITE {
                let path = |buffer, size| K32GetMappedFileNameW(process, address, buffer, size);
                paths.extend(WideText::filled_by(path).map(|path| path.to_string()));
            }
            address = region.BaseAddress.wrapping_byte_add(region.RegionSize);
        }
    }
    paths
}

/// The same path, starting with its drive's letter. `None` if the device has none.
#[cfg_attr(on_demand, inline)]
fn with_drive_letter(device_path: &str) -> Option<PathBuf> {
    // Wine gives the drive's letter at once.
    if let Some(path) = device_path.strip_prefix(r"\??\") {
        return Some(path.into());
    }
    ('A'..='Z').find_map(|letter| {
        let drive = WideText::new(format_args!("{letter}:")).ok()?;
        // SAFETY: the name ends with a NUL, and the buffer has the size given.
        let query = |buffer, size| unsafe { QueryDosDeviceW(drive.as_ptr(), buffer, size) };
        let device = WideText::filled_by(query).ok()?.to_string();
        let rest = device_path.strip_prefix(&device).filter(|rest| rest.starts_with('\\'))?;
        Some(format!("{drive}{rest}").into())
    })
}

/// The paths of the ring files that `pid` writes.
#[cfg_attr(on_demand, inline)]
pub(crate) fn ring_files(pid: u32) -> io::Result<Vec<PathBuf>> {
    let process = open_process(pid, PROCESS_QUERY_INFORMATION | PROCESS_VM_READ)?;
    let mut paths = Vec::new();
    let mut mappings = writable_mappings(&process);
    mappings.retain(|path| path.contains(&format!(".{EXTENSION}")));
    for mapped in mappings.iter().filter_map(|path| with_drive_letter(path)) {
        // A mapping may go by the name that its file had at the time. OCaml takes no lock, but
        // does not rename its file either.
        let is_written = |path: &PathBuf| {
            path.file_name().and_then(|name| pid_in_name(name.to_str()?)) == Some(pid)
                && (*path == mapped
                    || File::open(path).and_then(|file| is_locked(&file)).unwrap_or(false))
        };
        let entries = mapped.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        paths.extend(entries.map(|entry| entry.path()).filter(is_written));
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Whether the process is running and has the file mapped for writing, or we cannot check that.
#[cfg_attr(on_demand, inline)]
pub(crate) fn may_write(pid: u32, file: Option<FileId>) -> bool {
    let has_mapped =
        |file| Some(ring_files(pid).ok()?.iter().any(|path| FileId::at(path) == Some(file)));
    is_running(pid) && file.and_then(has_mapped).unwrap_or(true)
}

/// The pid of the process that writes `file`. Windows has no pid namespaces.
pub(crate) fn writer_of(_file: FileId, own_pid: u32) -> io::Result<u32> {
    Ok(own_pid)
}

/// Windows has no path that leads to a removed file.
pub(crate) fn removed_ring_files(_is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    Vec::new()
}
