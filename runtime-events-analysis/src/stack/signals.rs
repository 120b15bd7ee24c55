//! The names of signals, and of the exception codes that stand in for them on Windows.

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
        _ if signal < 0 => return exception_name(signal as u32),
        _ => return format!("signal {signal}"),
    };
    name.into()
}

fn exception_name(code: u32) -> String {
    let name = match code {
        0x8000_0003 => "STATUS_BREAKPOINT",
        0xC000_0005 => "STATUS_ACCESS_VIOLATION",
        0xC000_0006 => "STATUS_IN_PAGE_ERROR",
        0xC000_0017 => "STATUS_NO_MEMORY",
        0xC000_001D => "STATUS_ILLEGAL_INSTRUCTION",
        0xC000_0094 => "STATUS_INTEGER_DIVIDE_BY_ZERO",
        0xC000_00FD => "STATUS_STACK_OVERFLOW",
        0xC000_013A => "STATUS_CONTROL_C_EXIT",
        0xC000_0374 => "STATUS_HEAP_CORRUPTION",
        0xC000_0409 => "STATUS_STACK_BUFFER_OVERRUN",
        _ => return format!("exception {code:#010X}"),
    };
    name.into()
}
