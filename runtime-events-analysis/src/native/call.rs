//! Puts what a thread is blocked in into words.

/// Completes "blocked": "in `read` on a socket to 10.0.0.7:5432". Empty if nothing is known.
pub fn describe_call(name: &str, kind: &str, target: &str) -> String {
    match (name, kind) {
        (_, "stop") => "by a stop signal or a debugger".into(),
        (_, "page fault") => "in a page fault".into(),
        (_, "no call") => "in the kernel, outside any system call".into(),
        ("", "kernel function") => format!("in the kernel's `{target}`"),
        ("", _) => String::new(),
        // The kernel no longer shows which call it was.
        ("restart_syscall", _) => {
            "in a sleep or timed wait that was interrupted and resumed".into()
        }
        _ => format!("in `{name}`{}", describe_object(kind, target)),
    }
}

fn describe_object(kind: &str, target: &str) -> String {
    match (kind, target) {
        ("", _) => String::new(),
        ("child", "") => " for a child process".into(),
        ("child", _) => format!(" for the child process {target}"),
        ("thread", _) => " for another thread to end".into(),
        ("eventfd", _) => " on an eventfd".into(),
        (_, "") => format!(" on a {kind}"),
        ("socket", _) => format!(" on a socket to {target}"),
        ("listening socket", _) => format!(" on a socket that listens on {target}"),
        ("local socket", _) => format!(" on a socket at {target}"),
        ("lock" | "condition variable" | "static", _) => format!(" on the {kind} `{target}`"),
        _ => format!(" on the {kind} {target}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_completes_the_sentence() {
        for (name, kind, target, words) in [
            ("", "", "", ""),
            ("read", "pipe", "", "in `read` on a pipe"),
            ("read", "socket", "10.0.0.7:5432", "in `read` on a socket to 10.0.0.7:5432"),
            ("flock", "file", "/run/a.lock", "in `flock` on the file /run/a.lock"),
            ("futex", "lock", "app::DB", "in `futex` on the lock `app::DB`"),
            ("wait4", "child", "71 (git)", "in `wait4` for the child process 71 (git)"),
            ("", "kernel function", "pipe_read", "in the kernel's `pipe_read`"),
            ("", "stop", "", "by a stop signal or a debugger"),
        ] {
            assert_eq!(describe_call(name, kind, target), words);
        }
    }
}
