//! The report of `rte gc-stats`. The field names are the keys of its JSON.

use runtime_events::tools::{Process, Reader, Runtime};
use serde::Serialize;

use super::pauses::PauseRow;
use super::role::Total;
use super::{Domain, GcStats, of_process};
use crate::coverage::Coverage;
use crate::records::is_default;
use crate::stats::ProcessRow;

const WORD_BYTES: u64 = 8;

#[derive(Serialize)]
pub struct Report {
    pub wall_time_ns: u64,
    /// As in `olly`: the sum of the domains' wall times, whether they ran or waited.
    pub cpu_time_ns: u64,
    pub gc_time_ns: u64,
    pub gc_share: f64,
    pub minor_collections: u64,
    pub major_collections: u64,
    pub forced_major_collections: u64,
    pub compactions: u64,
    #[serde(flatten)]
    pub words: Words,
    /// The peak of the largest process. No record holds it, so it is unknown for a dead process.
    pub peak_rss_bytes: Option<u64>,
    pub pauses: PauseRow,
    pub domains: Vec<DomainRow>,
    pub processes: Vec<ProcessRow>,
    pub coverage: Option<Coverage>,
    pub lost: u64,
    pub lost_words: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

#[derive(Serialize)]
pub struct DomainRow {
    pub pid: u32,
    pub domain: u32,
    pub wall_time_ns: u64,
    pub gc_time_ns: u64,
    pub gc_share: f64,
    #[serde(flatten)]
    pub words: Words,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

#[derive(Serialize)]
pub struct Words {
    /// Words allocated in either heap. A promoted word counts once.
    pub allocated_words: u64,
    pub minor_words: u64,
    pub promoted_words: u64,
    /// Includes the promoted words.
    pub major_words: u64,
}

impl Words {
    fn of(total: impl Fn(Total) -> u64) -> Self {
        let minor_words = total(Total::MinorBytes) / WORD_BYTES;
        let promoted_words = total(Total::PromotedBytes) / WORD_BYTES;
        // The counter misses what follows a domain's last major slice, and OCaml 5.2 lacks it.
        let major_words = total(Total::MajorWords).max(promoted_words);
        let allocated_words = minor_words.saturating_add(major_words - promoted_words);
        Self { allocated_words, minor_words, promoted_words, major_words }
    }
}

/// A process that has a collector.
struct Heap<'a> {
    index: usize,
    process: &'a Process,
    domains: Vec<(u32, &'a Domain)>,
    end_ns: u64,
    /// Whether records are missing that could have been any domain's.
    is_incomplete: bool,
}

impl Heap<'_> {
    fn collections(&self, total: Total) -> u64 {
        let counts = self.domains.iter().map(|(_, domain)| domain.total(total));
        // Every OCaml domain takes part in each collection, and the first domain sees them all.
        let is_shared = self.process.info().runtime == Runtime::Ocaml;
        if is_shared && total != Total::ForcedCollections {
            counts.max().unwrap_or(0)
        } else {
            sum(counts)
        }
    }

    fn rows(&self) -> impl Iterator<Item = DomainRow> {
        self.domains.iter().map(|&(number, domain)| {
            let wall_time_ns = domain.wall_ns(self.end_ns);
            DomainRow {
                pid: self.process.info().pid,
                domain: number,
                wall_time_ns,
                gc_time_ns: domain.gc_ns,
                gc_share: share(domain.gc_ns, wall_time_ns),
                words: Words::of(|total| domain.total(total)),
                partial: self.is_incomplete || domain.has_gap,
            }
        })
    }
}

impl GcStats {
    /// `peak_rss` gives the peak memory of the process with an index, which no record holds.
    pub fn report(&self, reader: &Reader, peak_rss: impl Fn(usize) -> Option<u64>) -> Report {
        let processes = reader.processes().iter().enumerate();
        let heaps: Vec<_> =
            processes.filter_map(|(index, process)| self.heap(index, process)).collect();
        let domains: Vec<_> = heaps.iter().flat_map(Heap::rows).collect();
        let sum_of = |field: fn(&DomainRow) -> u64| sum(domains.iter().map(field));
        let collections = |total| sum(heaps.iter().map(|heap| heap.collections(total)));
        let (cpu_time_ns, gc_time_ns) =
            (sum_of(|row| row.wall_time_ns), sum_of(|row| row.gc_time_ns));
        let start_ns =
            heaps.iter().flat_map(|heap| &heap.domains).filter_map(|entry| entry.1.first_ns).min();
        let end_ns = heaps.iter().map(|heap| heap.end_ns).max().unwrap_or(0);
        let (lost, lost_words) = (reader.loss().records(), reader.loss().words());
        Report {
            wall_time_ns: end_ns.saturating_sub(start_ns.unwrap_or(end_ns)),
            cpu_time_ns,
            gc_time_ns,
            gc_share: share(gc_time_ns, cpu_time_ns),
            minor_collections: collections(Total::MinorCollections),
            major_collections: collections(Total::MajorCollections),
            forced_major_collections: collections(Total::ForcedCollections),
            compactions: collections(Total::Compactions),
            words: Words {
                allocated_words: sum_of(|row| row.words.allocated_words),
                minor_words: sum_of(|row| row.words.minor_words),
                promoted_words: sum_of(|row| row.words.promoted_words),
                major_words: sum_of(|row| row.words.major_words),
            },
            peak_rss_bytes: heaps.iter().filter_map(|heap| peak_rss(heap.index)).max(),
            pauses: self.pauses.row(),
            processes: heaps.iter().map(|heap| ProcessRow::of(heap.process)).collect(),
            coverage: self.coverage.clone(),
            lost,
            lost_words,
            partial: lost > 0 || lost_words > 0 || domains.iter().any(|row| row.partial),
            domains,
        }
    }

    fn heap<'a>(&'a self, index: usize, process: &'a Process) -> Option<Heap<'a>> {
        let all = self.domains.range(of_process(index));
        let is_ocaml = process.info().runtime == Runtime::Ocaml;
        let domains = all.clone().filter(|(_, domain)| is_ocaml || domain.collects);
        let domains: Vec<_> = domains.map(|(&(_, number), domain)| (number, domain)).collect();
        let last_ns = all.clone().map(|(_, domain)| domain.last_ns).max()?;
        let status = process.status();
        let observed_ns = status.observed_ns.min(self.windows.end_ns(index));
        (!domains.is_empty()).then(|| Heap {
            index,
            process,
            domains,
            end_ns: if status.alive { observed_ns.max(last_ns) } else { last_ns },
            is_incomplete: all.clone().any(|entry| entry.1.paused_or_resumed)
                || process.loss().dropped() > 0,
        })
    }
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
