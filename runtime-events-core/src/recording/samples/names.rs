//! A chunk of names for the frames that a process took itself.

use std::sync::Arc;

use super::{read_frame, write_frame};
use crate::model::{NativeFrame, ProcessInfo};
use crate::recording::allowance::Allowance;
use crate::recording::definitions::Definitions;
use crate::recording::wire::{BodyReader, BodyWriter, MAX_LIST};

/// Encodes the first of `names` that fit in about `max_bytes`.
pub(crate) fn write(
    (number, info): (u64, &Arc<ProcessInfo>),
    names: &[(u32, Vec<NativeFrame>)],
    mut max_bytes: usize,
) -> BodyWriter {
    let entries = names.iter().take(MAX_LIST).map_while(|(offset, frames)| {
        let mut entry = BodyWriter::default();
        entry.number((*offset).into());
        entry.list(frames, write_frame);
        max_bytes = max_bytes.checked_sub(entry.0.len())?;
        Some(entry)
    });
    let (mut definitions, mut out) = (Definitions::default(), BodyWriter::default());
    definitions.process(number, info);
    definitions.write(&mut out);
    out.list(&Vec::from_iter(entries), |out, entry| out.0.extend(&entry.0));
    out
}

/// Reads what follows the definitions into the process's saved names.
pub(crate) fn read(
    mut input: BodyReader<'_>,
    info: &ProcessInfo,
    allowance: &mut Allowance,
) -> Option<()> {
    let blank = NativeFrame::default();
    let read = input.list(|input| {
        let offset = input.number_as()?;
        let frames = input.list(|input| {
            allowance.charge(size_of::<NativeFrame>() + input.0.len())?;
            read_frame(input, blank.clone())
        })?;
        info.saved_names.insert(offset, frames);
        Some(())
    });
    read.map(drop)
}
