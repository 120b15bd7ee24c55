//! Tells from the path of a Rust source file where its package came from.

use std::collections::BTreeSet;

const STANDARD_FOLDERS: &[&str] =
    &["/rustlib/src/", "library/alloc/src/", "library/core/src/", "library/std/src/"];
/// The standard library has copies of its own of these.
pub(super) const STANDARD_DEPENDENCIES: &[&str] =
    &["addr2line", "gimli", "hashbrown", "miniz_oxide", "object", "rustc_demangle", "std_detect"];
/// How far a panic's path may reach back from its `/src/`.
const MAX_PATH_BYTES: usize = 200;
const MAX_DEPENDENCIES: usize = 10_000;

/// The names are those of packages, spelt as crates.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Standard,
    /// From a registry or a git repository, or vendored.
    Fetched(String),
    Local(String),
}

pub(super) fn origin(file: &str) -> Origin {
    if file.starts_with("/rustc/") || STANDARD_FOLDERS.iter().any(|folder| file.contains(folder)) {
        return Origin::Standard;
    }
    let after = |marker| file.rsplit_once(marker).map(|(_, rest)| rest.split('/'));
    let folder = file.rsplit_once("/src/").and_then(|(package, _)| package.rsplit('/').next());
    let folder = folder.unwrap_or_default();
    let fetched = if let Some(mut parts) = after("/registry/src/") {
        parts.nth(1)
    } else if let Some(mut parts) = after("/git/checkouts/") {
        // The folders are `REPOSITORY-HASH/COMMIT`, and the package is at the root or below it.
        let repository = parts.next().and_then(|name| name.rsplit_once('-'));
        if parts.next() == Some(folder) { repository.map(|(name, _)| name) } else { Some(folder) }
    } else {
        // Other build systems, and remapped paths, keep the version in the folder's name.
        let is_vendored = file.contains(&format!("vendor/{folder}/src/"));
        (is_vendored || without_version(folder) != folder).then_some(folder)
    };
    let name = without_version(fetched.unwrap_or(folder)).replace('-', "_");
    // The dependencies of Rust's own tools are in that folder too.
    if file.contains("/rust/deps/") && STANDARD_DEPENDENCIES.contains(&name.as_str()) {
        return Origin::Standard;
    }
    if fetched.is_some() { Origin::Fetched(name) } else { Origin::Local(name) }
}

/// Turns `md-5-0.10.6` and `md-5-0.11.0-rc.1` into `md-5`.
fn without_version(folder: &str) -> &str {
    let is_version = |text: &str| {
        let numbers = text.split(['-', '+']).next().unwrap_or_default().split('.');
        numbers.map(|number| number.parse::<u64>().is_ok()).eq([true; 3])
    };
    let mut dashes = folder.match_indices('-').map(|(start, _)| start);
    dashes.find(|start| is_version(&folder[start + 1..])).map_or(folder, |end| &folder[..end])
}

/// The fetched packages whose source paths are in a binary's read-only data.
pub(super) fn dependencies_in(constants: &[u8]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for start in memchr::memmem::find_iter(constants, b"/src/") {
        let before = &constants[start.saturating_sub(MAX_PATH_BYTES)..start];
        // Strings follow each other with nothing between, so leave out the path before this one.
        let own_start = memchr::memmem::rfind(before, b".rs")
            .filter(|&end| !matches!(before.get(end + 3..), Some([b'-', ..] | [])));
        let before = &before[own_start.map_or(0, |end| end + 3)..];
        let before = before.rsplit(|&byte| byte == 0).next().unwrap_or_default();
        if let Origin::Fetched(name) = origin(&format!("{}/src/", String::from_utf8_lossy(before)))
            && !name.is_empty()
            && names.len() < MAX_DEPENDENCIES
        {
            names.insert(name);
        }
    }
    names
}
