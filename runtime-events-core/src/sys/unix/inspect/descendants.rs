//! Finds a launched program's descendants through `/proc`, by a text that only their environments
//! hold. Unlike a process group or an inherited descriptor, this changes nothing for the program,
//! and it survives `setsid` and the closing of descriptors.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;

/// Linux allows no larger environment.
const MAX_ENVIRONMENT_BYTES: usize = 6 << 20;
/// Bounds a search on a host where processes never stop coming and going.
const MAX_LISTINGS: usize = 16;

/// Some fields of `/proc/<pid>/stat`.
struct Stat {
    start_ticks: u64,
    has_memory: bool,
    /// False in the middle of an `exec`, when the environment reads as empty.
    is_loaded: bool,
}

impl Stat {
    #[cfg_attr(on_demand, inline)]
    fn of(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // Field 3 follows the name, which is in parentheses and may itself contain parentheses.
        let rest = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse::<u64>().ok();
        Some(Self {
            start_ticks: field(22)?,
            has_memory: field(23)? > 0,
            is_loaded: field(26)? > 0,
        })
    }
}

enum Verdict {
    Descendant,
    Unrelated,
    Ended,
}

/// When a process started, in clock ticks since boot. `None` if it has gone, or without `/proc`.
#[cfg_attr(on_demand, inline)]
pub(crate) fn start_ticks(pid: u32) -> Option<u64> {
    Stat::of(pid).map(|stat| stat.start_ticks)
}

/// A running process that started at `since_ticks` or later, and has or may have `mark` in its
/// environment. The process `likely` is tried first.
#[cfg_attr(on_demand, inline)]
pub(crate) fn find_descendant(mark: &[u8], since_ticks: u64, likely: u32) -> Option<u32> {
    let mut buffer = vec![0; MAX_ENVIRONMENT_BYTES];
    let mut judge = |pid| judge(pid, mark, since_ticks, &mut buffer);
    if let Verdict::Descendant = judge(likely) {
        return Some(likely);
    }
    let (mut seen, mut ended) = (HashSet::new(), None);
    for _ in 0..MAX_LISTINGS {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ended = None;
        for pid in pids.filter(|&pid| seen.insert(pid)) {
            match judge(pid) {
                Verdict::Descendant => return Some(pid),
                Verdict::Unrelated => {}
                Verdict::Ended => ended = Some(pid),
            }
        }
        // Only a process that has ended can have left a descendant that this listing lacks.
        ended?;
    }
    ended
}

#[cfg_attr(on_demand, inline)]
fn judge(pid: u32, mark: &[u8], since_ticks: u64, buffer: &mut [u8]) -> Verdict {
    match start_ticks(pid) {
        None => return Verdict::Ended,
        Some(ticks) if ticks < since_ticks => return Verdict::Unrelated,
        Some(_) => {}
    }
    // An `exec` may spoil the first try, and be complete before `stat` is read.
    for _ in 0..2 {
        // One call reads it all, since an `exec` between two would cut it short.
        let read =
            File::open(format!("/proc/{pid}/environ")).and_then(|mut file| file.read(buffer));
        if let Ok(len @ 1..) = read {
            let is_marked = buffer[..len].windows(mark.len()).any(|text| text == mark);
            return if is_marked { Verdict::Descendant } else { Verdict::Unrelated };
        }
        match Stat::of(pid).filter(|stat| stat.has_memory) {
            None => return Verdict::Ended,
            Some(stat) if read.is_ok() && !stat.is_loaded => return Verdict::Descendant,
            Some(_) => {}
        }
    }
    Verdict::Unrelated
}
