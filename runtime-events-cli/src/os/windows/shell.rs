//! The parts of help and advice that depend on the user's shell and system. Commands are written
//! for PowerShell, and where possible so that `cmd` reads them alike.

use std::fs;
use std::path::{Path, PathBuf};

use runtime_events::tools::glob_matches;

/// The characters that need no quotes, apart from letters and digits.
pub const PLAIN_CHARACTERS: &str = r"_-./\:=+";
/// What ends a Rust program before it can record its exit status.
pub const SUDDEN_ENDINGS: &str = "a kill, an abort or a crash";
/// What to do about a file that cannot be removed.
pub const TO_REMOVE: &str = "stop the programs that are reading it, or run as its owner";

pub fn in_quotes(word: &str) -> String {
    if word.contains(['"', '$', '`', '%']) || word.ends_with('\\') {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        format!("\"{word}\"")
    }
}

/// An expression for the pid of a running program, whose name is quoted already.
pub fn pid_of(program: &str) -> String {
    format!("(Get-Process {}).Id", program.replace(".exe", ""))
}

/// Adapts the examples of `--help`, which are written for a Unix shell. To `cmd`, single quotes are
/// plain text, so `'db.query > 10ms'` would redirect the output.
pub fn adapt_examples(examples: String) -> String {
    let examples = examples.replace("/dev/shm/app", r"C:\rings\app").replace(" ./", r" .\");
    let (mut adapted, mut rest) = (String::new(), examples.as_str());
    while let Some((before, after)) = rest.split_once(" '")
        && let Some((quoted, after)) = after.split_once('\'')
    {
        adapted.extend([before, " ", &in_quotes(quoted)]);
        rest = after;
    }
    adapted + rest
}

/// Expands `*` and `?` in the last part of each path, which Windows leaves to the program. A pattern
/// that matches nothing stays, so that the error can name it.
pub fn expand_wildcards(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().flat_map(|path| matches_of(&path).unwrap_or_else(|| vec![path])).collect()
}

fn matches_of(path: &Path) -> Option<Vec<PathBuf>> {
    let glob = path.file_name()?.to_str().filter(|name| name.contains(['*', '?']))?.to_lowercase();
    let entries = fs::read_dir(Path::new(".").join(path.parent()?)).ok()?;
    let names = entries.flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| glob_matches(&glob, &name.to_string_lossy().to_lowercase()));
    let mut matches = Vec::from_iter(names.map(|name| path.with_file_name(name)));
    matches.sort();
    (!matches.is_empty()).then_some(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_powershell_would_expand_is_in_single_quotes() {
        assert_eq!(in_quotes(r"C:\My rings"), r#""C:\My rings""#);
        assert_eq!(in_quotes("it's $5"), "'it''s $5'");
    }

    #[test]
    fn wildcards_match_names_in_any_case() {
        let folder = tempfile::tempdir().unwrap();
        let paths =
            |names: &[&str]| Vec::from_iter(names.iter().map(|name| folder.path().join(name)));
        paths(&["b.RTE", "a.rte", "a.txt"]).iter().for_each(|path| fs::write(path, "").unwrap());
        let expanded = expand_wildcards(paths(&["*.rte", "4711", "none?"]));
        assert_eq!(expanded, paths(&["a.rte", "b.RTE", "4711", "none?"]));
    }

    #[test]
    fn examples_get_double_quotes_and_keep_their_apostrophes() {
        let example = "rte watch /dev/shm/app --when 'a > 1s' -- ./server   A process's spans";
        let expected = r#"rte watch C:\rings\app --when "a > 1s" -- .\server   A process's spans"#;
        assert_eq!(adapt_examples(example.into()), expected);
    }
}
