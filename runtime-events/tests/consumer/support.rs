//! Producers that run in child processes, the events that they emit, and helpers to read them.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs, thread};

use runtime_events::tools::{self, Item, Order, Reader};
use runtime_events::{Cursor, event, scope};
use tempfile::TempDir;

const IS_CHILD: &str = "CONSUMER_TEST_CHILD";
const CHECKPOINT: &str = "<checkpoint>";
pub const BLOCK_BYTES: usize = 8192;
/// 10,000 numbers wrap a ring. 2,000 fit, even if a slow run adds a CPU sample before each.
const RING_BYTES: usize = 128 << 10;

#[event("test.number")]
pub struct Number(pub u64);

#[event("test.note")]
pub struct Note<'a> {
    pub number: u64,
    pub text: &'a str,
}

#[event("test.tick")]
pub struct Tick;

/// A command that re-runs the current test. In the child, this call runs `program` and exits.
pub fn this_test_running(program: impl FnOnce()) -> Command {
    if env::var_os(IS_CHILD).is_some() {
        program();
        std::process::exit(0);
    }
    let mut command = crate::runner::command(&env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(IS_CHILD, "1");
    command
}

/// A child process that re-runs the current test and records into its own temporary folder.
pub struct Producer {
    child: Child,
    output: BufReader<ChildStdout>,
    pub folder: TempDir,
}

impl Producer {
    /// Call this first in a test. In the child, this call runs `program` and exits.
    pub fn spawn(program: impl FnOnce()) -> Self {
        let mut command = this_test_running(program);
        let folder = TempDir::new().unwrap();
        let mut child = command
            .env("RUNTIME_EVENTS_DIR", folder.path())
            .env("RUNTIME_EVENTS_PRESERVE", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, output, folder }
    }

    /// Like `spawn`, but starts recording with small rings and waits for the first checkpoint.
    pub fn start(program: impl FnOnce()) -> Self {
        let mut producer = Self::spawn(|| {
            runtime_events::Config::new().ring_size(RING_BYTES).start().unwrap();
            program();
        });
        producer.wait_for_checkpoint();
        producer
    }

    /// Records `program` until it exits, and asserts that it succeeded.
    pub fn run(program: impl FnOnce()) -> Self {
        let mut producer = Self::start(|| {
            checkpoint();
            program();
        });
        producer.finish();
        producer
    }

    pub fn wait_for_checkpoint(&mut self) {
        let mut lines = (&mut self.output).lines();
        assert!(lines.any(|line| line.unwrap().ends_with(CHECKPOINT)), "the producer ended early");
    }

    pub fn release(&mut self) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
    }

    pub fn run_to_checkpoint(&mut self) {
        self.release();
        self.wait_for_checkpoint();
    }

    pub fn finish(&mut self) {
        assert!(self.child.wait().unwrap().success(), "the producer failed");
    }

    /// Waits for the process to exit but does not reap it, so that its pid cannot be reused.
    pub fn wait_without_reaping(&mut self) {
        self.child.stdin = None;
        #[cfg(unix)]
        // SAFETY: all zeros is a valid `siginfo_t`, and `info` is valid for writes.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let options = libc::WEXITED | libc::WNOWAIT;
            assert_eq!(libc::waitid(libc::P_PID, self.pid(), &raw mut info, options), 0);
        }
        // The child's handle keeps the pid.
        #[cfg(windows)]
        self.child.wait().unwrap();
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        self.child.wait().unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn path(&self) -> PathBuf {
        tools::files_in(self.folder.path()).unwrap().remove(0)
    }

    pub fn cursor(&self) -> Cursor {
        Cursor::open(self.path()).unwrap()
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Called in a producer: notifies the test, then blocks until the test releases it.
pub fn checkpoint() {
    println!("{CHECKPOINT}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

pub fn emit_numbers(numbers: std::ops::Range<u64>) {
    numbers.for_each(|number| Number(number).emit());
}

/// Emits nested spans that contain each kind of record: eight records per round.
pub fn emit_mixture(rounds: u64) {
    for number in 0..rounds {
        let _outer = scope!("test.outer", fields(number));
        Tick.emit();
        let _inner = scope!("test.inner");
        Number(number * 3).emit();
        Note { number, text: &"abcdefghijklmnopq"[..number as usize % 17] }.emit();
        runtime_events::runtime::counter(runtime_events::runtime::Counter::MinorPromoted, number);
    }
}

/// Reads until the cursor has caught up. Every record must be a `Number`.
pub fn read_numbers(cursor: &mut Cursor) -> Vec<u64> {
    let mut numbers = Vec::new();
    while let Some(record) = cursor.read().unwrap() {
        numbers.push(record.decode::<Number>().unwrap().expect("only numbers were written").0);
    }
    numbers
}

pub fn reader_of(path: &Path) -> Reader {
    let mut reader = Reader::new();
    reader.add(path).unwrap();
    reader
}

/// Polls the reader once and collects the values that `map` returns.
pub fn collect<T>(
    reader: &mut Reader,
    order: Order,
    mut map: impl FnMut(Item<'_>) -> Option<T>,
) -> Vec<T> {
    let mut all = Vec::new();
    let sink = |item: Item<'_>| {
        all.extend(map(item));
        ControlFlow::Continue(())
    };
    reader.poll(order, sink).unwrap();
    all
}

pub fn read_word(path: &Path, offset: u64) -> u64 {
    let mut word = [0; 8];
    let mut file = fs::File::open(path).unwrap();
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut word)).unwrap();
    u64::from_ne_bytes(word)
}

pub fn write_word(path: &Path, offset: u64, word: u64) {
    let mut file = fs::File::options().write(true).open(path).unwrap();
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(&word.to_ne_bytes())).unwrap();
}

/// Runs every reader query on a file, and returns the number of records.
pub fn read_everything(path: &Path) -> Result<usize, runtime_events::Error> {
    let mut reader = Reader::new();
    reader.add(path)?;
    let records = collect(&mut reader, Order::ByTime, |item| {
        let Item::Record(record) = item else { return None };
        _ = (record.value(), record.decode::<Note<'_>>(), record.payload::<Number>());
        Some((record.duration_ns(), record.instance(), record.int()))
    });
    for process in 0..reader.processes().len() {
        reader.catalog(process)?;
        reader.stacks(process)?;
        _ = (reader.processes()[process].status(), reader.processes()[process].loss().records());
    }
    Ok(records.len())
}
