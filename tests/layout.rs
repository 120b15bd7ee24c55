//! Checks how the source of the published crates is laid out and named.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, UseTree};

const PLATFORM_FOLDERS: [&str; 2] = ["runtime-events-core/src/sys", "runtime-events-cli/src/os"];
const MAX_FILES_IN_FOLDER: usize = 12;

/// The text of each source file, by its path in the repository.
type Files = BTreeMap<PathBuf, String>;
/// The segments of a Rust path. A module's path is relative to its crate's root.
type Segments = Vec<String>;

fn published_sources() -> Files {
    let start = env::current_dir().unwrap();
    let root = start.ancestors().find(|folder| folder.join("runtime-events-core/src").is_dir());
    let root = root.expect("run this test inside the repository");
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut pending: Vec<PathBuf> = entries(root)
        .filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("runtime-events"))
        .map(|package| package.join("src"))
        .collect();
    let mut files = Files::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(entries(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            files.insert(path.strip_prefix(root).unwrap().into(), text);
        }
    }
    files
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// Whether the module has submodules in files of their own.
    is_folder: bool,
    definitions: BTreeSet<String>,
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path that the module mentions, imports included.
    paths: BTreeSet<Segments>,
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use(path, &tree.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.paths.insert(path.clone());
                return self.globs.push(path);
            }
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(tree.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        self.imports.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.definitions.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    // `Crate::load` gives a submodule a `Module` of its own.
    fn visit_item_mod(&mut self, _: &ItemMod) {}

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// Finds paths in macros. `$crate` paths are left out: they expand in the macro's caller.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let text = flatten(tokens.clone()).join(" ").replace(" : : ", "::").replace("$ ", "$");
        for path in text.split(' ').filter(|word| word.contains("::")) {
            self.paths.insert(path.split("::").map(String::from).collect());
        }
    }
}

/// The identifiers and punctuation of `tokens`. Each literal and opening bracket becomes `_`.
fn flatten(tokens: TokenStream) -> Vec<String> {
    let words = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) => [vec!["_".into()], flatten(group.stream())].concat(),
        TokenTree::Literal(_) => vec!["_".into()],
        other => vec![other.to_string()],
    });
    words.collect()
}

/// For each module, the siblings that it imports, each with one import as evidence.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Segments, Module>,
}

impl Crate {
    fn load_file(&mut self, files: &Files, path: Segments, file: &Path, folder: &Path) {
        let text = files.get(file).unwrap_or_else(|| panic!("{} is missing", file.display()));
        let parsed = syn::parse_file(text);
        let parsed = parsed.unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.load(files, path, file, folder, &parsed.items);
    }

    /// Loads a module and its submodules, whose files are in `folder`. Skips unit tests.
    fn load(&mut self, files: &Files, path: Segments, file: &Path, folder: &Path, items: &[Item]) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            module.visit_item(item);
            let Item::Mod(child) = item else { continue };
            if child.attrs.iter().any(is_cfg_test) {
                continue;
            }
            let name = child.ident.to_string();
            let child_folder = folder.join(&name);
            let child_path = [&path[..], &[name]].concat();
            if let Some((_, items)) = &child.content {
                self.load(files, child_path, file, &child_folder, items);
                continue;
            }
            module.is_folder = true;
            let child_file = match child.attrs.iter().find_map(path_attribute) {
                Some(name) => file.with_file_name(name),
                None if files.contains_key(&child_folder.join("mod.rs")) => {
                    child_folder.join("mod.rs")
                }
                None => child_folder.with_extension("rs"),
            };
            self.load_file(files, child_path, &child_file, &child_folder);
        }
        self.modules.insert(path, module);
    }

    /// The module that `path` names, or that defines what it names, when read in `scope`.
    /// `expanding` holds the names whose imports are being followed, to stop endless recursion.
    fn resolve(
        &self,
        scope: &[String],
        path: &[String],
        expanding: &[Segments],
    ) -> Option<Segments> {
        let Some((name, rest)) = path.split_first() else { return Some(scope.into()) };
        let module = &self.modules[scope];
        let child = [scope, &path[..1]].concat();
        let candidates = match name.as_str() {
            "crate" => return self.resolve(&[], rest, expanding),
            "super" => return self.resolve(scope.split_last()?.1, rest, expanding),
            "self" => return self.resolve(scope, rest, expanding),
            // A module takes precedence over a re-exported function of the same name.
            _ if self.modules.contains_key(&child) => {
                return self.resolve(&child, rest, expanding);
            }
            _ if module.definitions.contains(name) => return Some(scope.into()),
            _ if expanding.contains(&child) => return None,
            _ => match module.imports.get(name) {
                Some(import) => vec![[import, rest].concat()],
                None => module.globs.iter().map(|glob| [glob, path].concat()).collect(),
            },
        };
        let expanding = [expanding, &[child]].concat();
        candidates.iter().find_map(|path| self.resolve(scope, path, &expanding))
    }

    fn sibling_imports(&self) -> Graph {
        let mut graph = Graph::new();
        for (from, module) in &self.modules {
            // A path depends on each module that it passes through, as well as on the last.
            let prefixes = module
                .paths
                .iter()
                .flat_map(|path| (1..=path.len()).map(move |length| (path, &path[..length])));
            for (path, prefix) in prefixes {
                let Some(to) = self.resolve(from, prefix, &[]) else { continue };
                // If one module contains the other, they never diverge into two siblings.
                let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) else { continue };
                let evidence = format!("{} uses {}", module.file.display(), path.join("::"));
                let imported = graph.entry(from[..=depth].into()).or_default();
                imported.insert(to[..=depth].into(), evidence);
            }
        }
        graph
    }
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
        && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    let pair =
        attribute.meta.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?;
    match &pair.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(name), .. }) => Some(name.value()),
        _ => None,
    }
}

