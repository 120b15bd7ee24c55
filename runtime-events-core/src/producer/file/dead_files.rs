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
/// These bound the time that a start takes in a folder of thousands of files.
const MAX_INSPECTED: usize = 128;
const MAX_REMOVED_FROM_SAMPLE: usize = 32;
/// How many of a sample's newest dead files stand only for themselves.
const NEWEST_TAKEN_SINGLY: usize = 3;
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

impl Candidate {
    fn named(name: &str) -> Self {
        Self { name: FileName::shortened(name), id: 0, bytes: 0, seen_alive_ns: 0 }
    }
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
///
/// In a crowded folder this works on a random sample, so the limit is reached over several starts.
#[inline(never)]
pub(crate) fn prune(folder: &Folder) {
    let cap = folder.capacity().map_or(MAX_DEAD_BYTES, |bytes| MAX_DEAD_BYTES.min(bytes / 4));
    sys::with_scratch(MAX_INSPECTED, Candidate::named(""), &mut |candidates| {
        let files = sample_names(folder, candidates);
        let inspected = files.min(MAX_INSPECTED);
        let mut dead_count = 0;
        for index in 0..inspected {
            if let Some(dead) = inspect(folder, candidates[index].name) {
                candidates[dead_count] = dead;
                dead_count += 1;
            }
        }
        let dead_files = &mut candidates[..dead_count];
        dead_files.sort_unstable_by_key(|dead| Reverse(dead.seen_alive_ns));
        // Each inspected file stands for `files / inspected` files, except the newest few: they may
        // be all there are.
        let mut estimate: u64 = 0;
        let is_over = |(rank, dead): (usize, &Candidate)| {
            let share = if rank < NEWEST_TAKEN_SINGLY { inspected } else { files } as u64;
            estimate = estimate.saturating_add(dead.bytes.saturating_mul(share) / inspected as u64);
            rank > 0 && estimate > cap
        };
        let kept = dead_files.iter().enumerate().position(is_over).unwrap_or(dead_count);
        let max_removed = if files > inspected { MAX_REMOVED_FROM_SAMPLE } else { usize::MAX };
        for dead in dead_files[kept..].iter().rev().take(max_removed) {
            if_dead(folder, dead.name, |file| {
                if file.id == dead.id {
                    folder.remove(dead.name.as_str());
                }
            });
        }
    });
}

/// Fills `sample` with names of ring files and temporary files, each equally likely to be chosen.
/// Returns how many such names the folder has.
fn sample_names(folder: &Folder, sample: &mut [Candidate]) -> usize {
    let (seed, mut count) = (sys::monotonic_ns(), 0);
    folder.for_each_name(|name| {
        if name.ends_with(TEMPORARY_SUFFIX) || pid_in_name(name).is_some() {
            let is_full = count >= sample.len();
            let index =
                if is_full { scatter(seed, count as u64) as usize % (count + 1) } else { count };
            if let Some(place) = sample.get_mut(index) {
                *place = Candidate::named(name);
            }
            count += 1;
        }
    });
    count
}

/// A number that looks random, and differs for each `seed` and `step`.
pub(super) fn scatter(seed: u64, step: u64) -> u32 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = seed.wrapping_add(step.wrapping_mul(ODD));
    ((mixed ^ mixed >> 29).wrapping_mul(ODD) >> 32) as u32
}

/// Describes a dead file that counts towards the limit. Removes an abandoned temporary file.
fn inspect(folder: &Folder, name: FileName) -> Option<Candidate> {
    if name.as_str().ends_with(TEMPORARY_SUFFIX) {
        remove_if_abandoned(folder, name.as_str());
        return None;
    }
    let FoundFile { owned_file, seen_alive_ns, .. } =
        find(folder, name.as_str()).filter(|found| !found.is_preserved)?;
    if sys::is_locked(&owned_file.file).unwrap_or(true) {
        // Writes through a mapping do not update the modification time. Without this update, a
        // service that crashes after a month would rank as having been dead for a month.
        _ = owned_file.file.set_modified(SystemTime::now());
        return None;
    }
    Some(Candidate { name, id: owned_file.id, bytes: owned_file.bytes, seen_alive_ns })
}

/// Checks the age first: even testing a new file's lock could stop its creator from taking it.
fn remove_if_abandoned(folder: &Folder, name: &str) {
    let is_old = |file: &OwnedFile| file.modified.elapsed().is_ok_and(|age| age > TEMPORARY_GRACE);
    if let Some(file) = folder.owned_file(name).filter(is_old) {
        folder.while_locked(name, &file, || folder.remove(name));
    }
}
