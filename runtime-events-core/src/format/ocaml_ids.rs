//! The ids and names of OCaml's phases, counters and lifecycle events, as numbered in OCaml 5.3.

/// Defines an enum whose variants are numbered in order, each with its OCaml name.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $vocabulary:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $vocabulary {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl $vocabulary {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The id stored in records, as numbered in OCaml 5.3.
            #[must_use]
            pub const fn id(self) -> u16 {
                self as u16
            }

            /// Returns the variant that has this id in OCaml 5.3.
            #[must_use]
            pub fn from_id(id: u16) -> Option<Self> {
                Self::ALL.get(usize::from(id)).copied()
            }

            /// The name that readers report for these records.
            #[must_use]
            #[cfg_attr(on_demand, inline)]
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

vocabulary! {
    /// A phase of a language runtime, such as a minor collection.
    Phase {
        ExplicitGcSet = "explicit_gc_set",
        ExplicitGcStat = "explicit_gc_stat",
        ExplicitGcMinor = "explicit_gc_minor",
        ExplicitGcMajor = "explicit_gc_major",
        ExplicitGcFullMajor = "explicit_gc_full_major",
        ExplicitGcCompact = "explicit_gc_compact",
        Major = "major",
        MajorSweep = "major_sweep",
        MajorMarkRoots = "major_mark_roots",
        MajorMemprofRoots = "major_memprof_roots",
        MajorMark = "major_mark",
        Minor = "minor",
        MinorLocalRoots = "minor_local_roots",
        MinorMemprofRoots = "minor_memprof_roots",
        MinorMemprofClean = "minor_memprof_clean",
        MinorFinalized = "minor_finalized",
        ExplicitGcMajorSlice = "explicit_gc_major_slice",
        FinaliseUpdateFirst = "finalise_update_first",
        FinaliseUpdateLast = "finalise_update_last",
        InterruptRemote = "interrupt_remote",
        MajorEpheMark = "major_ephe_mark",
        MajorEpheSweep = "major_ephe_sweep",
        MajorFinishMarking = "major_finish_marking",
        MajorGcCycleDomains = "major_gc_cycle_domains",
        MajorGcPhaseChange = "major_gc_phase_change",
        MajorGcStw = "major_gc_stw",
        MajorMarkOpportunistic = "major_mark_opportunistic",
        MajorSlice = "major_slice",
        MajorFinishCycle = "major_finish_cycle",
        MinorClear = "minor_clear",
        MinorFinalizersOldify = "minor_finalizers_oldify",
        MinorGlobalRoots = "minor_global_roots",
        MinorLeaveBarrier = "minor_leave_barrier",
        StwApiBarrier = "stw_api_barrier",
        StwHandler = "stw_handler",
        StwLeader = "stw_leader",
        MajorFinishSweeping = "major_finish_sweeping",
        MajorMemprofClean = "major_memprof_clean",
        MinorFinalizersAdmin = "minor_finalizers_admin",
        MinorRememberedSet = "minor_remembered_set",
        MinorRememberedSetPromote = "minor_remembered_set_promote",
        MinorLocalRootsPromote = "minor_local_roots_promote",
        DomainConditionWait = "domain_condition_wait",
        DomainResizeHeapReservation = "domain_resize_heap_reservation",
        Compaction = "compaction",
        CompactionEvacuate = "compaction_evacuate",
        CompactionForward = "compaction_forward",
        CompactionRelease = "compaction_release",
    }
}

vocabulary! {
    /// A quantity that a language runtime reports.
    Counter {
        ForceMinorAllocSmall = "force_minor_alloc_small",
        ForceMinorMakeVect = "force_minor_make_vect",
        ForceMinorSetMinorHeapSize = "force_minor_set_minor_heap_size",
        ForceMinorMemprof = "force_minor_memprof",
        MinorPromoted = "minor_promoted",
        MinorAllocated = "minor_allocated",
        RequestMajorAllocShr = "request_major_alloc_shr",
        RequestMajorAdjustGcSpeed = "request_major_adjust_gc_speed",
        RequestMinorReallocRefTable = "request_minor_realloc_ref_table",
        RequestMinorReallocEpheRefTable = "request_minor_realloc_ephe_ref_table",
        RequestMinorReallocCustomTable = "request_minor_realloc_custom_table",
        MajorHeapPoolWords = "major_heap_pool_words",
        MajorHeapPoolLiveWords = "major_heap_pool_live_words",
        MajorHeapLargeWords = "major_heap_large_words",
        MajorHeapPoolFragWords = "major_heap_pool_frag_words",
        MajorHeapPoolLiveBlocks = "major_heap_pool_live_blocks",
        MajorHeapLargeBlocks = "major_heap_large_blocks",
        MajorHeapWords = "major_heap_words",
        MajorAllocatedWords = "major_allocated_words",
        MajorAllocatedWork = "major_allocated_work",
        MajorDependentWork = "major_dependent_work",
        MajorExtraWork = "major_extra_work",
        MajorWorkCounter = "major_work_counter",
        MajorAllocCounter = "major_alloc_counter",
        MajorSliceTarget = "major_slice_target",
        MajorSliceBudget = "major_slice_budget",
    }
}

