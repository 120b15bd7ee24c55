//! Compares the stacks of programs that we did not write with gdb's, frame by frame.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;

use super::*;

/// Prints each thread's id and the addresses of its frames, leaving out those that are not on the stack.
const SCRIPT: &str = "
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, frames = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            frames.append(frame.pc())
        frame = frame.older()
    print('stack', thread.ptid[1], *frames)
";

/// The return address of each frame, by thread.
type Stacks = BTreeMap<u32, Vec<u64>>;

fn ours(subject: &mut Subject) -> Stacks {
    let maps = subject.target.threads.task(subject.pid()).read("maps").unwrap();
    let bias = |target: &Target, path: &str| {
        let line = maps.lines().find(|line| line.contains(" r-xp ") && line.ends_with(path));
        let start = u64::from_str_radix(line.unwrap().split('-').next().unwrap(), 16).unwrap();
        target.maps.at(start).unwrap().bias
    };
    let stacks = subject.target.threads().into_iter().map(|thread| {
        let Waiter { call, stack, .. } = subject.once_blocked(thread.tid);
        println!("{}: {call:?}: {:?}", thread.name, functions(&stack));
        assert_eq!(stack.end, StackEnd::Complete);
        let frames = stack.frames.iter().filter(|frame| !frame.is_inlined);
        let return_addresses = frames.filter_map(|frame| {
            let address = frame.address + bias(&subject.target, &frame.module.path);
            let binary = subject.target.maps.at(address).unwrap().binary.as_ref().unwrap();
            let function = binary.contents().tables.as_ref().unwrap().function_at(frame.address);
            // A function that left by a tail call has its start in place of a return address.
            (function.unwrap().start != frame.address).then_some(address + 1)
        });
        (thread.tid, return_addresses.collect())
    });
    stacks.collect()
}

fn gdbs(pid: u32) -> Stacks {
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", &pid.to_string()]);
    gdb.args(["-ex", "set backtrace past-main", "-ex", &format!("python exec({SCRIPT:?})")]);
    let output = run(&mut gdb);
    let stacks = output.lines().filter_map(|line| line.strip_prefix("stack ")).map(|line| {
        let mut numbers = line.split(' ').map(|number| number.parse::<u64>().unwrap());
        (numbers.next().unwrap() as u32, numbers.collect())
    });
    stacks.collect()
}

fn assert_agrees(subject: &mut Subject) {
    let ours = ours(subject);
    assert_eq!(ours, gdbs(subject.pid()));
    println!("{} threads and {} frames agree", ours.len(), ours.values().flatten().count());
}

fn read_until(output: impl BufRead, words: &str) {
    assert!(output.lines().any(|line| line.unwrap().to_lowercase().contains(words)));
}

#[test]
#[ignore = "needs gdb and redis-server"]
fn redis_agrees_with_gdb() {
    let folder = tempfile::tempdir().unwrap();
    let mut redis = Command::new("redis-server");
    redis.args(["--port", "0", "--unixsocket", "socket", "--enable-debug-command", "yes"]);
    let mut subject = Subject::of(redis.current_dir(&folder));
    read_until(&mut subject.output, "ready to accept");
    // Otherwise the main thread wakes ten times a second, and gdb might find it anywhere.
    let mut client = std::os::unix::net::UnixStream::connect(folder.path().join("socket")).unwrap();
    client.write_all(b"EVAL \"return 1\" 0\r\nDEBUG SLEEP 600\r\n").unwrap();
    wait_for(|| subject.once_blocked(subject.pid()).call.name.contains("nanosleep").then_some(()));
    assert_agrees(&mut subject);
}

#[test]
#[ignore = "needs gdb"]
fn cargo_agrees_with_gdb() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n[workspace]";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("lib.rs"), "").unwrap();
    let lock = fs::File::create(folder.path().join(".package-cache")).unwrap();
    // SAFETY: the call takes no pointers.
    assert_eq!(unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) }, 0);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline"]).env("CARGO_HOME", folder.path()).stderr(Stdio::piped());
    let mut subject = Subject::of(cargo.current_dir(&folder));
    read_until(BufReader::new(subject.process.0.stderr.as_mut().unwrap()), "waiting for file lock");

    let call = subject.once_blocked(subject.pid()).call;
    assert!(call.name == "flock" && call.target.ends_with("/.package-cache"), "{call:?}");
    assert_agrees(&mut subject);
}

#[test]
#[ignore = "needs gdb"]
fn rustc_agrees_with_gdb() {
    let rustc =
        Path::new(run(Command::new("rustc").arg("--print=sysroot")).trim()).join("bin/rustc");
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("mkfifo").arg("source.rs").current_dir(&folder));
    let mut subject = Subject::of(Command::new(rustc).arg("source.rs").current_dir(&folder));
    // It opens its source on a thread of its own, deep in a large shared library.
    wait_for(|| {
        subject.target.threads().into_iter().find(|thread| match subject.look(thread.tid) {
            Look::Blocked { call, .. } => call.name == "openat" && call.target == "source.rs",
            _ => false,
        })
    });
    assert_agrees(&mut subject);
}
