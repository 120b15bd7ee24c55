//! Samples running threads with perf: their registers and a copy of their stacks.
//!
//! A thread that starts later inherits its creator's events, but only events that are bound to a CPU
//! can be both inherited and read. So each thread gets one for each CPU, and each CPU has one ring.

mod record;
mod ring;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};
use runtime_events::tools::SampledCpu;
use rustc_hash::FxHashMap;

pub use self::record::PerfRecord;
use self::ring::Ring;

/// Nearly the most that a record can hold. The kernel copies only as much as the stack has.
const STACK_BYTES: u32 = 60 << 10;
/// Every sample takes the full [`STACK_BYTES`] of its ring.
const RING_BYTES: [usize; 5] = [4 << 20, 2 << 20, 1 << 20, 512 << 10, 128 << 10];
/// The rings are locked in memory. Only the size that the kernel grants to anyone may exceed this.
const ALL_RINGS_BYTES: usize = 16 << 20;
const GRANTED_RING_BYTES: usize = 512 << 10;
/// Bounds the table of events in use, in case the records of threads' exits are lost.
const MAX_EVENTS_IN_USE: usize = 1 << 16;

/// Why running threads cannot be sampled.
#[derive(Debug)]
pub enum PerfRefusal {
    /// `rte` may not even sample itself.
    Perf(io::Error),
    LockedMemory,
    Descriptors,
    Process(io::Error),
}

/// Sampling of a thread and of those that it starts. It stops when this is dropped.
pub struct ThreadEvents {
    _descriptors: Vec<OwnedFd>,
}

pub struct Perf {
    rings: Vec<Ring>,
    /// What to open for each thread and CPU.
    event: perf_event_attr,
    /// By thread and CPU, the one event whose samples count. A thread that starts while its process
    /// is being attached can have both its own and an inherited one.
    events_in_use: FxHashMap<(u32, i32), u64>,
}

impl Perf {
    /// The first call on an idle machine takes tens of milliseconds, so make it before launching.
    pub fn open(period: Duration) -> Result<Self, PerfRefusal> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err(PerfRefusal::Perf(io::ErrorKind::Unsupported.into()));
        }
        // SAFETY: this only queries a number.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as usize;
        let max_bytes = (ALL_RINGS_BYTES / cpus).max(GRANTED_RING_BYTES);
        for ring_bytes in RING_BYTES.into_iter().filter(|&bytes| bytes <= max_bytes) {
            match open_rings(cpus, ring_bytes) {
                Err(PerfRefusal::LockedMemory) => {}
                rings => {
                    let rings = rings?;
                    let event = best_event(period.as_nanos() as u64, rings[0].cpu);
                    return Ok(Self { rings, event, events_in_use: FxHashMap::default() });
                }
            }
        }
        Err(PerfRefusal::LockedMemory)
    }

    pub fn sampled_cpu(&self) -> SampledCpu {
        if self.event.exclude_kernel() == 0 { SampledCpu::All } else { SampledCpu::User }
    }

    /// Starts to sample a thread. `None` if it has ended.
    pub fn attach(&self, tid: u32) -> Result<Option<ThreadEvents>, PerfRefusal> {
        let descriptor_limit = raise_descriptor_limit();
        let mut descriptors = Vec::new();
        for ring in &self.rings {
            let event = match open(self.event, tid, ring.cpu) {
                Ok(event) => event,
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return Ok(None),
                Err(error) => return Err(PerfRefusal::Process(error)),
            };
            // A new descriptor gets the lowest free number. The rest of `rte` needs some too.
            if event.as_raw_fd() as u64 > descriptor_limit / 2 {
                return Err(PerfRefusal::Descriptors);
            }
            // SAFETY: both are open descriptors of perf events.
            if unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), ring.owner.as_raw_fd()) } != 0 {
                return Err(PerfRefusal::Process(io::Error::last_os_error()));
            }
            descriptors.push(event);
        }
        Ok(Some(ThreadEvents { _descriptors: descriptors }))
    }

    /// Passes on every new record, a CPU at a time.
    pub fn drain(&mut self, mut take: impl FnMut(PerfRecord<'_>)) {
        let cpus = Vec::from_iter(self.rings.iter().map(|ring| ring.cpu));
        let in_use = &mut self.events_in_use;
        for (ring, &cpu) in self.rings.iter_mut().zip(&cpus) {
            ring.drain(|kind, flags, body| match record::parse(kind, flags, body) {
                Some(PerfRecord::Sample(sample)) => {
                    if *in_use.entry((sample.tid, cpu)).or_insert(sample.event) == sample.event {
                        take(PerfRecord::Sample(sample));
                    }
                }
                Some(PerfRecord::Exited { pid, tid }) => {
                    cpus.iter().for_each(|&cpu| _ = in_use.remove(&(tid, cpu)));
                    take(PerfRecord::Exited { pid, tid });
                }
                record => record.into_iter().for_each(&mut take),
            });
        }
        if in_use.len() > MAX_EVENTS_IN_USE {
            in_use.clear();
        }
    }
}

/// The settings that a ring's owner must share with the events that write to it.
fn software_event(config: u32) -> perf_event_attr {
    let mut event = perf_event_attr {
        type_: sys::PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: config.into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..perf_event_attr::default()
    };
    event.set_use_clockid(1);
    event.set_exclude_kernel(1);
    event.set_exclude_hv(1);
    event
}

/// One ring for each CPU that is online, and at least one.
fn open_rings(cpus: usize, ring_bytes: usize) -> Result<Vec<Ring>, PerfRefusal> {
    let mut owner = software_event(sys::PERF_COUNT_SW_DUMMY);
    owner.set_disabled(1);
    let mut rings = Vec::new();
    for cpu in 0..cpus as i32 {
        match open(owner, 0, cpu) {
            Ok(owner) => {
                rings.push(Ring::map(owner, cpu, ring_bytes).or(Err(PerfRefusal::LockedMemory))?);
            }
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => {}
            Err(error) => return Err(PerfRefusal::Perf(error)),
        }
    }
    if rings.is_empty() {
        Err(PerfRefusal::Perf(io::ErrorKind::Unsupported.into()))
    } else {
        Ok(rings)
    }
}

/// The sampling event, with the options that this kernel has and lets us use.
fn best_event(period_ns: u64, cpu: i32) -> perf_event_attr {
    let mut event = software_event(sys::PERF_COUNT_SW_CPU_CLOCK);
    event.__bindgen_anon_1.sample_period = period_ns;
    (event.sample_type, event.sample_regs_user) = (record::SAMPLE_TYPE, record::REGISTERS);
    event.sample_stack_user = STACK_BYTES;
    event.set_inherit(1);
    event.set_mmap(1);
    event.set_comm(1);
    // Before Linux 5.13, child processes inherit too. Their samples are then ignored.
    let options: [fn(&mut perf_event_attr); 2] =
        [|event| event.set_exclude_kernel(0), |event| event.set_inherit_thread(1)];
    options.into_iter().fold(event, |event, set| {
        let mut better = event;
        set(&mut better);
        if open(better, 0, cpu).is_ok() { better } else { event }
    })
}

/// A `tid` of 0 is the calling thread.
fn open(mut event: perf_event_attr, tid: u32, cpu: i32) -> io::Result<OwnedFd> {
    let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: `event` is initialised, has its size in `size`, and holds no pointer.
    match unsafe { perf_event_open(&mut event, tid as libc::pid_t, cpu, -1, flags) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
    }
}

/// Returns the limit. A launched program has started by now, so it keeps its own.
fn raise_descriptor_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for reads and writes.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit.rlim_max;
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
    }
    limit.rlim_cur
}
