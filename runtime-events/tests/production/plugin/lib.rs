//! A plugin with its own copy of the recorder, which environment variables start.

#[runtime_events::event("plugin.call")]
struct Call(u64);

/// Records `number` on the caller's thread.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_record(number: u64) {
    Call(number).emit();
}