/// The imports that make up the shortest cycle through `start`.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<BTreeSet<String>> {
    let mut visited = BTreeSet::new();
    let mut queue = VecDeque::from([(start, BTreeSet::new())]);
    while let Some((from, steps)) = queue.pop_front() {
        for (to, evidence) in graph.get(from).into_iter().flatten() {
            let mut steps = steps.clone();
            steps.insert(format!("  {} -> {}: {evidence}", from.join("::"), to.join("::")));
            if to == start {
                return Some(steps);
            }
            if visited.insert(to) {
                queue.push_back((to, steps));
            }
        }
    }
    None
}

/// Cycles among sibling modules, of which at least one is a folder. Plain files in one folder may
/// import each other, and so may a parent and its children.
fn import_cycles(files: &Files) -> Vec<String> {
    let mut cycles = BTreeSet::new();
    let is_root = |file: &&PathBuf| file.ends_with("src/lib.rs") || file.ends_with("src/main.rs");
    for root in files.keys().filter(is_root) {
        let mut krate = Crate::default();
        krate.load_file(files, Vec::new(), root, root.parent().unwrap());
        let graph = krate.sibling_imports();
        let folders = graph.keys().filter(|path| krate.modules[*path].is_folder);
        cycles.extend(folders.filter_map(|folder| shortest_cycle(&graph, folder)));
    }
    cycles
        .into_iter()
        .map(|steps| format!("cycle:\n{}", Vec::from_iter(steps).join("\n")))
        .collect()
}

fn misplaced_platform_code(files: &Files) -> Vec<String> {
    const MARKERS: [&str; 6] =
        ["libc::", "os::unix", "os::fd", "os::windows", "target_os", "target_family"];
    let mut found = Vec::new();
    for (file, text) in files {
        if PLATFORM_FOLDERS.iter().any(|folder| file.starts_with(folder)) {
            continue;
        }
        for (number, line) in (1..).zip(text.lines()) {
            let code = line.split("//").next().unwrap().trim();
            let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            let is_platform_cfg = words.any(|word| matches!(word, "cfg" | "cfg_attr"))
                && words.any(|word| matches!(word, "unix" | "windows"));
            if is_platform_cfg || MARKERS.iter().any(|marker| code.contains(marker)) {
                found.push(format!("{}:{number}: {code}", file.display()));
            }
        }
    }
    found
}

fn crowded_folders(files: &Files) -> Vec<String> {
    let mut folders: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for file in files.keys() {
        folders.entry(file.parent().unwrap()).or_default().insert(file);
    }
    folders.retain(|_, files| files.len() > MAX_FILES_IN_FOLDER);
    let describe = |(folder, files): (&Path, BTreeSet<_>)| {
        format!("{} has {} files", folder.display(), files.len())
    };
    folders.into_iter().map(describe).collect()
}

fn variables_named_it(files: &Files) -> Vec<String> {
    let uses_it = |text: &str| flatten(text.parse().unwrap()).iter().any(|word| word == "it");
    let files = files.iter().filter(|(_, text)| uses_it(text));
    files.map(|(file, _)| format!("{} has a variable named `it`", file.display())).collect()
}

