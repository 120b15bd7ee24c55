//! Tells whose code a function is.
//!
//! With debug info, its file tells. Without, its crate does: a binary holds the source paths of its
//! panics, and those name the crates that came from a registry or a git repository. A crate with no
//! such sign counts as the program's own.

mod package;
mod symbol;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use runtime_events::tools::Code;

use crate::native::RUNTIME_CRATES;
use package::{Origin, STANDARD_DEPENDENCIES};

/// File names, up to the first `.` or `-`.
const SYSTEM_LIBRARIES: &[&str] =
    &["[vdso]", "ld", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstd"];
const STANDARD_CRATES: &[&str] =
    &["__rustc", "alloc", "compiler_builtins", "core", "panic_abort", "panic_unwind", "std"];
/// Common crates that may be linked without a single panic.
const QUIET_CRATES: &[&str] = &[
    "adler2",
    "ahash",
    "anyhow",
    "crc32fast",
    "fnv",
    "foldhash",
    "getrandom",
    "itoa",
    "libc",
    "libm",
    "log",
    "memchr",
    "mimalloc",
    "nix",
    "rustc_hash",
    "rustix",
    "ryu",
    "serde",
    "socket2",
    "zmij",
];
/// What makes a crate part of another, as `serde_core` is of `serde`.
const PART_SUFFIXES: &[&str] = &["_core", "_sys"];
/// Functions of a statically linked C library that have no leading underscore.
const C_LIBRARY_PREFIXES: &[&str] = &["clock_", "epoll_", "pthread_"];
const C_LIBRARY_FUNCTIONS: &[&str] = &[
    "accept4",
    "calloc",
    "clone",
    "clone3",
    "connect",
    "free",
    "fsync",
    "malloc",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "nanosleep",
    "open64",
    "poll",
    "read",
    "realloc",
    "recv",
    "send",
    "start_thread",
    "syscall",
    "write",
    "writev",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    SystemLibrary,
    Library,
    RustProgram { is_static: bool },
    OtherProgram,
}

pub(super) struct Owners {
    kind: Kind,
    /// The crate that has `main`. It is the program's own even if it was installed from a registry.
    main_crate: Option<String>,
    dependencies: BTreeSet<String>,
}

impl Owners {
    /// `constants` is the binary's read-only data.
    pub(super) fn new<'a>(
        path: &str,
        has_loader: bool,
        symbols: impl Iterator<Item = &'a [u8]>,
        constants: &[u8],
    ) -> Self {
        let file_name = path.rsplit('/').next().unwrap_or_default();
        let is_shared = file_name.ends_with(".so") || file_name.contains(".so.");
        let stem = file_name.split(['.', '-']).next().unwrap_or_default();
        let (mut has_main, mut main_crates) = (false, BTreeSet::new());
        for symbol in symbols {
            has_main |= symbol == b"main";
            main_crates.extend(symbol::crate_of_main(symbol));
        }
        let is_rust = memchr::memmem::find(constants, b"library/core/src/").is_some();
        let kind = if (is_shared || stem == "[vdso]") && SYSTEM_LIBRARIES.contains(&stem) {
            Kind::SystemLibrary
        } else if is_shared || !(has_main || has_loader) {
            Kind::Library
        } else if is_rust || !main_crates.is_empty() {
            Kind::RustProgram { is_static: !has_loader }
        } else {
            Kind::OtherProgram
        };
        let main_crate = main_crates.pop_first().filter(|_| main_crates.is_empty());
        Self { kind, main_crate, dependencies: package::dependencies_in(constants) }
    }

    pub(super) fn of_unnamed(&self) -> Code {
        if self.kind == Kind::SystemLibrary { Code::Standard } else { Code::Unknown }
    }

    /// `function` is `symbol`, demangled.
    pub(super) fn of(&self, symbol: &str, function: &str, file: Option<&str>) -> Code {
        if self.kind == Kind::SystemLibrary {
            return Code::Standard;
        }
        let crates = symbol::crates_of(symbol, function);
        let rust_file = file.filter(|file| file.ends_with(".rs"));
        // An `impl` is in the crate of its type or of its trait, whichever depends on the other.
        let by_name = [Code::Own, Code::Dependency, Code::Standard]
            .into_iter()
            .find(|&code| crates.iter().any(|name| self.of_crate(name) == code));
        match rust_file.map(package::origin) {
            None => by_name.unwrap_or_else(|| self.of_foreign(function, file)),
            // The line may be that of a macro.
            _ if crates.len() == 1 && self.is_main(crates[0]) => Code::Own,
            Some(Origin::Standard) => Code::Standard,
            Some(Origin::Fetched(name)) if self.is_main(&name) => Code::Own,
            Some(Origin::Fetched(_)) => Code::Dependency,
            Some(Origin::Local(name)) if is_runtime(&name) && by_name != Some(Code::Own) => {
                Code::Dependency
            }
            Some(Origin::Local(_)) if crates.len() == 1 && is_runtime(crates[0]) => {
                Code::Dependency
            }
            Some(Origin::Local(_)) => Code::Own,
        }
    }

    fn is_main(&self, name: &str) -> bool {
        self.main_crate.as_deref() == Some(name)
    }

    fn of_crate(&self, name: &str) -> Code {
        let is_listed = self.dependencies.contains(name);
        if STANDARD_CRATES.contains(&name) {
            Code::Standard
        } else if self.is_main(name) {
            Code::Own
        } else if STANDARD_DEPENDENCIES.contains(&name) && !is_listed {
            Code::Standard
        } else if is_listed || is_runtime(name) || self.is_quiet_dependency(name) {
            Code::Dependency
        } else {
            Code::Own
        }
    }

    /// `regex` only wraps `regex_automata`, and the package `md-5` has the crate `md5`.
    fn is_quiet_dependency(&self, name: &str) -> bool {
        let whole = PART_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
        let is_related = |name: &str, listed: &String| {
            listed.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
                || listed.chars().filter(|&letter| letter != '_').eq(name.chars())
        };
        [name].into_iter().chain(whole.filter(|whole| !self.is_main(whole))).any(|name| {
            QUIET_CRATES.contains(&name)
                || self.dependencies.iter().any(|listed| is_related(name, listed))
        })
    }

    /// A function whose name has no crate: C, C++, or Rust with `#[no_mangle]`.
    fn of_foreign(&self, function: &str, file: Option<&str>) -> Code {
        let is_glue = ["__rust", "__rdl_", "rust_", "__libc_"];
        if function == "_start" || is_glue.iter().any(|prefix| function.starts_with(prefix)) {
            return Code::Standard;
        }
        let is_of_c_library = function.starts_with('_')
            || C_LIBRARY_FUNCTIONS.contains(&function)
            || C_LIBRARY_PREFIXES.iter().any(|prefix| function.starts_with(prefix));
        match self.kind {
            // The compiler writes this `main`, which calls the program's.
            Kind::RustProgram { .. } if function == "main" => Code::Standard,
            Kind::RustProgram { is_static: true } if is_of_c_library => Code::Standard,
            Kind::OtherProgram if file.is_some_and(|file| file.starts_with("/usr/include/")) => {
                Code::Dependency
            }
            Kind::OtherProgram => Code::Own,
            _ => Code::Dependency,
        }
    }
}

/// These are never the program's own, even as path dependencies.
fn is_runtime(name: &str) -> bool {
    RUNTIME_CRATES.contains(&name) || name == "runtime_events_c"
}
