//! The perf records that `rte` asks for, as perf_event_open(2) lays them out.

use perf_event_open_sys::bindings as sys;

use crate::os::linux::target::Registers;

pub(super) const SAMPLE_TYPE: u64 = (sys::PERF_SAMPLE_TID
    | sys::PERF_SAMPLE_TIME
    | sys::PERF_SAMPLE_ID
    | sys::PERF_SAMPLE_REGS_USER
    | sys::PERF_SAMPLE_STACK_USER) as u64;
/// By their numbers in `perf_regs.h`: rbp, rsp and rip, or else x29, lr, sp and pc.
pub(super) const REGISTERS: u64 =
    if cfg!(target_arch = "x86_64") { 0b111 << 6 } else { 0b1111 << 29 };

/// Ids are in our pid namespace.
#[derive(Debug)]
pub enum PerfRecord<'a> {
    Sample(Sample<'a>),
    /// The process mapped code.
    Mapped {
        pid: u32,
    },
    /// The process now runs another program.
    Exec {
        pid: u32,
    },
    Exited {
        pid: u32,
        tid: u32,
    },
    Lost {
        count: u64,
    },
}

#[derive(Debug)]
pub struct Sample<'a> {
    pub pid: u32,
    pub tid: u32,
    /// On the host's monotonic clock.
    pub time_ns: u64,
    /// The event that was opened, even if the thread has inherited a copy of it.
    pub(super) event: u64,
    pub registers: Registers,
    /// Starts at the stack pointer.
    pub stack: &'a [u8],
    /// Whether the stack filled all the room that it had.
    pub is_full: bool,
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn short(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn long(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }
}

/// `None` for a record that is of no use.
pub(super) fn parse(kind: u32, flags: u16, body: &[u8]) -> Option<PerfRecord<'_>> {
    let mut fields = Fields(body);
    Some(match kind {
        sys::PERF_RECORD_SAMPLE => PerfRecord::Sample(sample(fields)?),
        sys::PERF_RECORD_MMAP => PerfRecord::Mapped { pid: fields.short()? },
        sys::PERF_RECORD_COMM if u32::from(flags) & sys::PERF_RECORD_MISC_COMM_EXEC != 0 => {
            PerfRecord::Exec { pid: fields.short()? }
        }
        sys::PERF_RECORD_EXIT => {
            let (pid, _parent) = (fields.short()?, fields.short()?);
            PerfRecord::Exited { pid, tid: fields.short()? }
        }
        sys::PERF_RECORD_LOST => PerfRecord::Lost { count: fields.long().and(fields.long())? },
        _ => return None,
    })
}

fn sample(mut fields: Fields<'_>) -> Option<Sample<'_>> {
    let (pid, tid) = (fields.short()?, fields.short()?);
    let (time_ns, event) = (fields.long()?, fields.long()?);
    // A thread that is exiting has no user registers.
    fields.long().filter(|&abi| abi == u64::from(sys::PERF_SAMPLE_REGS_ABI_64))?;
    let fp = fields.long()?;
    let lr = if cfg!(target_arch = "x86_64") { 0 } else { fields.long()? };
    let registers = Registers { sp: fields.long()?, ip: fields.long()?, fp, lr };
    let room = fields.long()? as usize;
    let (stack, rest) = fields.0.split_at_checked(room)?;
    let used = Fields(rest).long().unwrap_or(0) as usize;
    let (stack, is_full) = (stack.get(..used)?, used == room);
    Some(Sample { pid, tid, time_ns, event, registers, stack, is_full })
}
