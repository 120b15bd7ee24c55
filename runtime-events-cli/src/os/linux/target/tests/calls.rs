use super::*;

/// `*` stands for the detail that the thread printed.
const WAITS: &[(&str, &str, &str, &str)] = &[
    ("sleep", "clock_nanosleep", "", ""),
    ("lock", "futex", "lock", "program::ACCOUNTS"),
    ("condvar", "futex", "condition variable", "program::HAS_WORK"),
    ("park", "futex", "", ""),
    ("channel", "futex", "channel", ""),
    ("join", "futex", "thread", ""),
    ("pipe", "read", "pipe", ""),
    ("tcp", "recvfrom", "socket", "*"),
    ("accept", "accept4", "listening socket", "*"),
    ("udp", "recvfrom", "socket", "*"),
    ("unix", "recvfrom", "socket", "*"),
    ("unix_server", "recvfrom", "local socket", "*"),
    ("flock", "flock", "file", "*"),
    ("child", "wait4", "child", "*"),
];

fn each_wait_has_its_call_and_its_whole_stack(flags: &[&str]) {
    let (mut subject, folder) = (Subject::start(&program(flags)), tempfile::tempdir().unwrap());
    for &(wait, name, kind, target) in WAITS {
        let waiter = subject.block(&format!("{wait} {}", folder.path().join(wait).display()));
        assert_complete(&waiter.stack, &[]);
        let target = target.replace('*', &waiter.detail);
        let expected = BlockedCall { name: name.into(), kind: kind.into(), target };
        assert_eq!(*waiter.call, expected, "{wait}: {:#?}", functions(&waiter.stack));
        assert_eq!(&*subject.target.thread(waiter.tid).unwrap().name, wait);
    }
    let main = subject.once_blocked(subject.pid());
    assert_eq!(own_functions(&main.stack), ["program::main"]);
    assert_eq!(
        (main.stack.end, functions(&main.stack).pop()),
        (StackEnd::Complete, Some("_start"))
    );
    assert!(subject.target.refusal().is_none());
    assert_eq!(subject.target.take_notes(), [""; 0]);
}

#[test]
fn in_a_release_build() {
    each_wait_has_its_call_and_its_whole_stack(RELEASE);
}

#[test]
fn in_a_debug_build() {
    each_wait_has_its_call_and_its_whole_stack(DEBUG);
}

#[test]
fn in_a_build_with_frame_pointers_and_a_fixed_address() {
    let flags =
        ["-Cforce-frame-pointers", "-Crelocation-model=static", "-Csymbol-mangling-version=v0"];
    each_wait_has_its_call_and_its_whole_stack(&[RELEASE, &flags].concat());
}

#[test]
fn a_stopped_thread_is_not_said_to_be_in_its_call() {
    let mut subject = Subject::start(&program(RELEASE));
    let (tid, pid) = (subject.block("sleep").tid, subject.pid() as libc::pid_t);
    let mut after_signal = |signal, state| {
        // SAFETY: the call takes no pointers, and the process is our child.
        assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
        wait_for(|| (subject.target.threads.task(tid).state().unwrap() == state).then_some(()));
        wait_for(|| match subject.look(tid) {
            Look::Blocked { call, stack, .. } => Some((call, stack)),
            _ => None,
        })
    };
    let (call, stack) = after_signal(libc::SIGSTOP, 'T');
    assert_eq!((call.name.as_str(), call.kind.as_str()), ("", "stop"));
    assert_complete(&stack, &[]);
    let (call, stack) = after_signal(libc::SIGCONT, 'S');
    assert!(["restart_syscall", "clock_nanosleep"].contains(&call.name.as_str()), "{call:?}");
    assert_complete(&stack, &[]);
}
