//! Samples by function, in a size that does not depend on how many distinct stacks there were.

use std::cmp::Reverse;
use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeStack};

use super::hotspot::Hotspot;
use super::site::Site;
use crate::cpu::CpuState;
use crate::native::{Call, short_name};

/// On reaching this many entries, the lighter half is only counted. So an entry's figures are lower
/// bounds, and a heavy function that comes late still gets in.
const MAX_ENTRIES: usize = 64;
/// Likewise for the files, peers or locks of one entry.
const MAX_TARGETS: usize = 8;

/// Some samples, and the time that they stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub samples: u64,
    pub ns: u64,
}

impl Amount {
    pub fn plus(self, more: Self) -> Self {
        Self { samples: self.samples + more.samples, ns: self.ns.saturating_add(more.ns) }
    }

    /// What to rank by. The samples of a snapshot stand for no time, and so rank by their number.
    pub fn weight(self) -> u64 {
        self.ns.saturating_add(self.samples)
    }
}

/// Boyer and Moore's vote: if most of the weight is for one site, that is the leader.
#[derive(Clone, Debug)]
struct Vote {
    leader: Arc<Site>,
    /// The leader has at least this weight.
    margin: u64,
}

impl Vote {
    fn merge(&mut self, other: &Self) {
        if self.leader.has_same_path(&other.leader) {
            self.margin = self.margin.saturating_add(other.margin);
            return;
        }
        if other.margin > self.margin {
            self.leader = Arc::clone(&other.leader);
        }
        self.margin = self.margin.abs_diff(other.margin);
    }
}

/// The samples of one key.
#[derive(Clone, Debug)]
struct Entry {
    amount: Amount,
    path: Vote,
    /// The calls of blocked samples, by their target.
    targets: Vec<(Arc<BlockedCall>, Amount)>,
    /// What all the samples' entry points into the library have in common.
    library: String,
    /// The program's functions that all the samples were in, innermost first.
    own_functions: Vec<String>,
}

impl Entry {
    fn site(&self) -> &Site {
        &self.path.leader
    }

    fn merge(&mut self, other: &Self) {
        self.amount = self.amount.plus(other.amount);
        self.path.merge(&other.path);
        for (call, more) in &other.targets {
            match self.targets.iter_mut().find(|(known, _)| known.target == call.target) {
                Some((_, amount)) => *amount = amount.plus(*more),
                None => self.targets.push((Arc::clone(call), *more)),
            }
        }
        if self.targets.len() >= MAX_TARGETS {
            self.targets.sort_by_key(|(_, amount)| Reverse(amount.weight()));
            self.targets.truncate(MAX_TARGETS / 2);
        }
        self.own_functions.retain(|name| other.own_functions.contains(name));
        if self.library != other.library {
            let pairs = self.library.split("::").zip(other.library.split("::"));
            let shared = pairs.take_while(|(a, b)| a == b && *a != "…").map(|(part, _)| part);
            self.library = match Vec::from_iter(shared).join("::") {
                path if path.is_empty() => format!("{}…", self.site().key.family),
                path => format!("{path}::…"),
            };
        }
    }

    fn hotspot(&self, whole: u64) -> Hotspot {
        let site = self.site();
        let (function, frame) = (site.key.function.as_ref(), site.blamed_frame());
        let main = self.targets.iter().find(|(call, amount)| {
            let has_most = amount.ns > self.amount.ns / 2;
            !call.target.is_empty() && (has_most || *amount == self.amount)
        });
        let target = main.map_or("", |(call, _)| &call.target);
        let call = site.call.as_deref().map(Call::of);
        Hotspot {
            state: if site.is_blocked() { CpuState::Blocked } else { CpuState::Running },
            function: function.ok().cloned(),
            no_function: function.err().copied(),
            file: frame.and_then(|frame| frame.file.clone()),
            line: frame.and_then(|frame| frame.line),
            address: frame.filter(|frame| !frame.is_named()).map(short_name),
            library: Some(self.library.clone()).filter(|library| !library.is_empty()),
            call: call.map(|call| Call { target: target.into(), ..call }),
            target_ns: main.map(|(_, amount)| amount.ns).filter(|&ns| ns < self.amount.ns),
            samples: self.amount.samples,
            ns: self.amount.ns,
            share: (self.amount.ns as f64 / whole.max(1) as f64).min(1.0),
        }
    }
}

/// Where a state is asked for, it is `is_blocked`: the samples of blocked or of running threads.
#[derive(Clone, Debug, Default)]
pub struct StackTally {
    entries: Vec<Entry>,
    /// Running, then blocked. These include the entries that were dropped.
    totals: [Amount; 2],
}

impl StackTally {
    pub fn add(&mut self, site: &Arc<Site>, ns: u64) {
        let amount = Amount { samples: 1, ns };
        let total = &mut self.totals[usize::from(site.is_blocked())];
        *total = total.plus(amount);
        let targets = Vec::from_iter(site.call.clone().map(|call| (call, amount)));
        let path = Vote { leader: Arc::clone(site), margin: amount.weight() };
        let (library, own_functions) = (site.library.clone(), site.own_functions.clone());
        self.add_entry(&Entry { amount, path, targets, library, own_functions });
    }

