//! One function's part of some sampled time, as reports show it.

use serde::Serialize;

use crate::cpu::CpuState;
use crate::native::{Call, describe_call};
use crate::records::is_default;
use crate::units::duration;

/// The stack samples that were in one function of the program, and in one library or system call
/// under it. Its text comes from files, so escape it for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Hotspot {
    /// Running or blocked.
    pub state: CpuState,
    /// The innermost function of the program's own code, without type arguments or closures.
    pub function: Option<String>,
    /// Why there is no `function`.
    #[serde(skip_serializing_if = "is_default")]
    pub no_function: Option<NoFunction>,
    /// The function's source file, if the binary has debug info.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// A line of it that was sampled: the one with most of the samples, if any has that many.
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// In a stripped binary, an address that was sampled, as in `server+0x1f3a`.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Option<String>,
    /// The library's function that was called. If there were several, what their names share, as
    /// in `regex::…`. For a library without names, its file.
    #[serde(skip_serializing_if = "is_default")]
    pub library: Option<String>,
    /// What the thread was blocked in. It has a `target` only if one had most of the time.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<Call>,
    /// The time of that target, if it did not have all of `ns`.
    #[serde(skip_serializing_if = "is_default")]
    pub target_ns: Option<u64>,
    /// How many samples there were.
    pub samples: u64,
    /// The time that they stand for.
    pub ns: u64,
    /// That time's share of the time in question, from 0 to 1. Time without samples is in no share.
    pub share: f64,
}

/// Why a stack shows no function of the program's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoFunction {
    /// The stack's outer frames are missing.
    IncompleteStack,
    /// The binary has no names.
    Stripped,
    /// The stack is whole. Either only library code ran, or the program's left no frame.
    NotOnStack,
}

impl NoFunction {
    /// What would show the function.
    #[doc(hidden)]
    pub fn remedy(self) -> Option<&'static str> {
        match self {
            Self::Stripped => Some(
                "a build with `strip = \"debuginfo\"` would give names, as would `addr2line -f` on an \
                 unstripped copy of this build",
            ),
            Self::NotOnStack => Some(
                "if the program's function was inlined, \
                 `debug = \"line-tables-only\"` in the build's profile would show its place",
            ),
            Self::IncompleteStack => None,
        }
    }
}

/// The phrases are not escaped.
#[doc(hidden)]
impl Hotspot {
    /// "in `regex::…` called from `validate` (src/check.rs:12)"
    pub fn phrase(&self) -> String {
        let call = self.call.as_ref().map(|call| self.call_words(call));
        let call = call.filter(|call| !call.is_empty());
        let library = self.named_library().map(|library| format!("`{library}`"));
        let caller = match (&self.function, self.no_function) {
            (Some(function), _) => format!("`{function}`{}", self.source()),
            (_, Some(NoFunction::Stripped)) => {
                format!("unnamed code, such as `{}`", self.address.as_deref().unwrap_or_default())
            }
            (_, Some(NoFunction::IncompleteStack)) => {
                "code that an incomplete stack does not show".into()
            }
            _ => "code with no frame of the program's own".into(),
        };
        match (call, library) {
            (Some(call), Some(library)) => format!("{call}, in {library} called from {caller}"),
            (Some(call), None) => format!("{call}, from {caller}"),
            (None, Some(library)) => format!("in {library} called from {caller}"),
            (None, None) => format!("in {caller}"),
        }
    }

    /// The function for a table, or why there is none.
    pub fn function_label(&self) -> String {
        match (&self.function, self.no_function) {
            (Some(function), _) => function.clone(),
            (_, Some(NoFunction::Stripped)) => {
                format!("(unnamed, such as {})", self.address.as_deref().unwrap_or_default())
            }
            (_, Some(NoFunction::IncompleteStack)) => "(incomplete stack)".into(),
            _ => "(no own frame)".into(),
        }
    }

    /// The library and the call for a table: `postgres::… > read on a socket to 10.0.0.7:5432`.
    pub fn callee_label(&self) -> String {
        let call = self
            .call
            .as_ref()
            .filter(|call| !call.name.is_empty())
            .map(|call| self.call_words(call).trim_start_matches("in ").replacen('`', "", 2));
        Vec::from_iter(self.named_library().map(String::from).into_iter().chain(call)).join(" > ")
    }

    fn call_words(&self, call: &Call) -> String {
        let words = describe_call(&call.name, &call.kind, &call.target);
        match self.target_ns.filter(|_| words.contains(&call.target)) {
            Some(ns) => format!("{words} (at least {}) and others", duration(ns)),
            None => words,
        }
    }

    /// The library, unless it is only the file that `address` names too.
    fn named_library(&self) -> Option<&str> {
        let binary = self.address.as_deref().and_then(|address| Some(address.rsplit_once('+')?.0));
        self.library.as_deref().filter(|&library| Some(library) != binary)
    }

    /// " (src/check.rs:12)", or nothing without debug info.
    fn source(&self) -> String {
        let Some((file, line)) = self.file.as_deref().zip(self.line) else { return String::new() };
        format!(" ({}:{line})", file.rfind("/src/").map_or(file, |at| &file[at + 1..]))
    }
}