vocabulary! {
    /// A lifecycle event of a process or thread. OCaml calls a thread with a ring a domain.
    Lifecycle {
        RingStart = "ring_start",
        RingStop = "ring_stop",
        RingPause = "ring_pause",
        RingResume = "ring_resume",
        ForkParent = "fork_parent",
        ForkChild = "fork_child",
        DomainSpawn = "domain_spawn",
        DomainTerminate = "domain_terminate",
    }
}

/// How a file numbers its phases and counters. OCaml 5.3 inserted four phases, and OxCaml then gave
/// the next ids other meanings than OCaml did. Neither marks its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numbering {
    /// Only the ids that mean the same in every version have names.
    Unknown,
    /// OCaml 5.0 to 5.2.
    Before53,
    /// One of the next two, or a later version. Only the ids that those two share have names.
    #[default]
    Since53,
    /// OCaml 5.3 to 5.5, and this library.
    Upstream,
    /// OxCaml, a fork whose ids differ from phase 48 and counter 17 on.
    OxCaml,
}

/// The lowest ids whose meaning depends on the numbering.
pub(crate) const FIRST_DISPUTED_PHASE: u16 = Phase::MajorMemprofRoots.id();
pub(crate) const FIRST_DISPUTED_COUNTER: u16 = Counter::MajorHeapWords.id();

const INSERTED_IN_53: [Phase; 4] = [
    Phase::MajorMemprofRoots,
    Phase::MinorMemprofRoots,
    Phase::MinorMemprofClean,
    Phase::MajorMemprofClean,
];
/// Added after 5.3. These are read but never written, because they would crash 5.3's reader.
const LATER_PHASES: [&str; 2] = ["empty_minor", "minor_ephe_clean"];
const LATER_COUNTERS: [&str; 2] = ["minor_allocated_words", "minor_promoted_words"];
const OXCAML_PHASES: [&str; 2] = ["minor_ephe_clean", "minor_dependent"];
const OXCAML_COUNTERS: [&str; 7] = [
    "request_minor_realloc_dependent_table",
    "major_slice_alloc_words",
    "major_slice_alloc_dependent_words",
    "major_slice_new_work",
    "major_slice_total_work",
    "major_slice_budget",
    "major_slice_work_done",
];

impl Numbering {
    /// The names of the phases, in the order of their ids.
    #[cfg_attr(on_demand, inline)]
    pub fn phase_names(self) -> impl Iterator<Item = &'static str> {
        let (of_53, later): (_, &[&str]) = match self {
            Self::Unknown => (&Phase::ALL[..FIRST_DISPUTED_PHASE.into()], &[]),
            Self::Before53 | Self::Since53 => (Phase::ALL, &[]),
            Self::Upstream => (Phase::ALL, &LATER_PHASES),
            Self::OxCaml => (Phase::ALL, &OXCAML_PHASES),
        };
        let exists =
            move |phase: &&Phase| self != Self::Before53 || !INSERTED_IN_53.contains(phase);
        of_53.iter().filter(exists).map(|phase| phase.name()).chain(later.iter().copied())
    }

    /// The names of the counters, in the order of their ids.
    #[cfg_attr(on_demand, inline)]
    pub fn counter_names(self) -> impl Iterator<Item = &'static str> {
        let shared = &Counter::ALL[..FIRST_DISPUTED_COUNTER.into()];
        let (of_53, later): (_, &[&str]) = match self {
            Self::Unknown | Self::Before53 | Self::Since53 => (shared, &[]),
            Self::Upstream => (Counter::ALL, &LATER_COUNTERS),
            Self::OxCaml => (shared, &OXCAML_COUNTERS),
        };
        of_53.iter().map(|counter| counter.name()).chain(later.iter().copied())
    }

    /// Whether no further record can give names to more ids.
    pub(crate) fn is_final(self) -> bool {
        !matches!(self, Self::Unknown | Self::Since53)
    }

    /// Adds what a record revealed. Evidence that contradicts what is known is ignored.
    pub(crate) fn refined(self, found: Self) -> Self {
        match (self, found) {
            (Self::Unknown, _) | (Self::Since53, Self::Upstream | Self::OxCaml) => found,
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_those_of_each_ocaml_version() {
        let name = |numbering: Numbering, id| numbering.phase_names().nth(id);
        assert_eq!(name(Numbering::Before53, 10), Some("minor"));
        assert_eq!(name(Numbering::Before53, 43), Some("compaction_release"));
        assert_eq!(name(Numbering::Before53, 44), None);
        assert_eq!(name(Numbering::Since53, 11), Some("minor"));
        assert_eq!(name(Numbering::Since53, 48), None);
        assert_eq!(name(Numbering::Unknown, 8), Some("major_mark_roots"));
        assert_eq!(name(Numbering::Unknown, 9), None);
        assert_eq!(name(Numbering::Upstream, 48), Some("empty_minor"));
        assert_eq!(name(Numbering::OxCaml, 48), Some("minor_ephe_clean"));
        let name = |numbering: Numbering, id| numbering.counter_names().nth(id);
        assert_eq!(name(Numbering::Before53, 17), None);
        assert_eq!(name(Numbering::Upstream, 27), Some("minor_promoted_words"));
        assert_eq!(name(Numbering::OxCaml, 23), Some("major_slice_work_done"));
        assert_eq!(name(Numbering::OxCaml, 24), None);
        assert_eq!((Phase::CompactionRelease.id(), Counter::MinorAllocated.id()), (47, 5));
        assert_eq!(Lifecycle::from_id(7), Some(Lifecycle::DomainTerminate));
    }
}
