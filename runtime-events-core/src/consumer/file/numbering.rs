//! Finds out how an OCaml file numbers its phases and counters, which its header does not say.
//!
//! The collector writes certain records in a fixed order, and their ids differ between numberings.

use crate::format::ocaml_ids::{FIRST_DISPUTED_COUNTER, FIRST_DISPUTED_PHASE, Numbering};
use crate::format::record::{Header, ty};

/// A record's type and id.
type Label = (u8, u16);

/// Looks for evidence in one ring's records, in order.
#[derive(Debug, Default)]
pub(super) struct Detector {
    /// The two records before the current one.
    previous: [Label; 2],
    /// Whether an earlier record was lost, or was a phase whose id depends on the numbering.
    is_past_first_phase: bool,
    follows_minor_counter: bool,
    /// The position at which the latest run of disputed counters began, until the run ends.
    pub(super) counters_from: Option<u64>,
}

impl Detector {
    /// Forgets the records so far, because some that followed them were lost.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn restart(&mut self) {
        *self = Self { is_past_first_phase: true, ..Self::default() };
    }

    /// What the record at `position` reveals, together with the ones before it.
    #[cfg_attr(on_demand, inline)]
    pub(super) fn see(&mut self, header: Header, position: u64) -> Numbering {
        use ty::{COUNTER, PHASE_BEGIN as BEGIN, PHASE_END as END};
        let label = (header.ty(), header.id());
        if label.0 == ty::INTERNAL {
            return Numbering::Unknown;
        }
        let [before_last, last] = self.previous;
        self.previous = [last, label];
        let is_disputed_counter = matches!(label, (COUNTER, FIRST_DISPUTED_COUNTER..));
        self.counters_from = is_disputed_counter.then(|| self.counters_from.unwrap_or(position));
        let is_first_phase = matches!(label, (BEGIN | END, FIRST_DISPUTED_PHASE..))
            && !std::mem::replace(&mut self.is_past_first_phase, true);
        self.follows_minor_counter |= label == (COUNTER, 5);
        let ends_minor = label.0 == END && std::mem::take(&mut self.follows_minor_counter);

        match [before_last, last, label] {
            // The last two counters before the begin of `major_slice`.
            [(COUNTER, 24), (COUNTER, 25), (BEGIN, 27)] => Numbering::Upstream,
            [(COUNTER, 21), (COUNTER, 22), (BEGIN, 27)] => Numbering::OxCaml,
            // The two counters in words that 5.5 writes around `minor_allocated`.
            [(COUNTER, 27), (COUNTER, 5), (COUNTER, 26)] => Numbering::Upstream,
            _ if is_disputed_counter => Numbering::Since53,
            // `minor` directly inside `stw_leader`, and `major_slice` directly inside `major`.
            [_, (BEGIN, 35), (BEGIN, 11)] => Numbering::Since53,
            [_, (BEGIN, 32), (BEGIN, 10)] | [_, (BEGIN, 6), (BEGIN, 24)] => Numbering::Before53,
            // The first phase to end after the counter `minor_allocated` is `minor`.
            [.., (END, 11)] if ends_minor => Numbering::Since53,
            [.., (END, 10)] if ends_minor => Numbering::Before53,
            // `stw_handler`, `stw_leader` and `domain_condition_wait`. In the other numbering, these
            // ids are of phases that never come first.
            [.., (BEGIN, 34 | 35 | 42)] if is_first_phase => Numbering::Since53,
            [.., (BEGIN, 31 | 32 | 38)] if is_first_phase => Numbering::Before53,
            _ => Numbering::Unknown,
        }
    }
}
