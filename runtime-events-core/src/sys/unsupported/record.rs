//! Platforms that cannot record. Probes are compiled away there and `start` fails early, so these
//! stubs only let the same code compile.

use std::convert::Infallible;
use std::fs::File;
use std::ops::Range;
use std::{fmt, io};

use crate::format::ring::ThreadName;
use crate::sys::{Callback, Exit, Mapping, OwnedFile, ProcessHooks, Zeroed};

pub(crate) const HOME_VARIABLE: &str = "HOME";
pub(crate) const DO_THREADS_RUN_AT_EXIT: bool = true;

stubs! { Err(io::ErrorKind::Unsupported.into());
    pub(crate) fn is_locked(&File) -> io::Result<bool>;
    pub(crate) fn reopen(&File) -> io::Result<File>;
    pub(crate) fn leak_bytes(&[u8]) -> io::Result<&'static [u8]>;
    pub(crate) fn leak<T>(T) -> io::Result<&'static T>;
}

stubs! { Default::default();
    pub fn monotonic_ns() -> u64;
    pub(crate) fn time_namespace_offset_ns(&str) -> Option<i64>;
    pub(crate) fn ticks() -> u64;
    pub(crate) fn is_counter_trusted() -> bool;
    pub(crate) fn thread_usage() -> Option<(u64, Option<[u64; 2]>)>;
    pub(crate) fn parent_pid() -> u32;
    pub(crate) fn pid_namespace() -> u64;
    pub(crate) fn thread_id() -> u32;
    pub(crate) fn thread_name() -> ThreadName;
    pub(crate) fn program_name() -> &'static [u8];
    pub(crate) fn host_name(&mut [u8; 256]) -> &'static [u8];
    pub(crate) fn size_limits() -> [u64; 2];
    pub(crate) fn print_error(&str);
    pub(crate) fn with_scratch<T>(usize, T, &mut dyn FnMut(&mut [T]));
}

#[cfg(unix)]
pub(crate) fn user_id() -> u32 {
    0
}

pub(crate) fn leak_zeroed<T: Zeroed>(_: usize) -> io::Result<&'static [T]> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn uncancelled<R>(action: impl FnOnce() -> R) -> R {
    action()
}

pub(crate) fn with_variables<const N: usize, R>(
    _: [&str; N],
    read: impl FnOnce([Option<&[u8]>; N]) -> R,
) -> R {
    read([None; N])
}

pub(crate) fn call_at_thread_exit<C: Callback>() {
    let _ = C::call;
}

pub(crate) fn install_process_hooks<H: ProcessHooks>() {
    let _ =
        (H::at_exit, Exit::Process, Exit::Unload, H::after_fork_in_parent, H::after_fork_in_child);
}

pub(crate) fn write_error(out: &mut fmt::Formatter<'_>, error: &io::Error) -> fmt::Result {
    write!(out, "{error}")
}

#[doc(hidden)]
#[macro_export]
macro_rules! __add_to_link_section {
    ($value:path: $type:ty) => {};
}

/// # Safety
///
/// Always safe. The function is `unsafe` only to match the other platforms.
pub(crate) unsafe fn link_section<T>() -> &'static [Option<&'static T>] {
    &[]
}

pub(crate) struct SavedOsError;

impl SavedOsError {
    pub(crate) fn new() -> Self {
        Self
    }
}

/// Defines methods of an uninhabited type.
macro_rules! unreachable_methods {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        $(pub(crate) fn $name(&self, $(_: $argument),*) $(-> $result)? { match self.0 {} })*
    };
}

#[derive(Clone, Copy)]
pub(crate) struct FolderPath(Infallible);

impl FolderPath {
    pub(crate) fn new(_: &[u8]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    unreachable_methods! {
        fn as_bytes() -> &'static [u8];
        fn as_path() -> &'static std::path::Path;
        fn create_all() -> io::Result<()>;
    }
}

pub(crate) struct Folder(Infallible);

impl Folder {
    pub(crate) fn open(_: FolderPath, _: bool) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    unreachable_methods! {
        fn is_private() -> bool;
        fn is_unlocked() -> bool;
        fn capacity() -> Option<u64>;
        fn create_file(&str) -> io::Result<File>;
        fn open_file(&str) -> io::Result<File>;
        fn remove(&str);
        fn rename(&str, &str) -> io::Result<()>;
        fn owned_file(&str) -> Option<OwnedFile>;
        fn while_locked(&str, &OwnedFile, impl FnOnce());
        fn for_each_name(impl FnMut(&str));
    }
}

pub(crate) struct LockedFile(Infallible);

impl LockedFile {
    pub(crate) fn new(_: File) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    unreachable_methods! {
        fn is(&File) -> bool;
        fn get() -> Option<&File>;
        fn reserve(&Mapping, Range<usize>) -> io::Result<()>;
        fn disown(&Mapping, [Range<usize>; 2]);
    }
}
