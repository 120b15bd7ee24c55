//! The moments at which UTC jumped against a process's timestamps.

use std::sync::{Arc, PoisonError, RwLock};

/// The most steps that are kept for a process. Beyond that, the oldest are dropped.
const MAX_STEPS: usize = 1024;

/// A timestamp, and the offset from timestamps to UTC that holds from then on.
pub type UtcStep = (u64, i64);

/// Clones share their steps, so that a span that began before a step learns of it too.
#[derive(Clone, Debug, Default)]
pub struct UtcSteps(Arc<RwLock<KnownSteps>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KnownSteps {
    /// In order of time.
    pub(crate) logged: Vec<UtcStep>,
    /// The reader's own offset, for the time after the last record.
    pub(crate) observed: Option<UtcStep>,
}

impl UtcSteps {
    fn read<R>(&self, read: impl FnOnce(&KnownSteps) -> R) -> R {
        read(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn change(&self, change: impl FnOnce(&mut KnownSteps)) {
        change(&mut self.0.write().unwrap_or_else(PoisonError::into_inner));
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn known(&self) -> KnownSteps {
        self.read(KnownSteps::clone)
    }

    /// The offset of the last step at or before `time_ns`.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn offset_at(&self, time_ns: u64) -> Option<i64> {
        self.read(|KnownSteps { logged, observed }| {
            let earlier = &logged[..logged.partition_point(|step| step.0 <= time_ns)];
            let observed = observed.filter(|step| step.0 <= time_ns);
            earlier.last().copied().max(observed).map(|(_, offset_ns)| offset_ns)
        })
    }

    /// Adding a step again does nothing.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn add(&self, time_ns: u64, offset_ns: i64) {
        self.change(|KnownSteps { logged, .. }| {
            if let Err(index) = logged.binary_search_by_key(&time_ns, |step| step.0) {
                logged.insert(index, (time_ns, offset_ns));
                logged.drain(..logged.len().saturating_sub(MAX_STEPS));
            }
        });
    }

    /// Replaces the observed step, unless that is the later one.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn observe(&self, time_ns: u64, offset_ns: i64) {
        self.change(|steps| steps.observed = steps.observed.max(Some((time_ns, offset_ns))));
    }

    /// Moves the observed step, if there is one, to the present.
    pub(crate) fn postpone_observed(&self, now_ns: impl FnOnce() -> u64) {
        if let Some((_, offset_ns)) = self.read(|steps| steps.observed) {
            self.observe(now_ns(), offset_ns);
        }
    }

    #[cfg(feature = "recordings")]
    pub(crate) fn count(&self) -> usize {
        self.read(|steps| steps.logged.len())
    }

    /// Adds what another chunk of a recording knows of the same process.
    #[cfg(feature = "recordings")]
    pub(crate) fn merge(&self, other: KnownSteps) {
        other.logged.into_iter().for_each(|(time_ns, offset_ns)| self.add(time_ns, offset_ns));
        other
            .observed
            .into_iter()
            .for_each(|(time_ns, offset_ns)| self.observe(time_ns, offset_ns));
    }
}

impl PartialEq for UtcSteps {
    #[cfg_attr(on_demand, inline)]
    fn eq(&self, other: &Self) -> bool {
        self.known() == other.known()
    }
}

impl Eq for UtcSteps {}
