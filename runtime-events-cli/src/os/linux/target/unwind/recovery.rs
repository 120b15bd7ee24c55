//! Works out the frame pointer of a blocked thread's function, which the kernel does not show.
//!
//! The function's code gives the size of its frame. The stack is never searched for something that
//! merely looks like a return address, since it is full of old ones.

use super::super::binary::Tables;
use super::super::proc::Task;
use super::frame_size::{self, AROUND_BYTES, Caller, MAX_CODE_BYTES};
use super::memory::Memory;

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// In the binary's file.
    pub(super) address: u64,
    pub(super) bias: u64,
    pub(super) sp: u64,
}

/// The unwind tables say that the frame pointer is `depth` below the caller's stack pointer.
pub(super) fn frame_pointer(
    memory: &mut Memory,
    tables: &mut Tables,
    Place { address, bias, sp }: Place,
    depth: u64,
) -> Option<u64> {
    let task = memory.task().filter(|_| cfg!(target_arch = "x86_64"))?;
    let function = tables.function_at(address)?;
    let entry = function.start.wrapping_add(bias);
    let sizes = tables.frame_size(address, || {
        let mut code = vec![0; (function.end - function.start).min(MAX_CODE_BYTES) as usize];
        Some(frame_size::at(task.memory(entry, &mut code).ok()?, address - function.start, depth))
    })?;
    let is_exact = sizes.start() == sizes.end();
    let mut fitting = sizes.step_by(8).filter_map(|size| {
        let caller_sp = sp.checked_add(size)?;
        let caller = caller_before(task, memory.word(caller_sp.checked_sub(8)?).ok()?)?;
        // Aligning leaves a few sizes. One counts only if it returns to a call of this very function.
        (is_exact || callee(task, caller) == Some(entry)).then_some(caller_sp)
    });
    let caller_sp = fitting.next().filter(|_| fitting.next().is_none())?;
    caller_sp.checked_sub(depth)
}

fn caller_before(task: Task, return_address: u64) -> Option<Caller> {
    let start = return_address.checked_sub(AROUND_BYTES as u64)?;
    frame_size::caller(task.memory(start, &mut [0; AROUND_BYTES * 2]).ok()?, return_address)
}

fn callee(task: Task, caller: Caller) -> Option<u64> {
    match caller {
        Caller::Direct(address) => Some(address),
        Caller::Through(slot) => {
            Some(u64::from_le_bytes(*task.memory(slot, &mut [0; 8]).ok()?.first_chunk()?))
        }
        Caller::Other => None,
    }
}
