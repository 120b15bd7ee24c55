//! The names that a recording holds for the frames that a process took itself.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use super::NativeFrame;

/// Clones share their names, since a later file of a recording may add some.
#[derive(Clone, Debug, Default)]
pub struct SavedNames(Arc<RwLock<BTreeMap<u32, Vec<NativeFrame>>>>);

impl SavedNames {
    /// The frames at an offset, innermost first. They lack their module and address.
    #[cfg_attr(on_demand, inline)]
    pub fn get(&self, offset: u32) -> Option<Vec<NativeFrame>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&offset).cloned()
    }

    #[cfg(feature = "recordings")]
    pub(crate) fn insert(&self, offset: u32, frames: Vec<NativeFrame>) {
        if !frames.is_empty() {
            self.0.write().unwrap_or_else(PoisonError::into_inner).insert(offset, frames);
        }
    }
}

/// Names are no part of what identifies a process.
impl PartialEq for SavedNames {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SavedNames {}
