use std::io::ErrorKind;

use super::*;

#[test]
fn a_look_tells_running_from_blocked_from_gone() {
    let mut subject = Subject::start(&program(RELEASE));
    let waiter = subject.block("sleep");
    let Look::Blocked { call, stack, .. } = subject.look(waiter.tid) else { panic!() };
    assert!(Arc::ptr_eq(&call, &waiter.call) && Arc::ptr_eq(&stack, &waiter.stack));

    let (ended, _) = subject.order("end");
    wait_for(|| matches!(subject.look(ended), Look::Gone).then_some(()));
    assert_eq!(subject.target.thread(ended).unwrap().own_tid, ended);
    let (spinning, _) = subject.order("spin");
    wait_for(|| matches!(subject.look(spinning), Look::Running).then_some(()));
    assert!(subject.target.refusal().is_none());

    let Subject { process, mut target, mut binaries, .. } = subject;
    let pid = process.0.id();
    drop(process);
    assert!(matches!(target.look(waiter.tid, &mut binaries), Look::Gone));
    assert_eq!(&*target.thread(waiter.tid).unwrap().name, "sleep");
    assert!(target.threads().is_empty() && Target::open(pid, &mut binaries).is_err());
}

#[test]
fn threads_are_read_after_the_main_one_has_exited() {
    let mut subject = Subject::start(&program(RELEASE));
    let (before, pid) = (subject.block("tcp"), subject.pid());
    subject.order("end_main");
    wait_for(|| (subject.target.threads.task(pid).state().unwrap() == 'Z').then_some(()));
    subject.binaries = Binaries::default();
    subject.target = Target::open(pid, &mut subject.binaries).unwrap();
    assert!(matches!(subject.look(pid), Look::Gone) && subject.target.refusal().is_none());
    assert_eq!(
        Vec::from_iter(subject.target.threads().iter().map(|thread| thread.tid)),
        [before.tid]
    );
    let after = subject.once_blocked(before.tid);
    assert_eq!((after.call, after.stack), (before.call, before.stack));
}

#[test]
fn a_process_is_followed_through_an_exec() {
    let mut shell = Command::new("sh");
    let mut subject =
        Subject::of(shell.args(["-c", "read line; exec \"$0\""]).arg(program(RELEASE)));
    assert_eq!(subject.once_blocked(subject.pid()).call.kind, "pipe");
    assert_complete(&subject.block("\nsleep").stack, &[]);
}

#[test]
fn many_threads_take_few_descriptors() {
    let mut subject = Subject::start(&program(RELEASE));
    let tids = Vec::from_iter((0..300).map(|_| subject.order("sleep").0));
    tids.iter().for_each(|&tid| assert_complete(&subject.once_blocked(tid).stack, &[]));
    let links = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let links = links.filter_map(|entry| fs::read_link(entry.path()).ok());
    assert!(
        links.filter(|link| link.starts_with(format!("/proc/{}", subject.pid()))).count() <= 128
    );
}

#[test]
#[ignore = "needs the right to make user namespaces"]
fn a_process_in_other_namespaces_has_its_own_ids_and_files() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mount -t tmpfs none \"$1\" && cp \"$0\" \"$1/app\" && exec \"$1/app\"";
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "--pid", "--kill-child", "sh", "-c", script]);
    let mut subject = Subject::of(unshare.arg(program(RELEASE)).arg(folder.path()));
    let (own_tid, _) = subject.order("lock");
    let children = subject.target.threads.task(subject.pid()).read("children").unwrap();
    let pid = children.trim().parse().unwrap();
    subject.target = Target::open(pid, &mut subject.binaries).unwrap();

    assert_eq!(subject.target.thread(pid).unwrap().own_tid, 1);
    let thread = subject.target.thread_known_as(own_tid).unwrap();
    assert!(thread.tid != own_tid && &*thread.name == "lock");
    assert_complete(&subject.once_blocked(thread.tid).stack, &[]);
    assert_complete(&subject.block("sleep").stack, &[]);
    assert_eq!(subject.target.thread_known_as(4_000_000), None);
}

#[test]
fn without_rights_a_thread_is_still_seen_to_be_blocked() {
    let mut subject = Subject::start(&program(RELEASE));
    let (tid, _) = subject.order("hide");
    // Capabilities belong to a thread, so this gives up root's for this test alone.
    let (header, none) = ([0x2008_0522_u32, 0], [0_u32; 6]);
    // SAFETY: both arrays have the size that this version of the call reads.
    assert_eq!(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), none.as_ptr()) }, 0);
    let opened_later = Target::open(subject.pid(), &mut subject.binaries).unwrap();
    for target in [None, Some(opened_later)] {
        if let Some(target) = target {
            assert!(target.refusal().is_some());
            subject.target = target;
        }
        let waiter = subject.once_blocked(tid);
        assert_eq!((waiter.stack.end, waiter.call.name.as_str()), (StackEnd::Unreadable, ""));
        assert_eq!(subject.target.refusal().unwrap().kind(), ErrorKind::PermissionDenied);
        assert_eq!(&*subject.target.thread(tid).unwrap().name, "hide");
    }
}

#[test]
#[ignore = "needs a kernel that runs 32-bit programs"]
fn a_32_bit_process_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let pauses = r#"void _start(void) { for (;;) __asm__ volatile("int $0x80" : : "a"(29)); }"#;
    fs::write(folder.path().join("old.c"), pauses).unwrap();
    run(Command::new("cc").args(["-m32", "-nostdlib", "-static", "old.c"]).current_dir(&folder));
    let mut subject = Subject::start(&folder.path().join("a.out"));
    let waiter = subject.once_blocked(subject.pid());
    assert_eq!((waiter.stack.end, waiter.call.name.as_str()), (StackEnd::Unreadable, ""));
    assert_eq!(subject.target.refusal().unwrap().kind(), ErrorKind::Unsupported);
}
