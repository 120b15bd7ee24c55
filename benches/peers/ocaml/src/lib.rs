//! Exposes the harness to `bench.ml`, so that OCaml is timed by the same code and the same floor.

use std::ffi::{CStr, c_char};

/// An OCaml value. Only integers are passed, and the garbage collector never moves those.
type Value = u64;

unsafe extern "C" {
    fn caml_named_value(name: *const c_char) -> *const Value;
    fn caml_callback(closure: Value, argument: Value) -> Value;
}

fn tagged(integer: u64) -> Value {
    integer << 1 | 1
}

/// The function on integers that `bench.ml` registered as `name`.
fn registered(name: &CStr) -> impl FnMut(u64) -> u64 + use<> {
    // SAFETY: `name` ends in NUL, and OCaml called us, so this thread holds the runtime.
    let root = unsafe { caml_named_value(name.as_ptr()) };
    assert!(!root.is_null(), "{name:?} is not registered");
    // SAFETY: the root lives for ever, and is read anew each time since the closure may move.
    move |argument| unsafe { caml_callback(*root, tagged(argument)) >> 1 }
}

fn writer() -> impl FnMut(u64) {
    let mut batch = registered(c"batch");
    move |first| _ = batch(first)
}

/// Times `batch`, and returns the number of calls.
#[unsafe(no_mangle)]
extern "C" fn bench_writing(_unit: Value) -> Value {
    tagged(harness::against_floor(20, &mut writer()))
}

/// Times `read` on what `batch` wrote.
#[unsafe(no_mangle)]
extern "C" fn bench_reading(unit: Value) -> Value {
    let mut read = registered(c"read");
    harness::time_reading(&mut writer(), || read(0));
    unit
}

#[unsafe(no_mangle)]
extern "C" fn bench_batch_size(_unit: Value) -> Value {
    tagged(harness::BATCH)
}
