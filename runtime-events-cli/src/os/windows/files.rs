//! Properties of files.

use std::path::{Component, Path, PathBuf, Prefix};
use std::{fs, io};

/// No path leads to a removed file.
pub fn is_removed(_path: &Path) -> bool {
    false
}

/// The absolute path without links, as a user would write it: `C:\rings`, not `\\?\C:\rings`.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(path)?;
    let plain = real.to_str().and_then(|text| text.strip_prefix(r"\\?\")).map(PathBuf::from);
    Ok(plain.filter(|_| matches!(prefix_of(&real), Some(Prefix::VerbatimDisk(_)))).unwrap_or(real))
}

/// Whether `path` names a device or a pipe, such as `NUL` or `\\.\pipe\out`. These have no
/// metadata, and to ask for a pipe's would use up a connection.
pub fn is_device_name(path: &Path) -> bool {
    std::path::absolute(path).is_ok_and(|full| match prefix_of(&full) {
        Some(Prefix::DeviceNS(device)) => !device.as_encoded_bytes().ends_with(b":"),
        _ => false,
    })
}

fn prefix_of(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_and_pipes_are_told_from_files() {
        for (path, is_device) in
            [("nul", true), (r"\\.\pipe\out", true), ("null", false), (r"\\.\C:\run.rte", false)]
        {
            assert_eq!(is_device_name(path.as_ref()), is_device, "{path}");
        }
    }

    #[test]
    fn a_real_path_starts_with_its_drive() {
        let folder = tempfile::tempdir().unwrap();
        let real = real_path(folder.path()).unwrap();
        assert!(matches!(prefix_of(&real), Some(Prefix::Disk(_))) && real.is_dir(), "{real:?}");
    }
}