#[track_caller]
fn assert_none(problems: &[String]) {
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}

#[test]
fn imports_between_folders_run_one_way() {
    assert_none(&import_cycles(&published_sources()));
}

#[test]
fn platform_code_stays_in_the_platform_folders() {
    assert_none(&misplaced_platform_code(&published_sources()));
}

#[test]
fn no_folder_is_crowded() {
    assert_none(&crowded_folders(&published_sources()));
}

#[test]
fn no_variable_is_named_it() {
    assert_none(&variables_named_it(&published_sources()));
}

/// Each check, on samples that must pass and samples that must fail.
mod samples {
    use super::*;

    fn files(samples: &[(&str, &str)]) -> Files {
        samples.iter().map(|&(path, text)| (path.into(), text.into())).collect()
    }

    /// The cycles of a crate in which `app::high` imports `app::low`, whose leaf is `low_leaf`.
    fn cycles_with(low_leaf: &str) -> Vec<String> {
        import_cycles(&files(&[
            ("src/lib.rs", "mod app; pub use app::{Renamed, run as app};"),
            (
                "src/app/mod.rs",
                "mod high; mod low; mod middle; pub use high::{High as Renamed, *}; struct Own;",
            ),
            ("src/app/high.rs", "use super::low::Low; pub struct High; pub fn run() {}"),
            ("src/app/middle.rs", "pub struct Middle(super::high::High);"),
            ("src/app/low/mod.rs", "mod leaf; mod twin; pub struct Low;"),
            ("src/app/low/twin.rs", "use super::leaf; pub struct Twin;"),
            ("src/app/low/leaf.rs", low_leaf),
        ]))
    }

    #[test]
    fn a_cycle_is_found_however_the_import_is_written() {
        for leaf in [
            "use crate::app::{low::Low, high::{self}};",
            "fn f() { super::super::high::run() }",
            "fn f() { assert!(crate::app::high::run()) }",
            "use crate::Renamed;",
            "use crate::app::run;",
            "use crate::app::*; fn f(_: Renamed) {}",
            "use crate::app; fn f(_: app::high::High) {}",
            "use crate::app::middle::Middle;",
        ] {
            let cycles = cycles_with(leaf);
            assert_eq!(cycles.len(), 1, "{leaf}");
            assert!(cycles[0].contains("src/app/low/leaf.rs uses"), "{leaf}: {cycles:?}");
        }
    }

    #[test]
    fn parents_plain_files_and_unit_tests_make_no_cycle() {
        for leaf in [
            "use crate::app::Own; use std::io::*;",
            "use super::twin::Twin;",
            "#[cfg(test)] mod tests { use crate::Renamed; }",
        ] {
            assert_none(&cycles_with(leaf));
        }
    }

    #[test]
    fn platform_code_is_found_outside_the_platform_folders() {
        let check = |path, code| misplaced_platform_code(&files(&[(path, code)]));
        for code in [
            "#[cfg(not(unix))]",
            "cfg!(target_os = \"linux\")",
            "libc::getpid()",
            "use std::os::unix::fs;",
        ] {
            assert_eq!(check("runtime-events-core/src/lib.rs", code).len(), 1, "{code}");
            assert_none(&check("runtime-events-core/src/sys/unix/mod.rs", code));
        }
        assert_none(&check(
            "runtime-events-core/src/lib.rs",
            "let unix = 1; // as libc::time does",
        ));
    }

    #[test]
    fn a_subfolder_counts_as_one_entry() {
        let paths = (0..MAX_FILES_IN_FOLDER).map(|number| format!("src/{number}.rs"));
        let mut files: Files = paths.map(|path| (path.into(), String::new())).collect();
        assert_none(&crowded_folders(&files));
        files.extend(self::files(&[("src/sub/a.rs", ""), ("src/sub/b.rs", "")]));
        assert_none(&crowded_folders(&files));
        files.extend(self::files(&[("src/one_more.rs", "")]));
        assert_eq!(crowded_folders(&files), ["src has 13 files"]);
    }

    #[test]
    fn it_is_found_in_code_but_not_in_prose() {
        let check = |code| variables_named_it(&files(&[("src/lib.rs", code)]));
        assert_eq!(check("fn f() { let it = 1; }").len(), 1);
        assert_eq!(check("fn f() { assert!(all(|it| true)); }").len(), 1);
        assert_none(&check("/// Reads it.\nfn item() { f(\"it\") } // it"));
    }
}
