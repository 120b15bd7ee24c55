//! Looks at live processes. `program.rs` and `library.c` are built for that, with `rustc` and `cc`.

mod binaries;
mod calls;
mod gdb;
mod processes;
mod stacks;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use runtime_events::tools::{BlockedCall, Code, NativeStack, StackEnd};

use super::{Binaries, Look, Target};

const RELEASE: &[&str] = &["-O", "-Cstrip=debuginfo"];
const DEBUG: &[&str] = &["-g"];

/// Builds `program.rs`, or finds it built beside the tests.
fn program(flags: &[&str]) -> PathBuf {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = BUILDING.lock();
    let (source, mut hasher) = (include_str!("program.rs"), DefaultHasher::new());
    (source, flags).hash(&mut hasher);
    let built =
        env::current_exe().unwrap().with_file_name(format!("program-{:x}", hasher.finish()));
    if !built.exists() {
        let folder = tempfile::tempdir_in(built.parent().unwrap()).unwrap();
        fs::write(folder.path().join("program.rs"), source).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Awarnings", "-Clink-arg=-Wl,--build-id", "program.rs"]);
        run(rustc.args(flags).current_dir(&folder));
        fs::rename(folder.path().join("program"), &built).unwrap();
    }
    built
}

/// Builds `library.c`, with a function called `name`.
fn library(path: &Path, name: &str, flags: &[&str]) {
    let source = path.with_extension("c");
    fs::write(&source, include_str!("library.c")).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-O2", "-Wl,--build-id", &format!("-DNAME={name}")]).args(flags);
    run(cc.arg(source).arg("-o").arg(path));
}

/// Another process writes the copy. Were it ours, a fork by another test could keep it open for
/// writing, and it would not run.
fn copy(from: &Path, to: &Path) {
    run(Command::new("cp").args([from, to]));
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

#[track_caller]
fn wait_for<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

struct Subject {
    process: Process,
    output: BufReader<ChildStdout>,
    target: Target,
    binaries: Binaries,
}

/// A thread of the subject, once it is blocked.
struct Waiter {
    tid: u32,
    detail: String,
    call: Arc<BlockedCall>,
    stack: Arc<NativeStack>,
}

impl Subject {
    fn start(program: &Path) -> Self {
        Self::of(&mut Command::new(program))
    }

    fn of(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut process, mut binaries) = (Process(child), Binaries::default());
        let output = BufReader::new(process.0.stdout.take().unwrap());
        let target = Target::open(process.0.id(), &mut binaries).unwrap();
        Self { process, output, target, binaries }
    }

    fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// Returns the id of the new thread in its own namespace, or 0, and the detail that it printed.
    fn order(&mut self, line: &str) -> (u32, String) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        self.output.read_line(&mut answer).unwrap();
        let (tid, detail) = answer.trim_end_matches('\n').split_once(' ').unwrap();
        (tid.parse().unwrap(), detail.into())
    }

    fn block(&mut self, line: &str) -> Waiter {
        let before = self.target.threads();
        let (own_tid, detail) = self.order(line);
        let thread = match own_tid {
            0 => self
                .target
                .threads()
                .into_iter()
                .find(|thread| !before.contains(thread) && &*thread.name == "library"),
            _ => self.target.thread_known_as(own_tid),
        };
        Waiter { detail, ..self.once_blocked(thread.unwrap().tid) }
    }

    fn look(&mut self, tid: u32) -> Look {
        self.target.look(tid, &mut self.binaries)
    }

    /// On its way, a thread may wait for a page or a lock of the kernel's, but not interruptibly.
    fn once_blocked(&mut self, tid: u32) -> Waiter {
        wait_for(|| (self.target.threads.task(tid).state().unwrap() == 'S').then_some(()));
        wait_for(|| match self.look(tid) {
            Look::Blocked { call, stack, .. } => {
                Some(Waiter { tid, detail: String::new(), call, stack })
            }
            Look::Running => None,
            Look::Gone => panic!("the thread has ended"),
        })
    }
}

fn functions(stack: &NativeStack) -> Vec<&str> {
    stack.frames.iter().map(|frame| frame.function.as_str()).collect()
}

fn own_functions(stack: &NativeStack) -> Vec<&str> {
    let own = stack.frames.iter().filter(|frame| frame.code == Code::Own);
    own.map(|frame| frame.function.as_str()).filter(|name| !name.contains("closure")).collect()
}

#[track_caller]
fn assert_complete(stack: &NativeStack, innermost_own: &[&str]) {
    let expected = [innermost_own, &["program::inner", "program::outer"]].concat();
    let found = (stack.end, own_functions(stack));
    assert_eq!(found, (StackEnd::Complete, expected), "{:#?}", functions(stack));
}
