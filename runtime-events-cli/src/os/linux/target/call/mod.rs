//! Tells what a blocked thread is blocked in: the system call, and what it acts on where that is
//! certain. `describe_call` has the words for each kind.

mod futex;
mod sockets;
mod unix_peer;

use std::fs;
use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeFrame};
use syscalls::Sysno;

use super::maps::Maps;
use super::proc::{self, Task};
pub(super) use sockets::Sockets;

/// The calls whose first argument is the descriptor that they wait for.
const ON_DESCRIPTOR: &str = "accept accept4 connect fallocate fcntl fdatasync flock fsync ftruncate \
    getdents64 ioctl pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readv recvfrom recvmmsg \
    recvmsg sendmmsg sendmsg sendto sync_file_range write writev";
/// Those whose second argument is a path.
const ON_PATH_AT: &str = "faccessat faccessat2 mkdirat newfstatat openat openat2 statx unlinkat";
const ON_PATH: &str = "access lstat mkdir open stat unlink";

/// A kind and a target.
type Object = (&'static str, String);

/// The line of `/proc/PID/task/TID/syscall` for a thread that is not running.
#[derive(PartialEq, Eq)]
pub(super) struct Blocked {
    /// `None` outside a system call.
    pub(super) number: Option<usize>,
    arguments: [u64; 6],
    pub(super) sp: u64,
    pub(super) ip: u64,
}

impl Blocked {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (number, rest) = line.split_once(' ')?;
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let mut words = rest.rsplit(' ').map(hex);
        let (ip, sp) = (words.next()??, words.next()??);
        let mut arguments = [0; 6];
        for (argument, word) in arguments.iter_mut().rev().zip(words) {
            *argument = word?;
        }
        Some(Self { number: number.parse().ok(), arguments, sp, ip })
    }
}

/// `state` is the thread's letter in `ps`, and `frames` its stack.
pub(super) fn describe(
    task: Task,
    state: char,
    blocked: &Blocked,
    frames: &[Arc<NativeFrame>],
    maps: &Maps,
    sockets: &mut Sockets,
) -> BlockedCall {
    // A stopped thread still shows the call that it was in, though it no longer waits for that.
    let Some(number) = blocked.number.filter(|_| !is_stopped(state)) else {
        return outside_call(task, state);
    };
    let name =
        Sysno::new(number).map_or_else(|| format!("syscall {number}"), |call| call.name().into());
    let is_among = |names: &str| names.split(' ').any(|other| other == name);
    let [first, second, ..] = blocked.arguments;
    let object = match name.as_str() {
        "futex" => futex::object(blocked.arguments, frames, maps),
        "connect" => sockets::destination(task, second, blocked.arguments[2]),
        "poll" | "ppoll" if second as u32 == 1 => {
            let mut descriptor_bytes = [0; 4];
            let polled = task
                .memory(first, &mut descriptor_bytes)
                .ok()
                .and_then(|bytes| bytes.try_into().ok());
            polled.and_then(|bytes| descriptor(task, i32::from_le_bytes(bytes), sockets))
        }
        "wait4" => Some(child(task, first as i32)),
        "waitid" if first as libc::idtype_t == libc::P_PID => Some(child(task, second as i32)),
        "waitid" => Some(("child", String::new())),
        _ if is_among(ON_DESCRIPTOR) => descriptor(task, first as i32, sockets),
        _ if is_among(ON_PATH_AT) => path(task, second),
        _ if is_among(ON_PATH) => path(task, first),
        _ => None,
    };
    let (kind, target) = object.unwrap_or_default();
    BlockedCall { name, kind: kind.into(), target }
}

/// What is shown of a thread whose system call is not.
pub(super) fn without_rights(task: Task, state: char) -> BlockedCall {
    let (kind, target) = match kernel_function(task) {
        _ if is_stopped(state) => ("stop", String::new()),
        Some(function) => ("kernel function", function),
        None => ("", String::new()),
    };
    BlockedCall { name: String::new(), kind: kind.into(), target }
}

fn is_stopped(state: char) -> bool {
    matches!(state, 'T' | 't')
}

/// Nearly always a page fault, but the thread may also be frozen, or dumping core.
fn outside_call(task: Task, state: char) -> BlockedCall {
    let is_fault = |function: String| {
        ["fault", "folio", "swap", "page"].iter().any(|word| function.contains(word))
    };
    let kind = match state {
        _ if is_stopped(state) => "stop",
        _ if kernel_function(task).is_some_and(is_fault) => "page fault",
        _ => "no call",
    };
    BlockedCall { kind: kind.into(), ..BlockedCall::default() }
}

fn kernel_function(task: Task) -> Option<String> {
    let function = task.read("wchan").ok()?;
    let function = function.trim().split('.').next()?;
    (!matches!(function, "" | "0")).then(|| function.into())
}

fn descriptor(task: Task, number: i32, sockets: &mut Sockets) -> Option<Object> {
    let link = task.path(&format!("fd/{number}"));
    let target = fs::read_link(&link).ok()?.to_string_lossy().into_owned();
    if let Some(inode) = target.strip_prefix("socket:[") {
        return Some(sockets.describe(task, &link, inode.strip_suffix(']')?.parse().ok()?));
    }
    let kind = match target.as_str() {
        "anon_inode:[eventfd]" => "eventfd",
        "anon_inode:[timerfd]" => "timer",
        "anon_inode:[signalfd]" => "signalfd",
        "anon_inode:inotify" => "file watch",
        "anon_inode:[pidfd]" => "process",
        _ if target.starts_with("pipe:[") => "pipe",
        _ if target.starts_with('/') => return Some((kind_of_file(&link, &target), target)),
        _ => return None,
    };
    Some((kind, String::new()))
}

fn kind_of_file(link: &str, path: &str) -> &'static str {
    let is_terminal = ["/dev/pts/", "/dev/tty", "/dev/ptmx", "/dev/console"];
    match proc::file_type(link) {
        Some(libc::S_IFIFO) => "pipe",
        Some(libc::S_IFDIR) => "folder",
        Some(libc::S_IFCHR) if is_terminal.iter().any(|start| path.starts_with(start)) => {
            "terminal"
        }
        Some(libc::S_IFCHR | libc::S_IFBLK) => "device",
        _ => "file",
    }
}

fn path(task: Task, address: u64) -> Option<Object> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    let path =
        std::ffi::CStr::from_bytes_until_nul(task.memory(address, &mut buffer).ok()?).ok()?;
    (!path.is_empty()).then(|| ("file", path.to_string_lossy().into()))
}

/// `pid` is in the thread's own namespace, and stands for several children unless it is positive.
fn child(task: Task, pid: i32) -> Object {
    if pid <= 0 {
        return ("child", String::new());
    }
    // In another namespace, that number is some other process to us.
    let status = Task { pid: pid as u32, tid: pid as u32 }.read("status").unwrap_or_default();
    let is_child = proc::field(&status, "PPid") == Some(&task.pid.to_string())
        && proc::field(&status, "NSpid") == Some(&pid.to_string());
    match proc::field(&status, "Name").filter(|_| is_child) {
        Some(name) => ("child", format!("{pid} ({name})")),
        None => ("child", pid.to_string()),
    }
}
