//! Identifies a record's event from its header.

use crate::format::catalog::EventKind;
use crate::format::ocaml_ids::{Lifecycle, Numbering};
use crate::format::record::{Header, ty};
use crate::format::ring::FrameLabel;

/// Who defined an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    User,
    /// A language runtime's [`Phase`](crate::runtime::Phase), recorded as a span.
    Phase,
    /// A language runtime's [`Counter`](crate::runtime::Counter), recorded as an int.
    Counter,
    Lifecycle,
    /// A language runtime's allocation counts by size.
    Alloc,
}

/// Each class has its own id space, so a class and an id together identify an event.
const CLASSES: [(Origin, EventKind); 8] = [
    (Origin::User, EventKind::Unit),
    (Origin::User, EventKind::Int),
    (Origin::User, EventKind::Span),
    (Origin::User, EventKind::Custom),
    (Origin::Phase, EventKind::Span),
    (Origin::Counter, EventKind::Int),
    (Origin::Alloc, EventKind::Custom),
    (Origin::Lifecycle, EventKind::Int),
];
const LIFECYCLE_CLASS: u8 = 7;
const NO_CLASS: u8 = 8;
const CLASS_OF_TYPE: [u8; 32] = {
    let mut classes = [NO_CLASS; 32];
    let mut ty = 0;
    while ty < 32 {
        classes[ty as usize] = match ty {
            ty::UNIT => 0,
            ty::INT => 1,
            ty::BEGIN | ty::END | ty::CLOSE => 2,
            ty::CUSTOM | ty::EXTENDED_CUSTOM => 3,
            ty::PHASE_BEGIN | ty::PHASE_END => 4,
            ty::COUNTER => 5,
            ty::ALLOC => 6,
            ty::LIFECYCLE => LIFECYCLE_CLASS,
            _ => NO_CLASS,
        };
        ty += 1;
    }
    classes
};

/// A class and an id, packed as an index into the process's `EventTable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EventAddress(pub(crate) u16);

impl EventAddress {
    /// `None` for internal records, and for types that this release does not know.
    #[inline]
    pub(crate) fn of(header: Header) -> Option<Self> {
        let class = CLASS_OF_TYPE[usize::from(header.ty())];
        (class < NO_CLASS).then(|| Self(header.id() << 3 | u16::from(class)))
    }

    /// The address of a counted record, as an index. Any other record's index is past the end of
    /// every table, so one bounds check covers both conditions.
    #[inline(always)]
    pub(crate) fn index_if_counted(header: Header) -> usize {
        const OFFSETS: [u32; 32] = {
            let (mut offsets, mut ty) = ([1 << u16::BITS; 32], 0);
            while ty < 32 {
                if CLASS_OF_TYPE[ty] < LIFECYCLE_CLASS {
                    offsets[ty] = CLASS_OF_TYPE[ty] as u32;
                }
                ty += 1;
            }
            offsets
        };
        ((u32::from(header.id()) << 3) + OFFSETS[usize::from(header.ty())]) as usize
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn of_frame(label: FrameLabel) -> Self {
        let ty = if label.is_phase() { ty::PHASE_BEGIN } else { ty::BEGIN };
        Self(label.id() << 3 | u16::from(CLASS_OF_TYPE[usize::from(ty)]))
    }

    /// The address of fields that the event `id` adds to an open span.
    pub(crate) fn of_late_fields(id: u16) -> Self {
        Self(id << 3 | u16::from(CLASS_OF_TYPE[usize::from(ty::EXTENDED_CUSTOM)]))
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn id(self) -> u16 {
        self.0 >> 3
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn class(self) -> (Origin, EventKind) {
        CLASSES[usize::from(self.0 & 7)]
    }

    /// OCaml's name for this id, or else a name such as `phase#57`.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn fallback_name(self, numbering: Numbering) -> String {
        let id = self.id();
        let (known, noun) = match self.class().0 {
            Origin::User => (None, "event"),
            Origin::Phase => (numbering.phase_names().nth(id.into()), "phase"),
            Origin::Counter => (numbering.counter_names().nth(id.into()), "counter"),
            Origin::Lifecycle => (Lifecycle::from_id(id).map(Lifecycle::name), "lifecycle"),
            Origin::Alloc => (Some("alloc"), "alloc"),
        };
        known.map_or_else(|| format!("{noun}#{id}"), str::to_owned)
    }
}
