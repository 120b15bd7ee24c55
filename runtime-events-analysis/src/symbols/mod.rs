//! Names the native frames that a process recorded, and tells from a waker's frames what its task
//! waited for.

#[cfg(feature = "symbols")]
mod elf;
#[cfg(feature = "symbols")]
mod locate;
#[cfg(feature = "symbols")]
mod owner;
#[cfg(feature = "symbols")]
mod table;
mod unnamed;
mod wait_kind;
mod waker;

use std::sync::Arc;

use runtime_events::tools::{NativeModule, ProcessInfo};

#[cfg(feature = "symbols")]
pub use elf::Elf;
pub use runtime_events::tools::NativeFrame;
pub use unnamed::Unnamed;
pub use wait_kind::WaitKind;
pub use waker::wait_kind;

/// Names frames, loading each binary once.
#[derive(Default)]
pub struct Symbols {
    #[cfg(feature = "symbols")]
    binaries: locate::Binaries,
}

impl Symbols {
    /// Names a process's frames, innermost first. Where there is debug info, an offset gives a
    /// frame for each function inlined there too.
    ///
    /// # Errors
    ///
    /// Fails unless it finds the very build that the process ran, with its symbols, or the
    /// recording holds all the names.
    pub fn name(
        &mut self,
        info: &ProcessInfo,
        offsets: &[u32],
    ) -> Result<Vec<NativeFrame>, Unnamed> {
        self.name_from_binary(info, offsets).or_else(|unnamed| saved(info, offsets).ok_or(unnamed))
    }

    fn name_from_binary(
        &mut self,
        info: &ProcessInfo,
        offsets: &[u32],
    ) -> Result<Vec<NativeFrame>, Unnamed> {
        #[cfg(feature = "symbols")]
        {
            let binary = self.binaries.of(info).map_err(Unnamed)?;
            Ok(offsets.iter().flat_map(|&offset| binary.frames_at(offset)).collect())
        }
        #[cfg(not(feature = "symbols"))]
        {
            let _ = (info, offsets);
            Err(Unnamed(unnamed::Cause::NoSymbolsFeature))
        }
    }

    /// The frames with only their binary and addresses, for when [`Self::name`] fails.
    pub fn nameless(info: &ProcessInfo, offsets: &[u32]) -> Vec<NativeFrame> {
        let module = Arc::new(info.binary.as_ref().map_or_else(NativeModule::default, |binary| {
            NativeModule {
                path: binary.path.to_string_lossy().into(),
                build_id: binary.build_id.clone(),
            }
        }));
        let frame = |&offset: &u32| match u64::from(offset).checked_sub(1) {
            Some(address) => {
                NativeFrame { module: Arc::clone(&module), address, ..Default::default() }
            }
            None => NativeFrame::default(),
        };
        offsets.iter().map(frame).collect()
    }
}

/// The frames as the recording names them, if it names them all.
fn saved(info: &ProcessInfo, offsets: &[u32]) -> Option<Vec<NativeFrame>> {
    offsets.iter().find(|&&offset| offset != 0)?;
    let mut frames = Vec::new();
    for (&offset, bare) in offsets.iter().zip(Symbols::nameless(info, offsets)) {
        let named = if offset == 0 { vec![bare.clone()] } else { info.saved_names.get(offset)? };
        let place = |frame| NativeFrame {
            module: Arc::clone(&bare.module),
            address: bare.address,
            ..frame
        };
        frames.extend(named.into_iter().map(place));
    }
    Some(frames)
}

impl std::fmt::Debug for Symbols {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Symbols").finish_non_exhaustive()
    }
}
