//! Programs that get fatal signals: `crash HOW [SETUP]...`.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, mem, ptr, thread};

use runtime_events::{event, scope, sources};
use runtime_events_tests::checkpoint;

use crate::{Scenario, argument};

pub const SCENARIOS: &[Scenario] = &[("crash", crash)];

const PAGE_BYTES: usize = 65536;
static GUARD_PAGE: AtomicUsize = AtomicUsize::new(0);

fn has(setup: &str) -> bool {
    env::args().any(|argument| argument == setup)
}

fn crash() {
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the limit is valid.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core) };
    set_earlier_handlers();
    if !has("plain") {
        sources::crash::install();
        sources::crash::install();
    }
    runtime_events::start().unwrap();
    let barrier = Barrier::new(if has("twice") { 2 } else { 1 });
    let serve = || {
        let _request = (!has("no-ring")).then(|| scope!("request", fields(id = 50_u8)));
        if has("paused") {
            runtime_events::pause();
        }
        if has("no-alternate-stack") {
            let none =
                libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
            // SAFETY: the description is valid.
            unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
        }
        barrier.wait();
        // SAFETY: the child only crashes.
        if has("forked") && unsafe { libc::fork() } != 0 {
            // SAFETY: the status is not asked for.
            unsafe { libc::wait(ptr::null_mut()) };
            return;
        }
        misbehave(&argument::<String>(1));
    };
    thread::scope(|threads| {
        for _ in 0..=usize::from(has("twice")) {
            thread::Builder::new().name("server".into()).spawn_scoped(threads, serve).unwrap();
        }
    });
    if has("then-wait") {
        checkpoint();
    }
}

#[event("crash.copied")]
struct Copied<'a> {
    bytes: &'a [u8],
}

#[inline(never)]
fn misbehave(how: &str) {
    // SAFETY: none of this is safe, but the tests want the signals that it raises.
    unsafe {
        match how {
            "segv" => ptr::without_provenance_mut::<u64>(8).write_volatile(1),
            "abort" => std::process::abort(),
            "oom" => drop(black_box(Vec::<u8>::with_capacity(1 << 60))),
            "overflow" => _ = descend(0),
            "panic" => panic!("no such table"),
            "in-libc" => _ = black_box(libc::strlen(black_box(ptr::without_provenance(8)))),
            "wild-jump" => mem::transmute::<usize, fn()>(black_box(8))(),
            "bus" => {
                map(libc::memfd_create(c"empty".as_ptr(), 0), libc::PROT_WRITE).write_volatile(1)
            }
            "guard-page" => {
                let page = map(-1, libc::PROT_NONE);
                GUARD_PAGE.store(page.expose_provenance(), Relaxed);
                page.write_volatile(1);
            }
            "in-probe" => {
                Copied { bytes: std::slice::from_raw_parts(map(-1, libc::PROT_NONE), 64) }.emit()
            }
            #[cfg(target_arch = "x86_64")]
            "illegal" => std::arch::asm!("ud2"),
            #[cfg(target_arch = "x86_64")]
            "divide" => std::arch::asm!("div {0}", in(reg) 0_u64, out("rax") _, out("rdx") _),
            // The unwinder faults on this stack pointer, since the signal's frames are elsewhere.
            #[cfg(target_arch = "x86_64")]
            "wild-stack" => {
                std::arch::asm!("mov rsp, 0x100000", "mov rbp, rsp", "mov byte ptr [8], 1")
            }
            "wait" => checkpoint(),
            signal => _ = libc::raise(signal.parse().unwrap()),
        }
    }
}

fn map(file: c_int, access: c_int) -> *mut u8 {
    let flags = if file < 0 { libc::MAP_PRIVATE | libc::MAP_ANONYMOUS } else { libc::MAP_SHARED };
    // SAFETY: a new mapping changes no memory that is in use.
    unsafe { libc::mmap(ptr::null_mut(), PAGE_BYTES, access, flags, file, 0).cast() }
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    let depth = black_box(depth);
    if depth < u64::MAX { black_box(descend(depth + 1)) + 1 } else { 0 }
}

fn set_earlier_handlers() {
    fn say() {
        // SAFETY: the text is valid for its length.
        unsafe { libc::write(libc::STDERR_FILENO, c"handled\n".as_ptr().cast(), 8) };
    }
    extern "C" fn unprotect(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        say();
        // SAFETY: the kernel passes valid details, and the page is the scenario's own.
        unsafe {
            assert_eq!((*info).si_addr().addr(), GUARD_PAGE.load(Relaxed));
            libc::mprotect((*info).si_addr(), PAGE_BYTES, libc::PROT_WRITE);
        }
    }
    extern "C" fn raise_again(signal: c_int) {
        say();
        // SAFETY: the default action is valid for any signal.
        unsafe { (libc::signal(signal, libc::SIG_DFL), libc::raise(signal)) };
    }
    extern "C" fn abort(_: c_int) {
        say();
        std::process::abort();
    }
    extern "C" fn exit(_: c_int) {
        say();
        std::process::exit(3);
    }
    /// Like a handler that leaves by `longjmp`, this one never returns.
    extern "C" fn go_on(_: c_int) {
        thread::sleep(std::time::Duration::from_millis(1));
        drop(scope!("recovered"));
        // SAFETY: the call has no preconditions.
        unsafe { libc::raise(libc::SIGKILL) };
    }
    for (setup, signal, handler, flags) in [
        ("unprotects", libc::SIGSEGV, unprotect as *const () as usize, libc::SA_SIGINFO),
        ("raises-again", libc::SIGSEGV, raise_again as *const () as usize, 0),
        ("aborts", libc::SIGSEGV, abort as *const () as usize, 0),
        ("exits", libc::SIGSEGV, exit as *const () as usize, 0),
        ("goes-on", libc::SIGSEGV, go_on as *const () as usize, 0),
        ("default", libc::SIGSEGV, libc::SIG_DFL, 0),
        ("ignored", libc::SIGSEGV, libc::SIG_IGN, 0),
        ("ignored", libc::SIGABRT, libc::SIG_IGN, 0),
    ] {
        if has(setup) {
            // SAFETY: zeros are a valid action, and each handler has the signature for its flags.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                (action.sa_sigaction, action.sa_flags) = (handler, flags);
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}
