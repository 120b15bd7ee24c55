//! Tells from a frame's name and file which crate and module it is in.

use runtime_events::tools::{Code, NativeFrame};

/// The crates that only run, wrap or record other code.
pub(crate) const RUNTIME_CRATES: &[&str] = &[
    "futures_core",
    "futures_executor",
    "futures_task",
    "futures_util",
    "lock_api",
    "mio",
    "parking_lot",
    "parking_lot_core",
    "runtime_events",
    "runtime_events_core",
    "tokio",
    "tracing",
    "tracing_core",
];

/// Separates the names of functions that the compiler has merged.
pub const OR: &str = " or ";

/// Whether the frame is of the standard library, the executor or the instrumentation.
pub fn is_runtime(frame: &NativeFrame) -> bool {
    frame.code == Code::Standard
        || frame.code != Code::Own && RUNTIME_CRATES.contains(&Place::of(frame).crate_name())
}

/// The function for a sentence: its path, without type arguments or closures. A frame that has no
/// name gives its binary and address, as in `server+0x1f3a`.
pub fn short_name(frame: &NativeFrame) -> String {
    if !frame.is_named() {
        return match frame.module.path.rsplit('/').next().unwrap_or_default() {
            "" => NativeFrame::UNKNOWN.into(),
            binary => format!("{binary}+{:#x}", frame.address),
        };
    }
    let names = frame.function.split(OR).map(|function| shorten(function, frame.file.as_deref()));
    Vec::from_iter(names).join(OR)
}

fn shorten(function: &str, file: Option<&str>) -> String {
    let is_closure = |part: &&str| part.starts_with('{');
    let place = Place::named(function, file);
    match Vec::from_iter(place.0.split("::").filter(|part| !is_closure(part))).join("::") {
        name if name.is_empty() => function.into(),
        // Line tables do not say which function an inlined closure is in.
        module if function.starts_with('{') && !function.contains("::") => {
            format!("{module}::{{closure}}")
        }
        name => name,
    }
}

/// A frame's path without type arguments, as in `tokio::sync::mutex::MutexGuard::drop`.
#[derive(Debug)]
pub struct Place(String);

impl Place {
    pub fn of(frame: &NativeFrame) -> Self {
        let function = frame.function.split(OR).next().unwrap_or_default();
        // Code that drops a value counts as part of that value's type.
        let dropped = function.trim_start_matches("core::ptr::").strip_prefix("drop_in_place");
        Self::named(dropped.unwrap_or(function), frame.file.as_deref())
    }

    fn named(function: &str, file: Option<&str>) -> Self {
        let path = without_arguments(function.trim_start_matches("::"));
        match file.filter(|_| !path.contains("::")).and_then(module_of_file) {
            Some(module) => Self(format!("{module}::{path}")),
            None => Self(path),
        }
    }

    pub fn is_in(&self, module: &str) -> bool {
        self.0.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    }

    pub fn is_in_any(&self, modules: &[&str]) -> bool {
        modules.iter().any(|module| self.is_in(module))
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.0.contains(word))
    }

    /// The crate, or an empty string for a C function.
    pub fn crate_name(&self) -> &str {
        self.0.split_once("::").map_or("", |(name, _)| name)
    }

    pub fn path(&self) -> &str {
        &self.0
    }
}

/// Turns `<a::B<T> as c::D>::e::<U>` into `a::B::e`.
fn without_arguments(name: &str) -> String {
    let name = name.replace("->", "").replace("::<", "<");
    let own_type = name.trim_start_matches('<');
    // Each of the opening brackets is closed after a type, or after ` as ` and its trait.
    let (mut path, mut depth, mut is_trait) = (String::new(), 0_usize, false);
    for letter in own_type.chars() {
        match letter {
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '>' => is_trait = false,
            ' ' if depth == 0 => is_trait = true,
            _ if depth == 0 && !is_trait => path.push(letter),
            _ => {}
        }
    }
    path
}

/// Turns `.../tokio-1.45.0/src/sync/mutex.rs` into `tokio::sync::mutex`.
fn module_of_file(file: &str) -> Option<String> {
    let (package, module) = file.strip_suffix(".rs")?.rsplit_once("/src/")?;
    let words = package.rsplit('/').next()?.split('-');
    let name = words.take_while(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
    let name = Vec::from_iter(name).join("_");
    // Each program in `src/bin` is a crate of its own.
    let (name, module) = match module.strip_prefix("bin/") {
        Some(path) => {
            let (program, module) = path.split_once('/').unwrap_or((path, "lib"));
            (program.replace('-', "_"), module)
        }
        None => (name, module),
    };
    let module = module.split('/').filter(|part| !matches!(*part, "lib" | "main" | "mod"));
    Some(Vec::from_iter([name.as_str()].into_iter().chain(module)).join("::"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inlined_function_gets_its_module_from_its_file() {
        for (function, file, name) in [
            ("check", "/srv/my-shop/src/cart/mod.rs", "my_shop::cart::check"),
            ("check", "/srv/shop/src/main.rs", "shop::check"),
            ("{async_block#0}", "/srv/shop/src/bin/web-api.rs", "web_api::{closure}"),
            ("shop::serve::{{closure}}", "/srv/shop/src/lib.rs", "shop::serve"),
        ] {
            let (function, file) = (function.into(), Some(file.into()));
            assert_eq!(short_name(&NativeFrame { function, file, ..Default::default() }), name);
        }
    }
}
