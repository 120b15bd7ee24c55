//! A thread's native stack, with its frames named. All text comes from files, so escape it for output.

use std::sync::Arc;

/// An executable or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NativeModule {
    /// As the process sees it, or a name such as `[vdso]`. Empty if unknown.
    pub path: String,
    /// The GNU build id. Empty if the file has none.
    pub build_id: Vec<u8>,
}

/// Whose code a function is. Recordings store the numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Code {
    /// The function has no name.
    #[default]
    Unknown = 0,
    /// The program's own crates, as opposed to those from a registry or a git repository.
    Own = 1,
    /// Any other crate or shared library.
    Dependency = 2,
    /// Rust's standard library, the C library, the loader and the vDSO.
    Standard = 3,
}

/// A function on a native stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NativeFrame {
    /// Demangled, without a hash, or [`NativeFrame::UNKNOWN`]. With only line tables, an inlined
    /// function has no module path. Functions that the compiler has merged are `a or b`.
    pub function: String,
    /// Known only with debug info, as is `line`.
    pub file: Option<String>,
    /// The line that is running, or that made the call. After a tail call, the function's first.
    pub line: Option<u32>,
    pub module: Arc<NativeModule>,
    /// That line's address in the module's file, as `addr2line` takes it. 0 if unknown.
    pub address: u64,
    pub code: Code,
    /// Whether the function was inlined into that of the next frame, which has the same address.
    pub is_inlined: bool,
}

impl NativeFrame {
    /// The function of a frame that no symbol covers.
    pub const UNKNOWN: &str = "(unknown)";

    pub fn is_named(&self) -> bool {
        self.function != Self::UNKNOWN
    }
}

impl Default for NativeFrame {
    #[cfg_attr(on_demand, inline)]
    fn default() -> Self {
        Self {
            function: Self::UNKNOWN.into(),
            file: None,
            line: None,
            module: Arc::default(),
            address: 0,
            code: Code::Unknown,
            is_inlined: false,
        }
    }
}

/// Why a stack has no further frames. Recordings store the numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum StackEnd {
    /// The caller of the last frame could not be found for certain.
    #[default]
    Broken = 0,
    /// The last frame is where the thread started.
    Complete = 1,
    /// The stack is deeper than the part that was copied.
    TooDeep = 2,
    /// There are no frames: the thread's memory could not be read, or a running thread gave no sample.
    Unreadable = 3,
}

/// Every frame is certain. Unwinding stops where it would have to guess.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NativeStack {
    /// Innermost first.
    pub frames: Vec<Arc<NativeFrame>>,
    pub end: StackEnd,
}
