//! The names of signals.

pub(super) const SIGABRT: i32 = 6;
/// Those that `sources::crash` handles.
pub(super) const CAUGHT_SIGNALS: [i32; 5] = [4, SIGABRT, 7, 8, 11];

/// A signal's name. One whose number differs between platforms is `signal N`, since a recording may
/// come from another.
pub fn signal_name(signal: i32) -> String {
    let name = match signal {
        1 => "SIGHUP",
        2 => "SIGINT",
        3 => "SIGQUIT",
        4 => "SIGILL",
        5 => "SIGTRAP",
        6 => "SIGABRT",
        // macOS has the number for a signal that its processors never raise.
        7 => "SIGBUS",
        8 => "SIGFPE",
        9 => "SIGKILL",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        14 => "SIGALRM",
        15 => "SIGTERM",
        24 => "SIGXCPU",
        25 => "SIGXFSZ",
        _ => return format!("signal {signal}"),
    };
    name.into()
}
