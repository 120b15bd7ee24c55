//! The handler for fatal signals. It tells a [`Witness`], then does what the earlier action would
//! have done. It may be on a very small stack, so the witness runs on a spare one.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, siginfo_t, ucontext_t};
use once_cell::sync::OnceCell;

use super::spare_stack::{self, bit, change_mask};
use crate::sys::{SavedOsError, thread_id};

const SIGNALS: [c_int; 5] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT];
/// A larger frame is probed a page at a time, so an overflow faults this close to the stack pointer.
const PAGE_BYTES: u64 = 4096;

/// A signal that ends the process unless a handler recovers from it.
pub(crate) struct Fault {
    pub(crate) signal: c_int,
    /// `si_code`, which is positive if the kernel raised the signal.
    pub(crate) code: c_int,
    /// The fault's address if `code` is positive, or else the sender's pid.
    pub(crate) origin: u64,
    pub(crate) instruction: u64,
    pub(crate) is_beside_stack_pointer: bool,
    blocked: u64,
}

impl Fault {
    /// Whether the interrupted code had `signal` blocked, as a handler of that signal has.
    pub(crate) fn interrupts_handler_of(&self, signal: c_int) -> bool {
        self.blocked & bit(signal) != 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The earlier handler is about to run, and may never return.
    Handing,
    /// The signal is about to end the process.
    Fatal,
    /// The earlier handler has returned, and the program goes on.
    Recovered,
}

/// Runs on one thread at a time. If it returns false, it is called again shortly.
pub(crate) type Witness = fn(&Fault, Stage) -> bool;

static WITNESS: OnceCell<Witness> = OnceCell::new();
static EARLIER: [OnceCell<libc::sigaction>; SIGNALS.len()] =
    [const { OnceCell::new() }; SIGNALS.len()];

/// Only the first call has an effect.
pub(crate) fn catch_fatal_signals(witness: Witness) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        WITNESS.get_or_init(|| witness);
        for (signal, earlier) in SIGNALS.into_iter().zip(&EARLIER) {
            put_before(signal, earlier.get_or_init(|| action_of(signal)));
        }
    });
}

/// Whether this thread has `signal` blocked, as it has inside that signal's handler.
pub(crate) fn is_handling(signal: c_int) -> bool {
    change_mask(libc::SIG_BLOCK, 0) & bit(signal) != 0
}

/// The kernel's name for this thread, NUL-padded.
pub(crate) fn short_thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the call writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// From now on, a witness that faults or hangs is abandoned.
pub(crate) fn guard_witness() {
    // A pending signal must reach the code that was interrupted, or a core dump would show ours.
    let is_free = |&signal: &c_int| is_ours(signal) && !is_pending(signal);
    let free = [SIGSEGV, SIGBUS].into_iter().filter(is_free);
    if let Some(signal) = free.clone().next() {
        spare_stack::limit_time(signal);
    }
    change_mask(libc::SIG_UNBLOCK, free.map(bit).sum());
}

fn is_pending(signal: c_int) -> bool {
    let mut pending = 0_u64;
    // SAFETY: the set is valid for writes, and has the size that is given.
    unsafe { libc::syscall(libc::SYS_rt_sigpending, &raw mut pending, 8) };
    pending & bit(signal) != 0
}

/// Takes the handler out before its code is unloaded.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destructor() {
        SIGNALS.into_iter().for_each(|signal| _ = withdraw(signal));
    }
    destructor
};

fn earlier_action(signal: c_int) -> Option<&'static libc::sigaction> {
    EARLIER[SIGNALS.iter().position(|&known| known == signal)?].get()
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action
    }
}

fn handler_of(signal: c_int) -> usize {
    action_of(signal).sa_sigaction
}

fn is_ours(signal: c_int) -> bool {
    handler_of(signal) == on_signal as *const () as usize
}

/// An earlier handler keeps its mask and flags, and so the stack that it expects to run on.
fn put_before(signal: c_int, earlier: &libc::sigaction) {
    let flags = match earlier.sa_sigaction {
        SIG_DFL | SIG_IGN if signal == SIGSEGV => libc::SA_RESTART | libc::SA_ONSTACK,
        SIG_DFL | SIG_IGN => libc::SA_RESTART,
        _ => earlier.sa_flags,
    };
    let mut action = *earlier;
    (action.sa_sigaction, action.sa_flags) =
        (on_signal as *const () as usize, flags | libc::SA_SIGINFO);
    // SAFETY: the action is valid, and `on_signal` has the signature for SA_SIGINFO.
    unsafe { libc::sigaction(signal, &raw const action, ptr::null_mut()) };
}

