//! Works out which right is missing when the kernel refuses, and the one change that grants it.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use super::perf::PerfRefusal;
use super::target::status_field;

/// What can stand between `rte` and a process.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Settings {
    perf_event_paranoid: i32,
    ptrace_scope: i32,
    /// Whether a seccomp filter applies to `rte`, as in most containers.
    has_seccomp: bool,
    is_root: bool,
    is_same_user: bool,
    is_dumpable: bool,
}

impl Settings {
    pub fn for_process(pid: u32) -> Self {
        let number = |path| fs::read_to_string(path).ok().and_then(|text| text.trim().parse().ok());
        let status = |process: &str, key: &str| {
            let text = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            status_field(&text, key)?.split_whitespace().next()?.parse::<u32>().ok()
        };
        let (our_user, its_user) = (status("self", "Uid"), status(&pid.to_string(), "Uid"));
        // The kernel shows the files of a process that is not dumpable as root's.
        let owner = fs::metadata(format!("/proc/{pid}/mem")).ok().map(|file| file.uid());
        Self {
            perf_event_paranoid: number("/proc/sys/kernel/perf_event_paranoid").unwrap_or(0),
            ptrace_scope: number("/proc/sys/kernel/yama/ptrace_scope").unwrap_or(0),
            has_seccomp: status("self", "Seccomp").is_some_and(|mode| mode != 0),
            is_root: our_user == Some(0),
            is_same_user: our_user == its_user,
            is_dumpable: owner == its_user,
        }
    }

    /// Why running threads cannot be sampled, then the remedy.
    pub fn explain_perf(self, refusal: &PerfRefusal) -> String {
        let error = match refusal {
            PerfRefusal::Perf(error) => error,
            PerfRefusal::Process(error) => return self.explain_process(error),
            PerfRefusal::LockedMemory => {
                return "other profilers have used up the memory that perf may lock; stop them, or \
                        raise `ulimit -l`"
                    .into();
            }
            PerfRefusal::Descriptors => {
                return "that takes a descriptor for each thread and CPU, and rte has too few; \
                        raise `ulimit -Hn`"
                    .into();
            }
        };
        // The kernel's own checks give EACCES, and a filter gives one of the other two.
        match (error.raw_os_error(), self.perf_event_paranoid) {
            (Some(libc::EPERM | libc::ENOSYS), _) if self.has_seccomp => {
                "a seccomp filter refuses perf, as a container's does; run rte on the host, or \
                 give the container CAP_PERFMON (`--cap-add PERFMON`)"
                    .into()
            }
            (Some(libc::EACCES | libc::EPERM), level @ 3..) => format!(
                "kernel.perf_event_paranoid is {level}; \
                 run `sudo sysctl kernel.perf_event_paranoid=2`"
            ),
            (Some(libc::EACCES | libc::EPERM), _) => {
                "a security module, such as SELinux, refuses perf; run rte where its policy allows that"
                    .into()
            }
            _ => format!("this system has no perf events ({error})"),
        }
    }

    /// Why the memory of blocked threads cannot be read, then the remedy.
    pub fn explain_memory(self, error: &io::Error) -> String {
        let is_otherwise_allowed = self.is_root || self.is_same_user && self.is_dumpable;
        match self.ptrace_scope {
            _ if error.kind() != io::ErrorKind::PermissionDenied => error.to_string(),
            3.. => {
                "kernel.yama.ptrace_scope is 3, which refuses even root; set it lower, and reboot"
                    .into()
            }
            scope @ 1.. if is_otherwise_allowed && !self.is_root => format!(
                "kernel.yama.ptrace_scope is {scope}; run rte with sudo, or run \
                 `sudo sysctl kernel.yama.ptrace_scope=0`"
            ),
            _ => self.explain_process(error),
        }
    }

    /// Why the process may not be inspected at all, then the remedy.
    pub fn explain_process(self, error: &io::Error) -> String {
        match () {
            () if error.kind() != io::ErrorKind::PermissionDenied => return error.to_string(),
            () if !self.is_root && !self.is_same_user => {
                "it belongs to another user; run rte as that user, or with sudo"
            }
            () if !self.is_root && !self.is_dumpable => {
                "it is not dumpable, as after a change of user or with file capabilities; run rte \
                 with sudo"
            }
            () if self.is_root || self.has_seccomp => {
                "rte lacks CAP_SYS_PTRACE, as in a container; run rte on the host, or give the \
                 container that capability (`--cap-add SYS_PTRACE`)"
            }
            () => "it has rights that rte lacks, or a security module refuses; run rte with sudo",
        }
        .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USER: Settings = Settings {
        perf_event_paranoid: 2,
        ptrace_scope: 0,
        has_seccomp: false,
        is_root: false,
        is_same_user: true,
        is_dumpable: true,
    };

    #[test]
    fn a_refusal_of_perf_names_the_setting_that_caused_it() {
        let ubuntu = Settings { perf_event_paranoid: 4, ..USER };
        for (settings, code, remedy) in [
            (ubuntu, libc::EACCES, "kernel.perf_event_paranoid=2"),
            (
                Settings { has_seccomp: true, ..ubuntu },
                libc::EACCES,
                "kernel.perf_event_paranoid=2",
            ),
            (Settings { has_seccomp: true, ..ubuntu }, libc::EPERM, "--cap-add PERFMON"),
            (USER, libc::EACCES, "SELinux"),
            (USER, libc::ENOSYS, "has no perf events"),
        ] {
            let advice =
                settings.explain_perf(&PerfRefusal::Perf(io::Error::from_raw_os_error(code)));
            assert!(advice.contains(remedy), "{settings:?}: {advice}");
        }
    }

    #[test]
    fn a_refusal_of_memory_names_the_setting_that_caused_it() {
        let yama = Settings { ptrace_scope: 1, ..USER };
        for (settings, remedy) in [
            (yama, "kernel.yama.ptrace_scope=0"),
            (Settings { ptrace_scope: 3, is_root: true, ..USER }, "reboot"),
            (Settings { is_same_user: false, ..yama }, "another user"),
            (Settings { is_dumpable: false, ..yama }, "not dumpable"),
            (Settings { is_root: true, ..yama }, "--cap-add SYS_PTRACE"),
            (Settings { has_seccomp: true, ..USER }, "--cap-add SYS_PTRACE"),
        ] {
            let advice = settings.explain_memory(&io::Error::from_raw_os_error(libc::EPERM));
            assert!(advice.contains(remedy), "{settings:?}: {advice}");
        }
    }
}
