//! Limits the space taken by dead files: the ring files of processes that have ended.
//!
//! A file is renamed or removed only if this library wrote it, this user owns it, and we can take
//! its lock. We hold the lock meanwhile, since a process with the same pid may be replacing it.

use std::cmp::Reverse;
use std::io::Read;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::folder::{FileName, TEMPORARY_SUFFIX};
use crate::format::WORD_BYTES;
use crate::format::file::{Ending, MAGIC, pid_in_name, word};
use crate::sys::{self, Folder, OwnedFile};

/// The limit for all dead files together, unless a quarter of the file system is less.
const MAX_DEAD_BYTES: u64 = 64 << 20;
/// An unlocked temporary file older than this is abandoned. A newer one may be about to be locked.
const TEMPORARY_GRACE: Duration = Duration::from_secs(60);

/// A ring file that this library wrote.
struct FoundFile {
    owned_file: OwnedFile,
    /// When the file's process was last known to be running, in nanoseconds since 1970.
    seen_alive_ns: u64,
    is_preserved: bool,
}

/// A dead file that `prune` may remove.
#[derive(Clone, Copy)]
struct Candidate {
    name: FileName,
    id: u64,
    bytes: u64,
    seen_alive_ns: u64,
}

fn find(folder: &Folder, name: &str) -> Option<FoundFile> {
    let owned_file = folder.owned_file(name)?;
    let mut start = [0; (word::ENDING + 1) * WORD_BYTES];
    (&owned_file.file).read_exact(&mut start).ok()?;
    let word = |index: usize| {
        start[index * WORD_BYTES..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
    };
    let modified = owned_file.modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    (word(word::MAGIC) == MAGIC).then(|| FoundFile {
        seen_alive_ns: word(word::START_UTC_NS).max(modified.as_nanos() as u64),
        is_preserved: word(word::ENDING) == Ending::Preserved as u64,
        owned_file,
    })
}

/// Runs `action` under the file's lock, if `name` is a dead ring file.
pub(crate) fn if_dead(folder: &Folder, name: FileName, action: impl FnOnce(&OwnedFile)) {
    if let Some(found) = find(folder, name.as_str()) {
        folder.while_locked(name.as_str(), &found.owned_file, || action(&found.owned_file));
    }
}

/// Removes abandoned temporary files, then dead files, oldest first, until the rest fit the limit.
/// The newest dead file is kept whatever its size, and so are files preserved on request.
#[inline(never)]
pub(crate) fn prune(folder: &Folder) {
    let cap = folder.capacity().map_or(MAX_DEAD_BYTES, |bytes| MAX_DEAD_BYTES.min(bytes / 4));
    let (mut count, mut bytes) = (0, 0);
    for_each_dead_file(folder, |dead| {
        count += 1;
        bytes += dead.bytes;
    });
    if bytes <= cap {
        return;
    }
    sys::with_scratch(count, None, &mut |candidates| {
        let mut places = candidates.iter_mut();
        for_each_dead_file(folder, |dead| {
            if let Some(place) = places.next() {
                *place = Some(dead);
            }
        });
        candidates.sort_unstable_by_key(|dead| Reverse(dead.map(|dead| dead.seen_alive_ns)));
        let mut bytes = 0;
        for (rank, dead) in candidates.iter().flatten().enumerate() {
            bytes += dead.bytes;
            if rank > 0 && bytes > cap {
                if_dead(folder, dead.name, |file| {
                    if file.id == dead.id {
                        folder.remove(dead.name.as_str());
                    }
                });
            }
        }
    });
}

/// Visits the dead files that count towards the limit, and removes abandoned temporary files.
fn for_each_dead_file(folder: &Folder, mut visit: impl FnMut(Candidate)) {
    folder.for_each_name(|name| {
        if name.ends_with(TEMPORARY_SUFFIX) {
            return remove_if_abandoned(folder, name);
        }
        let found = pid_in_name(name).and_then(|_| find(folder, name));
        let Some(FoundFile { owned_file, seen_alive_ns, is_preserved: false }) = found else {
            return;
        };
        if sys::is_locked(&owned_file.file).unwrap_or(true) {
            // Writes through a mapping do not update the modification time. Without this update, a
            // service that crashes after a month would rank as having been dead for a month.
            _ = owned_file.file.set_modified(SystemTime::now());
        } else {
            let OwnedFile { id, bytes, .. } = owned_file;
            visit(Candidate { name: FileName::shortened(name), id, bytes, seen_alive_ns });
        }
    });
}

/// Checks the age first: even testing a new file's lock could stop its creator from taking it.
fn remove_if_abandoned(folder: &Folder, name: &str) {
    let is_old = |file: &OwnedFile| file.modified.elapsed().is_ok_and(|age| age > TEMPORARY_GRACE);
    if let Some(file) = folder.owned_file(name).filter(is_old) {
        folder.while_locked(name, &file, || folder.remove(name));
    }
}