/// Restores the earlier action and returns it, unless the program has replaced ours.
fn withdraw(signal: c_int) -> Option<&'static libc::sigaction> {
    let earlier = earlier_action(signal).filter(|_| is_ours(signal))?;
    // SAFETY: `sigaction` returned this action, so it is valid.
    unsafe { libc::sigaction(signal, earlier, ptr::null_mut()) };
    Some(earlier)
}

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    spare_stack::abandon_work();
    let Some(earlier) = earlier_action(signal) else { return };
    // SAFETY: the kernel passes both to a handler with SA_SIGINFO. A later handler that calls this
    // one passes them on, or passes null.
    let (details, state) = unsafe { (info.as_ref(), context.cast::<ucontext_t>().as_ref()) };
    let (fault, is_cramped) = (describe(signal, details, state), state.is_some_and(is_cramped));
    match earlier.sa_sigaction {
        // `abort` goes on to end the process, but `raise` does not.
        SIG_IGN if signal == SIGABRT => tell(&fault, Stage::Handing),
        SIG_IGN if fault.code <= 0 => {}
        SIG_DFL | SIG_IGN => {
            tell(&fault, Stage::Fatal);
            resend(&fault, info);
        }
        handler => {
            tell(&fault, Stage::Handing);
            // The standard library's handler aborts after an overflow. If the kernel had no room to
            // deliver that signal to us, it would end the process with another.
            let withdrawn = if is_cramped && signal != SIGABRT { withdraw(SIGABRT) } else { None };
            let before = handler_of(signal);
            // SAFETY: the program installed this function with the signature that its flags give.
            unsafe {
                if earlier.sa_flags & libc::SA_SIGINFO == 0 {
                    mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal);
                } else {
                    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
                    mem::transmute::<usize, Handler>(handler)(signal, info, context);
                }
            }
            if let Some(earlier) = withdrawn.filter(|old| handler_of(SIGABRT) == old.sa_sigaction) {
                put_before(SIGABRT, earlier);
            }
            outcome(&fault, before).inspect(|&stage| tell(&fault, stage));
        }
    }
}

fn describe(signal: c_int, info: Option<&siginfo_t>, context: Option<&ucontext_t>) -> Fault {
    let code = info.map_or(0, |info| info.si_code);
    // SAFETY: the code says which field is set, and both are plain numbers.
    let origin = info.map_or(0, |info| unsafe {
        if code > 0 { info.si_addr().addr() as u64 } else { info.si_pid() as u64 }
    });
    let [instruction, stack_pointer] = context.map_or([0; 2], |context| {
        #[cfg(target_arch = "x86_64")]
        return [libc::REG_RIP, libc::REG_RSP]
            .map(|at| context.uc_mcontext.gregs[at as usize] as u64);
        #[cfg(target_arch = "aarch64")]
        return [context.uc_mcontext.pc, context.uc_mcontext.sp];
    });
    // SAFETY: the set starts with the kernel's 64 bits.
    let blocked = context.map_or(0, |context| unsafe { *(&raw const context.uc_sigmask).cast() });
    let is_access = signal == SIGSEGV && code > 0 && origin != 0 && origin != instruction;
    let is_beside_stack_pointer = is_access && origin.abs_diff(stack_pointer) <= PAGE_BYTES;
    Fault { signal, code, origin, instruction, is_beside_stack_pointer, blocked }
}

/// Whether this handler is on an alternate stack that may have no room for a second one.
fn is_cramped(context: &ucontext_t) -> bool {
    let stack = &context.uc_stack;
    let left = (&raw const stack).addr().wrapping_sub(stack.ss_sp.addr());
    left < stack.ss_size && left < stack.ss_size - left + 2 * PAGE_BYTES as usize
}

fn tell(fault: &Fault, stage: Stage) {
    let _os_error = SavedOsError::new();
    loop {
        let mut is_done = true;
        spare_stack::run(&mut || {
            is_done = WITNESS.get().is_none_or(|witness| witness(fault, stage))
        });
        if is_done {
            return;
        }
        spare_stack::nap();
    }
}

/// What follows now that the earlier handler has returned, if that can be known. `before` is the
/// handler that was installed when it was called.
fn outcome(fault: &Fault, before: usize) -> Option<Stage> {
    let (after, is_pending) = (handler_of(fault.signal), is_pending(fault.signal));
    // Returning runs the faulting instruction again.
    let comes_again = fault.code > 0 || is_pending;
    match after {
        SIG_DFL if is_pending || comes_again && before != SIG_DFL => Some(Stage::Fatal),
        _ if fault.signal == SIGABRT => None,
        _ if comes_again && (after != before || after == SIG_DFL) => None,
        _ => Some(Stage::Recovered),
    }
}

/// Has the signal end the process once this handler returns, so that a core dump has the registers
/// and the details that it would have had.
fn resend(&Fault { signal, code, .. }: &Fault, info: *mut siginfo_t) {
    let _os_error = SavedOsError::new();
    let (pid, tid) = (std::process::id(), thread_id());
    // A bad access comes again by itself, and QEMU would take a resent one for a fault of its own.
    let is_bad_access = matches!(signal, SIGSEGV | SIGBUS) && (1..=3).contains(&code);
    // SAFETY: the default action is valid for any signal, and the kernel checks `info`.
    unsafe {
        libc::signal(signal, SIG_DFL);
        if !is_bad_access && libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, tid, signal, info) != 0
        {
            libc::raise(signal);
        }
    }
}
