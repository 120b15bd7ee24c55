//! Threads that run or block in functions without probes until the test has seen them there.

use std::ffi::{c_char, c_int};
use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, thread};

use runtime_events::scope;
use runtime_events_tests::checkpoint;

use crate::Scenario;

pub const SCENARIOS: &[Scenario] =
    &[("unprobed", unprobed), ("brief-threads", brief_threads), ("exec-in-span", exec_in_span)];

static IS_SEEN: AtomicBool = AtomicBool::new(false);

/// Blocks in `serve`. Then starts a thread that runs in `crunch`, and one that runs in a library which
/// it loads. Each stage ends at a checkpoint.
fn unprobed() {
    let _serve = scope!("serve");
    wait_for_input();
    for work in [count_up, encode_in_a_new_library] {
        IS_SEEN.store(false, Relaxed);
        let worker = thread::Builder::new().name("late".into()).spawn(move || {
            let _crunch = scope!("crunch");
            work();
        });
        checkpoint();
        IS_SEEN.store(true, Relaxed);
        worker.unwrap().join().unwrap();
    }
}

fn brief_threads() {
    let _serve = scope!("serve");
    wait_for_input();
    (0..30).for_each(|_| thread::spawn(|| {}).join().unwrap());
    checkpoint();
}

fn exec_in_span() {
    let _serve = scope!("serve");
    wait_for_input();
    panic!("{}", Command::new("sleep").arg("0.3").exec());
}

#[inline(never)]
fn wait_for_input() {
    checkpoint();
    black_box(());
}

#[inline(never)]
fn count_up() {
    let mut count = 0_u64;
    while !IS_SEEN.load(Relaxed) {
        count = black_box(count.wrapping_add(1));
    }
}

#[inline(never)]
fn encode_in_a_new_library() {
    type Encode = unsafe extern "C" fn(*const u8, usize, *mut c_char, usize) -> c_int;
    // SAFETY: both names end with a NUL, and `Encode` is the signature of glibc's function.
    let encode = unsafe {
        let library = libc::dlopen(c"libresolv.so.2".as_ptr(), libc::RTLD_NOW);
        mem::transmute::<*mut libc::c_void, Option<Encode>>(libc::dlsym(
            library,
            c"__b64_ntop".as_ptr(),
        ))
    };
    let (input, mut output) = ([7; 3000], [0; 5000]);
    while let Some(encode) = encode.filter(|_| !IS_SEEN.load(Relaxed)) {
        // SAFETY: each buffer is as long as it is said to be.
        unsafe { encode(input.as_ptr(), input.len(), output.as_mut_ptr(), output.len()) };
    }
}
