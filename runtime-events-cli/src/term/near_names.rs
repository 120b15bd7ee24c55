//! Suggestions for a name or glob that matched nothing.

use runtime_events::tools::glob_matches;

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.6;

/// "did you mean `a` or `b`?", if any of `names` is similar to `typed`.
pub fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let typed = typed.to_lowercase();
    let scored = names.into_iter().map(|name| (similarity(&typed, &name.to_lowercase()), name));
    let mut near: Vec<_> = scored.filter(|(similarity, _)| *similarity >= MIN_SIMILARITY).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    let quoted: Vec<_> =
        near.iter().take(MAX_SUGGESTIONS).map(|(_, name)| format!("`{name}`")).collect();
    match quoted.split_last()? {
        (only, []) => Some(format!("did you mean {only}?")),
        (last, others) => Some(format!("did you mean {} or {last}?", others.join(", "))),
    }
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
