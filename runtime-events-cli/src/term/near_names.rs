//! Suggestions for a name or glob that matched nothing.

use runtime_events::tools::glob_matches;

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.6;
const LOG_LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];
const WORDS_FOR_ALL: [&str; 5] = ["all", "on", "true", "yes", "1"];

/// The likely mistake in a glob of a comma-separated list that matches none of `names`.
pub fn explain_glob<'a>(glob: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names: Vec<_> = names.into_iter().collect();
    let matches = |glob: &str| {
        let glob = glob.trim_start_matches(['-', '+']);
        names.iter().any(|name| glob_matches(glob, name))
    };
    let near = |typed: &str| suggest(typed, names.iter().copied());
    let is_one_of = |words: &[&str], typed: &str| words.contains(&&*typed.trim().to_lowercase());
    let lowercase = glob.to_lowercase();
    let parts: Vec<_> =
        glob.split([';', '|', ' ', '\t', '\n']).filter(|part| !part.is_empty()).collect();
    let (target, level) = glob.rsplit_once('=').unwrap_or(("", glob));

    let in_other_case = names.iter().find(|name| glob_matches(&lowercase, &name.to_lowercase()));
    Some(if let Some(name) = in_other_case {
        let meant = if matches(&lowercase) { &lowercase } else { *name };
        format!("names are case-sensitive; did you mean `{meant}`?")
    } else if glob.starts_with(['"', '\'']) || glob.ends_with(['"', '\'']) {
        "its quotes count as part of the name, so remove them".into()
    } else if is_one_of(&LOG_LEVELS, level) {
        let remedy = match (target.trim(), is_one_of(&["off"], level)) {
            ("", false) => Some("write `*` for every event".into()),
            ("", true) => Some("write `-*` for no event".into()),
            (target, false) if matches(target) => Some(format!("write `{target}`")),
            (target, true) if matches(target) => Some(format!("write `-{target}`")),
            (target, _) => near(target),
        };
        let remedy = remedy.unwrap_or("`rte list` shows the names".into());
        format!("unlike RUST_LOG, it takes names of events and no levels; {remedy}")
    } else if parts.len() > 1 && parts.iter().any(|part| matches(part)) {
        format!("separate names with commas, as in `{}`", parts.join(","))
    } else if let Some(excluded) = glob.strip_prefix('!').filter(|rest| matches(rest)) {
        format!("to leave events out, write `-{excluded}`")
    } else if is_one_of(&WORDS_FOR_ALL, glob) {
        "write `*` for every event".into()
    } else {
        near(glob)?
    })
}

/// "did you mean `a` or `b`?", if any of `names` is similar to `typed`.
pub fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let quoted: Vec<_> = nearest(typed, names).iter().map(|name| format!("`{name}`")).collect();
    match quoted.split_last()? {
        (only, []) => Some(format!("did you mean {only}?")),
        (last, others) => Some(format!("did you mean {} or {last}?", others.join(", "))),
    }
}

/// The few of `names` that are most similar to `typed`.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    let scored = names.into_iter().map(|name| (similarity(&typed, &name.to_lowercase()), name));
    let mut near: Vec<_> = scored.filter(|(similarity, _)| *similarity >= MIN_SIMILARITY).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// A score from 0 to 1 that allows for misspellings and for an omitted module path.
fn similarity(typed: &str, name: &str) -> f64 {
    let letters = typed.replace('*', "");
    let similar = |part: &str| strsim::normalized_damerau_levenshtein(&letters, part);
    let last_part = name.rsplit([':', '.']).next().unwrap_or(name);
    let start: String = name.chars().take(letters.chars().count()).collect();
    let as_prefix = if typed.ends_with('*') { similar(&start) } else { 0.0 };
    let as_part = if glob_matches(&format!("*{typed}*"), name) { 0.9 } else { 0.0 };
    [similar(name), similar(last_part) * 0.95, as_prefix, as_part].into_iter().fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_common_mistake_in_a_glob_is_named() {
        let explain = |glob| super::explain_glob(glob, ["req", "inner", "log event"]);
        for (glob, expected) in [
            ("REQ", "case-sensitive; did you mean `req`?"),
            ("req;inner", "`req,inner`"),
            ("req  -inner", "`req,-inner`"),
            ("req=debug", "no levels; write `req`"),
            ("req=OFF", "no levels; write `-req`"),
            ("iner=info", "no levels; did you mean `inner`?"),
            ("debug", "no levels; write `*`"),
            ("\"req", "quotes"),
            ("!req", "`-req`"),
            ("all", "`*`"),
            ("log evnt", "did you mean `log event`?"),
        ] {
            assert!(explain(glob).unwrap().contains(expected), "{glob}: {:?}", explain(glob));
        }
        assert_eq!(explain("cache.*"), None);
    }

    #[test]
    fn misspelled_and_partial_names_get_suggestions() {
        let suggest = |typed| super::suggest(typed, ["app::parse", "db.query", "http.a", "http.b"]);
        for typed in ["db.qeury", "DB.QUERY", "query", "qurey"] {
            assert_eq!(suggest(typed).unwrap(), "did you mean `db.query`?", "{typed}");
        }
        for typed in ["http", "htpp.*"] {
            assert_eq!(suggest(typed).unwrap(), "did you mean `http.a` or `http.b`?", "{typed}");
        }
        assert_eq!(suggest("cache.*"), None);
    }
}
