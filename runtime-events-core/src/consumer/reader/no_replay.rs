//! Replaces `replay` when the feature `recordings` is off.

use std::fs::File;
use std::path::Path;

use super::open_files::Reader;
#[cfg(feature = "tools")]
use crate::model::{History, HistoryAreas};
use crate::model::{Listing, read_error};
use crate::{Error, ErrorKind};

#[derive(Debug, Default)]
pub(crate) struct Replays;

impl Replays {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::empty()
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn oldest_ns(&self, _replay: usize) -> Option<u64> {
        None
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn full_until_ns(&self) -> Option<u64> {
        None
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn skip(&mut self) {}
}

impl Reader {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn add_recording(&mut self, path: &Path, _: File) -> Result<(), Error> {
        let cause = "it is a recording, which this build cannot read; \
                     turn on the feature `recordings` of runtime-events";
        Err(read_error::reading(ErrorKind::Unsupported, path, cause))
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn load_chunk(&mut self, _replay: usize) -> Result<(), Error> {
        Ok(())
    }

    pub fn has_picks(&self) -> bool {
        false
    }

    pub fn last_gap_ns(&self, _process: usize, _instance: u64) -> Option<u64> {
        None
    }

    #[cfg(feature = "tools")]
    pub(crate) fn saved_history(
        &mut self,
        _: usize,
        _: HistoryAreas,
    ) -> Result<Option<History>, Error> {
        Ok(None)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn saved_catalog(&mut self, _process: usize) -> Result<Vec<Listing>, Error> {
        Ok(Vec::new())
    }
}
