//! Stand-ins for the operations that a platform lacks.

#[cfg(not(unix))]
pub(crate) mod inspect;
pub(super) mod record;