    pub fn merge(&mut self, other: &Self) {
        self.totals = [0, 1].map(|state| self.totals[state].plus(other.totals[state]));
        other.entries.iter().for_each(|entry| self.add_entry(entry));
    }

    fn add_entry(&mut self, more: &Entry) {
        match self.entries.iter_mut().find(|entry| entry.site().key == more.site().key) {
            Some(entry) => entry.merge(more),
            None => self.entries.push(more.clone()),
        }
        if self.entries.len() >= MAX_ENTRIES {
            self.keep_heaviest(MAX_ENTRIES / 4);
        }
    }

    /// Keeps this many entries of each state.
    pub fn keep_heaviest(&mut self, count: usize) {
        self.entries.sort_by_key(|entry| Reverse(entry.amount.weight()));
        let mut seen = [0; 2];
        self.entries.retain(|entry| {
            let seen = &mut seen[usize::from(entry.site().is_blocked())];
            *seen += 1;
            *seen <= count
        });
        self.entries.shrink_to_fit();
    }

    pub fn total(&self, is_blocked: bool) -> Amount {
        self.totals[usize::from(is_blocked)]
    }

    pub fn sampled_ns(&self) -> u64 {
        self.total(false).plus(self.total(true)).ns
    }

    pub fn is_mostly_blocked(&self) -> bool {
        self.total(true).weight() > self.total(false).weight()
    }

    /// The heaviest first.
    fn ranked(&self, is_blocked: bool) -> Vec<&Entry> {
        let entries = self.entries.iter().filter(|entry| entry.site().is_blocked() == is_blocked);
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| Reverse(entry.amount.weight()));
        entries
    }

    /// The heaviest first, with their shares of `whole_ns`.
    pub fn hotspots(&self, is_blocked: bool, whole_ns: u64) -> Vec<Hotspot> {
        self.ranked(is_blocked).into_iter().map(|entry| entry.hotspot(whole_ns)).collect()
    }

    /// A stack of the heaviest hotspot, on its most common path if it has one.
    pub fn stack(&self, is_blocked: bool) -> Option<Arc<NativeStack>> {
        Some(Arc::clone(&self.ranked(is_blocked).first()?.site().stack))
    }

    /// The program's function that has most of the samples, whatever libraries and calls they
    /// were in. A library stands in for a function that is not known.
    pub fn leader(&self, is_blocked: bool) -> Option<(&str, Amount)> {
        fn name(entry: &Entry) -> &str {
            entry.site().key.function.as_ref().unwrap_or(&entry.site().key.family)
        }
        let entries = self.ranked(is_blocked);
        let sums = entries.iter().map(|entry| {
            let alike = entries.iter().filter(|other| name(other) == name(entry));
            (name(entry), alike.map(|other| other.amount).fold(Amount::default(), Amount::plus))
        });
        sums.into_iter().find(|&(_, amount)| self.dominates(amount, is_blocked))
    }

    /// Whether `amount` is enough of a state's samples to stand for them.
    pub fn dominates(&self, amount: Amount, is_blocked: bool) -> bool {
        u128::from(amount.weight()) * 5 >= u128::from(self.total(is_blocked).weight()) * 3
    }

    /// The innermost of the program's functions that was on the stack in nine samples of ten.
    pub fn common_caller(&self, is_blocked: bool) -> Option<&str> {
        let entries = self.ranked(is_blocked);
        let is_common = |name: &&String| {
            let under = entries.iter().filter(|entry| entry.own_functions.contains(name));
            let weight = under.map(|entry| u128::from(entry.amount.weight())).sum::<u128>();
            weight * 10 >= u128::from(self.total(is_blocked).weight()) * 9
        };
        entries.first()?.own_functions.iter().find(is_common).map(String::as_str)
    }

    /// Roughly the memory that this keeps alive. Stacks share their frames.
    pub fn bytes(&self) -> usize {
        const ENTRY_BYTES: usize = 1024;
        let stacks = self.entries.iter().map(|entry| size_of_val(&entry.site().stack.frames[..]));
        size_of::<Self>() + stacks.map(|bytes| bytes + ENTRY_BYTES).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use runtime_events::tools::{Code, NativeFrame, StackEnd, StackSample};

    use super::*;

    fn site(function: &str) -> Arc<Site> {
        let frame =
            NativeFrame { function: function.into(), code: Code::Own, ..Default::default() };
        let stack =
            Arc::new(NativeStack { frames: vec![Arc::new(frame)], end: StackEnd::Complete });
        let (thread_name, blocked) = ("".into(), None);
        Site::of(&StackSample { tid: 1, thread_name, time_ns: 0, weight_ns: 0, blocked, stack })
    }

    #[test]
    fn a_heavy_function_that_comes_late_is_found_among_any_number_of_light_ones() {
        let (mut tally, heavy) = (StackTally::default(), site("app::heavy"));
        for number in 0..10_000 {
            tally.add(&site(&format!("app::light{number}")), 10);
            if number >= 5000 {
                tally.add(&heavy, 40);
            }
            assert!(tally.entries.len() < MAX_ENTRIES);
        }
        assert_eq!(tally.total(false), Amount { samples: 15_000, ns: 300_000 });
        assert_eq!(
            tally.leader(false),
            Some(("app::heavy", Amount { samples: 5000, ns: 200_000 }))
        );
    }
}
