//! Unpacks a recording's next chunks on a second thread, while the reader delivers earlier ones.
//!
//! The thread gets bytes and returns words: it never sees a file or the reader. It drops a chunk
//! that has anything wrong with it. The reader then unpacks that chunk itself, and so reports the
//! same problems at the same point as it does without the thread.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Unpacked, unpack};
use crate::format::recording::{ChunkHeader, chunk};
use crate::recording::scan::{StoredChunk, decompress};

/// A chunk usually unpacks to 3 MB, and at most to 8.
const MAX_CHUNKS_AHEAD: usize = 2;

/// The definitions at the start of a chunk's body, and its records.
type Ready = (Vec<u8>, Unpacked);

struct Job {
    header: ChunkHeader,
    stored: Vec<u8>,
    reply: Sender<Ready>,
}

/// The thread starts with the first chunk, and ends when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Ahead {
    pub(crate) is_enabled: bool,
    jobs: Option<Sender<Job>>,
    /// The mutex is never locked. It keeps a `Cursor` `Sync`, which a receiver is not.
    begun: Vec<(StoredChunk, Mutex<Receiver<Ready>>)>,
}

impl Ahead {
    /// Begins to unpack the first few of `next`, if there is room.
    pub(crate) fn begin<'a>(&mut self, next: impl Iterator<Item = &'a StoredChunk>) {
        for chunk in next.take(MAX_CHUNKS_AHEAD) {
            let has_room = self.is_enabled && self.begun.len() < MAX_CHUNKS_AHEAD;
            if has_room && chunk.header.kind == chunk::RECORDS && self.position(chunk).is_none() {
                let (reply, ready) = mpsc::channel();
                if let Ok(stored) = chunk.read() {
                    let job = Job { header: chunk.header, stored, reply };
                    _ = self.jobs.get_or_insert_with(start_thread).send(job);
                }
                self.begun.push((chunk.clone(), Mutex::new(ready)));
            }
        }
    }

    /// Waits for `chunk`. `None` if it was not begun, or could not be unpacked.
    pub(crate) fn take(&mut self, chunk: &StoredChunk) -> Option<Ready> {
        let (_, ready) = self.begun.remove(self.position(chunk)?);
        ready.into_inner().ok()?.recv().ok()
    }

    pub(crate) fn cancel(&mut self) {
        self.begun.clear();
    }

    fn position(&self, chunk: &StoredChunk) -> Option<usize> {
        self.begun.iter().position(|(begun, _)| {
            begun.offset == chunk.offset && Arc::ptr_eq(&begun.recording, &chunk.recording)
        })
    }
}

/// If no thread can be started, every job is dropped.
fn start_thread() -> Sender<Job> {
    let (sender, jobs) = mpsc::channel::<Job>();
    _ = thread::Builder::new().name("unpack".into()).spawn(move || {
        for job in jobs {
            let Ok(body) = decompress(&job.header, &job.stored) else { continue };
            if let Some(unpacked) = unpack(&body) {
                _ = job.reply.send((body[..unpacked.definition_bytes].to_vec(), unpacked));
            }
        }
    });
    sender
}
