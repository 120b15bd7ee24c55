//! Native frames, the binary whose code they point into, and fatal signals. They need the feature
//! `stacks`, and Linux on x86-64 or aarch64.

#[cfg(native_frames)]
mod binary;
#[cfg(native_frames)]
mod signals;
#[cfg(native_frames)]
mod spare_stack;
#[cfg(native_frames)]
mod unwind;

#[cfg(native_frames)]
pub(crate) use binary::{describe_other_binary, describe_own_binary};
#[cfg(native_frames)]
pub(crate) use signals::*;
#[cfg(native_frames)]
pub(crate) use unwind::interrupted_frames;
#[cfg(native_frames)]
pub use unwind::native_frames;

/// Whether [`native_frames`] can return any.
pub const HAS_NATIVE_FRAMES: bool = cfg!(native_frames);

/// A panic keeps this many of its innermost frames.
pub const MAX_PANIC_FRAMES: usize = 96;

/// The executable or shared object that holds this library.
#[cfg_attr(not(native_frames), allow(dead_code))]
pub(crate) struct OwnBinary<'a> {
    /// Empty if unknown, as is `build_id`.
    pub(crate) path: &'a [u8],
    pub(crate) build_id: &'a [u8],
    /// What the loader added to the addresses in the file.
    pub(crate) load_address: u64,
}

#[cfg(not(native_frames))]
pub(crate) fn describe_own_binary(_: impl FnOnce(OwnBinary<'_>)) {}

#[cfg(not(native_frames))]
pub fn native_frames(_skip: usize, _out: &mut [u32]) -> usize {
    0
}
