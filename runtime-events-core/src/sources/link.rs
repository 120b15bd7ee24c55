//! The record that links one async span to another that it has led to.

use crate::EventPayload;
use crate::producer::macro_support::{emit, event_site};
use crate::producer::{Name, Site};

static SITE: &Site =
    crate::__site!(event_site::<Link>(Name::Literal("span.link"), file!(), line!()));

/// Both ends are instance ids.
#[derive(EventPayload)]
#[payload(crate = crate)]
pub(super) struct Link {
    /// 0 if a task is spawned outside any async span.
    pub(super) from: u64,
    pub(super) to: u64,
    pub(super) kind: LinkKind,
}

#[derive(EventPayload)]
#[payload(crate = crate)]
pub(super) enum LinkKind {
    Spawn,
    FollowsFrom,
}

impl Link {
    pub(super) fn emit(self) {
        if self.from != self.to {
            emit(SITE, &self);
        }
    }
}
