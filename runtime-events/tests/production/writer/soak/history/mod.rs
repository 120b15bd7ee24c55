//! Writers of the history are killed at random, and at chosen stores. Nothing that a reader is
//! given is torn, and the totals are within one instance a thread of the truth.

#[cfg(target_arch = "x86_64")]
mod chosen_stores;
mod jobs;
mod ledger;
mod remains;
#[cfg(target_arch = "x86_64")]
mod tripwire;
mod verify;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{iter, mem, thread};

use runtime_events::tools::Reader;

use self::jobs::{Job, Kind, Task, run_request};
use self::ledger::{Ledger, WRITERS};
use self::remains::{Unfinished, finished_incidents};
use self::verify::verify;
use super::setting;
use crate::support::{Program, Random, TestDir, program, send, wait_for_test};

/// The job of a task that never ends.
const HUNG: Job = Job(0x1234_5678_9abc_def0);

fn jobs(seed: u64) -> impl Iterator<Item = Job> {
    let mut random = Random(seed);
    iter::repeat_with(move || Job(random.next()))
}

/// No job of the warm-up is like this, so its incident is of a new kind, and will be kept.
fn is_rare(job: &Job) -> bool {
    job.route(Kind::Task) == 0 && job.fails(Kind::Task)
}

/// Fills the history, so that later writes overwrite something.
fn warm_up() -> Ledger {
    let (ledger, seed) = (Ledger::open(Path::new(".")), setting("SOAK_SEED", 1));
    mem::forget(Task::start(HUNG, ledger));
    for job in jobs(seed).filter(|job| !is_rare(job)).take(100) {
        run_request(job, ledger);
        Task::start(job, ledger).finish(ledger);
    }
    ledger
}

/// The history is small, so that it overwrites incidents, but has room for a key for each route.
fn writer(dir: &TestDir, main: fn(), seed: u64) -> Program {
    let sized = program(dir, main).set("RING_SIZE", "64K").set("HISTORY_SIZE", "384K");
    sized.set("MAX_THREADS", "4").env("SOAK_SEED", seed.to_string())
}

fn reader_of(path: &Path) -> Reader {
    let mut reader = Reader::new();
    reader.add(path).unwrap();
    reader
}

/// Tasks end in bursts on whichever thread comes by, so notes pass through the shared free list.
fn write_forever() {
    static WAITING: Mutex<Vec<Task>> = Mutex::new(Vec::new());
    let work = |ledger: Ledger, seed: u64| {
        for job in jobs(seed) {
            run_request(job, ledger);
            let task = Task::start(job, ledger);
            let mut waiting = WAITING.lock().unwrap();
            waiting.push(task);
            let due = if waiting.len() > 50 { mem::take(&mut *waiting) } else { Vec::new() };
            drop(waiting);
            due.into_iter().for_each(|task| task.finish(ledger));
        }
    };
    let (ledger, mut seeds) = (warm_up(), Random(!setting("SOAK_SEED", 1)));
    for index in 0..WRITERS {
        let seed = seeds.next();
        thread::spawn(move || work(ledger.of_writer(index), seed));
    }
    send("started");
    wait_for_test();
}

#[test]
fn the_history_is_whole_while_writers_run_and_after_a_random_kill() {
    let (first, mut unfinished, mut checked) = (setting("SOAK_SEED", 1), Unfinished::default(), 0);
    for seed in first..first + setting("SOAK_ROUNDS", 6) {
        println!("seed {seed}");
        let (dir, mut random) = (TestDir::new(), Random(seed));
        let ledger = Ledger::open(dir.root());
        let mut child = writer(&dir, write_forever, seed).spawn();
        child.read_line();
        let mut reader = reader_of(&dir.ring_file(child.pid));
        let mut check = |reader: &mut Reader| {
            let found = verify(reader, ledger, WRITERS);
            assert!(found.incidents > 0 && found.open_tasks.contains(&HUNG));
            checked += found.incidents + found.open_tasks.len();
            found.incidents
        };
        for _ in 0..=random.below(10) {
            check(&mut reader);
            thread::sleep(Duration::from_micros(random.below(2_000)));
        }
        let ended = child.kill();
        assert!(ended.signal() == Some(libc::SIGKILL) && ended.stderr.is_empty(), "{ended:?}");
        assert_eq!(check(&mut reader_of(&ended.file)), finished_incidents(&ended.file));
        unfinished += Unfinished::in_file(&ended.file, ledger);
    }
    println!("checked {checked} incidents and open spans; the kills left {unfinished:?}");
}
