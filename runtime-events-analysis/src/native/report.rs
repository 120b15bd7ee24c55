//! Native frames and system calls, as reports show them.

use runtime_events::tools::{BlockedCall, Code, NativeFrame};
use serde::Serialize;

use super::place::is_runtime;

/// A function on a native stack. Its text comes from files, so escape it for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// The demangled name, unless the binary is stripped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The source file, if the binary has debug info.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line that is running, or that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The path of the executable or shared library. Empty if unknown.
    pub binary: String,
    /// The address in that file, as `addr2line` takes it. 0 if unknown.
    pub address: u64,
    /// Whose code it is: `own`, `dependency`, `runtime` (the standard library, tokio and the like)
    /// or `unknown`.
    pub code: &'static str,
    /// Whether it was inlined into its caller.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inlined: bool,
}

impl StackFrame {
    #[doc(hidden)]
    pub fn of(frame: &NativeFrame) -> Self {
        Self {
            function: frame.is_named().then(|| frame.function.clone()),
            file: frame.file.clone(),
            line: frame.line,
            binary: frame.module.path.clone(),
            address: frame.address,
            code: match frame.code {
                _ if is_runtime(frame) => "runtime",
                Code::Own => "own",
                Code::Dependency => "dependency",
                Code::Standard | Code::Unknown => "unknown",
            },
            inlined: frame.is_inlined,
        }
    }
}

/// The system call that a thread is blocked in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// The call's name, such as `read`. Empty if it is not known.
    pub name: String,
    /// What it acts on, such as `file`, `socket`, `pipe` or `lock`. Empty if that is not known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// The file's path, the socket's peer or the lock's static. Empty if that is not known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub target: String,
}

impl Call {
    #[doc(hidden)]
    pub fn of(call: &BlockedCall) -> Self {
        Self { name: call.name.clone(), kind: call.kind.clone(), target: call.target.clone() }
    }
}
