//! Makes the `rte watch` command that would save all the records around a slow span next time.

use std::borrow::Cow;
use std::env;

use runtime_events_analysis::Coverage;

use crate::os::{real_path, shell};

const MILLISECOND_NS: u64 = 1_000_000;

/// The spans that `rte watch` should wait for.
#[derive(Clone, Copy)]
pub struct SlowSpan<'a> {
    pub glob: &'a str,
    pub limit_ns: u64,
    /// Whether stack samples would show more of them.
    pub needs_stacks: bool,
}

impl SlowSpan<'_> {
    pub const ANY: Self = Self { glob: "*", limit_ns: 100 * MILLISECOND_NS, needs_stacks: false };
}

/// A line for a shell, which watches the process of `coverage` or its next run.
pub(super) fn watch_line(coverage: &Coverage, slow: SlowSpan<'_>) -> String {
    let (SlowSpan { glob, limit_ns, .. }, stacks) =
        (slow, if slow.needs_stacks { " --stacks" } else { "" });
    // `?` stands for whatever the shell or the condition's grammar could take for something else.
    let glob = glob.replace(|c: char| !(c.is_alphanumeric() || "._:-/*".contains(c)), "?");
    let (limit_ms, redact) = (limit_ns.div_ceil(MILLISECOND_NS), redact_flags());
    let condition = shell::in_quotes(&format!("{glob} > {limit_ms}ms"));
    let flags = format!("--when {condition}{stacks}{redact} -o incidents/");
    let launched = Vec::from_iter(env::args_os().skip_while(|word| word != "--"));
    if launched.len() > 1 {
        let words = launched.iter().map(|word| quoted(&word.to_string_lossy()).into_owned());
        return format!("rte watch {flags} {}", Vec::from_iter(words).join(" "));
    }
    let (info, is_running) = coverage.process();
    let folder = real_path(&info.path).ok().and_then(|path| Some(path.parent()?.to_owned()));
    let source = match folder {
        _ if is_running => info.pid.to_string(),
        Some(folder) if !info.recorded => quoted(&folder.to_string_lossy()).into_owned(),
        // A recording does not say where its process had its rings.
        _ => shell::pid_of(&quoted(&info.program)),
    };
    format!("rte watch {source} {flags}")
}

/// This command's `--redact` flags, each word after a space. The advice must not undo them.
fn redact_flags() -> String {
    let (mut flags, mut is_value) = (String::new(), false);
    for word in env::args_os().take_while(|word| word != "--") {
        let word = word.to_string_lossy();
        if is_value || word == "--redact" || word.starts_with("--redact=") {
            flags.extend([" ", &quoted(&word)]);
        }
        is_value = word == "--redact";
    }
    flags
}

fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || shell::PLAIN_CHARACTERS.contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        shell::in_quotes(word).into()
    }
}
